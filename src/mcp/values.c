#include "mcp/values.h"

#include "base/text.h"

#include <zlib.h>

#define MARK_START "…#"

void copy_member_as(json_t *to, const char *new_key, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);

    if (value && !json_is_null(value) && !(json_is_string(value) && !json_string_length(value)))
        json_object_set(to, new_key, value);
}

void copy_members(json_t *to, const json_t *from, const char *keys)
{
    SCOPED_FREE char *words = xstrdup(keys);

    for (char *rest = words, *key; (key = strtok_r(rest, " ", &rest));)
        copy_member_as(to, key, from, key);
}

struct sorted_row {
    double rank;
    size_t index;
    json_t *row;
};

static int compare_rows(const void *left, const void *right)
{
    const struct sorted_row *a = left;
    const struct sorted_row *b = right;

    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->index, b->index);
}

void sort_rows_by(json_t *rows, const char *key, bool descends)
{
    size_t count = json_array_size(rows);
    SCOPED_FREE struct sorted_row *sorted = xcalloc(count + 1, sizeof(*sorted));

    EACH_ITEM (row, rows)
        sorted[row_index] = (struct sorted_row){number_at(row, key) * (descends ? -1 : 1),
                                                row_index, json_incref(row)};
    qsort(sorted, count, sizeof(*sorted), compare_rows);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, sorted[i].row);
}

void flatten_into(json_t *flat, const char *prefix, json_t *value)
{
    const char *key;
    json_t *member;

    json_object_foreach(value, key, member)
    {
        SCOPED_FREE char *name = xasprintf("%s%s%s", prefix, *prefix ? "." : "", key);

        if (json_is_object(member))
            flatten_into(flat, name, member);
        else
            json_object_set(flat, name, member);
    }
}

/* An item such as "[7 more]" stands for that many. */
static size_t items_behind(const json_t *item)
{
    const char *text = json_string_value(item);
    char *end = NULL;
    size_t count = text && *text == '[' ? strtoul(text + 1, &end, 10) : 0;

    return count && *end == ' ' ? count : 1;
}

json_t *elided_copy(const json_t *items, size_t count)
{
    size_t first = count / 4;
    size_t end = json_array_size(items) > count ? first + json_array_size(items) - count + 1 : 0;
    size_t skipped = 0;
    json_t *copy = json_array();

    EACH_ITEM (item, items) {
        if (item_index < first || item_index >= end)
            json_array_append(copy, item);
        else
            skipped += items_behind(item);
        if (item_index + 1 == end)
            json_array_append_new(copy, json_sprintf("[%zu more]", skipped));
    }
    return copy;
}

json_t *replaced_text(const char *text, const char *old, const char *new)
{
    SCOPED_BUFFER(out);

    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        buffer_printf(&out, "%.*s%s", (int)(found - text), text, new);
    buffer_append_string(&out, text);
    return text_value(buffer_string(&out));
}

static int append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, piece, size);
    return 0;
}

void append_compact_json(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static char *mark_of(const char *text)
{
    return xasprintf(MARK_START "%08lx…", crc32_z(0, (const uint8_t *)text, strlen(text)));
}

static size_t character_start(const struct buffer *text, size_t at)
{
    while (at > 0 && (text->data[at] & 0xc0) == 0x80)
        at--;
    return at;
}

void append_shortened(struct buffer *out, const char *text, size_t limit)
{
    SCOPED_BUFFER(whole);

    text_append_printable(&whole, text);
    if (whole.size <= limit) {
        buffer_append_string(out, buffer_string(&whole));
        return;
    }

    SCOPED_FREE char *mark = mark_of(text);
    size_t half = (limit - strlen(mark)) / 2;
    size_t tail = character_start(&whole, whole.size - half);

    buffer_append(out, whole.data, character_start(&whole, half));
    buffer_printf(out, "%s%s", mark, buffer_string(&whole) + tail);
}

bool is_shortened(const char *text)
{
    return strstr(text, MARK_START) != NULL;
}

bool stands_for(const char *shown, const char *text)
{
    SCOPED_FREE char *mark = is_shortened(shown) ? mark_of(text) : NULL;

    return strcmp(shown, text) == 0 || (mark && strstr(shown, mark));
}
