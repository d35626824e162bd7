#include "mcp/framing.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum {
    OUTLINE_LIMIT = 4096
};

void line_reader_deinit(struct line_reader *reader)
{
    buffer_deinit(&reader->text);
    buffer_deinit(&reader->outline);
    *reader = (struct line_reader){0};
}

static void skim(struct line_reader *reader, char byte)
{
    bool was_outermost = reader->depth <= 1;

    if (reader->is_escaped)
        reader->is_escaped = false;
    else if (byte == '"')
        reader->is_in_string = !reader->is_in_string;
    else if (reader->is_in_string)
        reader->is_escaped = byte == '\\';
    else if (byte == '{' || byte == '[')
        reader->depth++;
    else if ((byte == '}' || byte == ']') && reader->depth > 0)
        reader->depth--;
    reader->is_too_deep |= reader->depth > MCP_DEPTH_LIMIT;
    if ((was_outermost || reader->depth <= 1) && reader->outline.size < OUTLINE_LIMIT)
        buffer_append_byte(&reader->outline, (uint8_t)byte);
}

void line_reader_add(struct line_reader *reader, const char *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        skim(reader, data[i]);
    reader->is_too_long |= size > MCP_MESSAGE_LIMIT - reader->text.size;
    if (!reader->is_too_long && size > 0)
        buffer_append(&reader->text, data, size);
}

/* Past a byte order mark and white space. */
static size_t content_start(struct buffer *line)
{
    const char *text = buffer_string(line);
    size_t mark_size = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;

    return mark_size + strspn(text + mark_size, " \t\r");
}

static json_t *parse(struct buffer *line, json_error_t *problem)
{
    size_t start = content_start(line);

    return json_loadb(buffer_string(line) + start, line->size - start, JSON_DECODE_ANY, problem);
}

struct read_line line_reader_finish(struct line_reader *reader)
{
    struct read_line line = {.code = RPC_INVALID_REQUEST};
    json_error_t problem;

    if (reader->is_too_long) {
        snprintf(line.problem, sizeof(line.problem), "a message may have at most %d bytes",
                 MCP_MESSAGE_LIMIT);
    } else if (reader->is_too_deep) {
        snprintf(line.problem, sizeof(line.problem), "a message may nest at most %d levels deep",
                 MCP_DEPTH_LIMIT);
    } else if (content_start(&reader->text) == reader->text.size ||
               (line.value = parse(&reader->text, &problem))) {
        line.code = 0;
    } else {
        line.code = RPC_PARSE_ERROR;
        snprintf(line.problem, sizeof(line.problem), "the line is not JSON: %s", problem.text);
    }
    if (line.code)
        line.value = parse(&reader->outline, NULL);
    line_reader_deinit(reader);
    return line;
}
