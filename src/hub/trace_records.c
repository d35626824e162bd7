#include "hub/trace_records.h"

#include "base/text.h"

#include <jansson.h>
#include <string.h>

static const size_t BATCH_SIZE = MIB;

void trace_records_deinit(struct trace_records *records)
{
    buffer_deinit(&records->lines);
    buffer_deinit(&records->partial);
}

static size_t next_line(const struct buffer *lines, size_t offset)
{
    const uint8_t *newline = memchr(lines->data + offset, '\n', lines->size - offset);

    return (size_t)(newline - lines->data) + 1;
}

static void add_line(struct trace_records *records, const void *text, size_t size)
{
    struct buffer *lines = &records->lines;

    for (; lines->size - records->start + size > RECORDS_SIZE_LIMIT && records->start < lines->size;
         records->first++)
        records->start = next_line(lines, records->start);
    if (records->start > RECORDS_SIZE_LIMIT / 4) {
        lines->size -= records->start;
        memmove(lines->data, lines->data + records->start, lines->size);
        records->start = 0;
    }
    buffer_append(lines, text, size);
    buffer_append_byte(lines, '\n');
    records->count++;
}

/* One that is too long keeps its number, as an empty line. */
static void end_line(struct trace_records *records)
{
    if (records->partial.size || records->is_partial_too_long)
        add_line(records, records->partial.data, records->partial.size);
    records->partial.size = 0;
    records->is_partial_too_long = false;
}

void trace_records_add_output(struct trace_records *records, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t length = (size_t)((newline ? newline : end) - text);

        records->is_partial_too_long |= records->partial.size + length > RECORDS_SIZE_LIMIT;
        if (records->is_partial_too_long)
            buffer_deinit(&records->partial);
        else
            buffer_append(&records->partial, text, length);
        if (newline)
            end_line(records);
        text += length + (newline != NULL);
    }
}

json_t *trace_text_value(const char *text, size_t size)
{
    SCOPED_FREE char *copy = xasprintf("%.*s", (int)size, text);
    SCOPED_BUFFER(shown);

    for (char *rest = copy; rest && *rest;) {
        if (rest != copy)
            buffer_append_byte(&shown, '\n');
        text_append_printable(&shown, strsep(&rest, "\n"));
    }
    return json_string(buffer_string(&shown));
}

void trace_records_add_message(struct trace_records *records, const char *text, size_t size)
{
    json_auto_t *record =
        json_pack("{ss so}", "type", "message", "data", trace_text_value(text, size));
    SCOPED_FREE char *line = json_dumps(record, 0);

    add_line(records, line, line ? strlen(line) : 0);
}

void trace_records_read(const struct trace_records *records, uint64_t after,
                        struct record_batch *batch)
{
    const struct buffer *lines = &records->lines;
    size_t start = after < records->count ? records->start : lines->size, end;

    batch->dropped = after < records->first ? records->first - after : 0;
    batch->next = after < records->count ? records->first : records->count;
    for (; batch->next < after && start < lines->size; batch->next++)
        start = next_line(lines, start);
    for (end = start; end < lines->size && end - start < BATCH_SIZE; batch->next++)
        end = next_line(lines, end);
    if (end > start)
        buffer_append(&batch->lines, lines->data + start, end - start);
}

static bool is_record(const uint8_t *text, size_t size)
{
    json_auto_t *record =
        json_loadb((const char *)text, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

    return json_is_string(json_object_get(record, "type"));
}

void record_batch_append_json(struct record_batch *batch, struct buffer *out)
{
    const char *separator = "";

    buffer_append_byte(out, '[');
    for (size_t start = 0, end; start < batch->lines.size; start = end) {
        end = next_line(&batch->lines, start);
        if (!is_record(batch->lines.data + start, end - start)) {
            batch->dropped++;
            continue;
        }
        buffer_append_string(out, separator);
        buffer_append(out, batch->lines.data + start, end - start - 1);
        separator = ",";
    }
    buffer_append_byte(out, ']');
}
