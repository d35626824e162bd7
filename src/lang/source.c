#include "lang/source.h"

#include "base/text.h"

#include <string.h>

enum {
    EXCERPT_MARGIN = 400, /* bytes shown on each side of a span's start */
    NOTE_LIMIT = 8,
};

static size_t without_returns(const char *text, size_t length)
{
    while (length && text[length - 1] == '\r')
        length--;
    return length;
}

const struct source *source_new(struct arena *arena, const char *name, const char *text,
                                size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    size_t length = 0;

    for (size_t i = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0; i < size; i++) {
        if (text[i] == '\n')
            length = without_returns(copy, length);
        copy[length++] = text[i];
    }
    length = without_returns(copy, length);
    copy[length] = '\0';
    return ARENA_NEW(arena, struct source, arena_strdup(arena, name), copy, length);
}

static size_t line_start(const struct source *source, size_t offset)
{
    const char *newline = memrchr(source->text, '\n', offset);

    return newline ? (size_t)(newline - source->text) + 1 : 0;
}

static size_t line_end(const struct source *source, size_t offset)
{
    const char *newline = memchr(source->text + offset, '\n', source->size - offset);

    return newline ? (size_t)(newline - source->text) : source->size;
}

static size_t line_number(const struct source *source, size_t offset)
{
    size_t number = 1;

    for (size_t i = 0; i < offset; i++)
        number += source->text[i] == '\n';
    return number;
}

static bool has_several_lines(struct span span)
{
    return span.end > line_end(span.source, span.start);
}

void span_append_position(struct buffer *out, struct span span)
{
    if (!span.source)
        return;

    size_t line = line_number(span.source, span.start);
    size_t start = line_start(span.source, span.start);

    text_append_printable(out, span.source->name);
    if (has_several_lines(span))
        buffer_printf(out, ":%zu-%zu", line, line_number(span.source, span.end));
    else
        buffer_printf(out, ":%zu:%zu-%zu", line, span.start - start + 1, span.end - start + 1);
}

/* Keeps newlines and widens tabs. Returns the number of characters appended. */
static size_t append_shown(struct buffer *out, const char *text, size_t size)
{
    SCOPED_BUFFER(piece);
    size_t first = out->size;
    size_t width = 0;

    for (size_t i = 0; i <= size; i++) {
        if (i < size && text[i] != '\t' && text[i] != '\n' && text[i]) {
            buffer_append_byte(&piece, (uint8_t)text[i]);
            continue;
        }
        text_append_printable(out, buffer_string(&piece));
        piece.size = 0;
        if (i < size)
            buffer_append_string(out, text[i] == '\t' ? "    " : text[i] ? "\n" : "\\x00");
    }
    for (size_t i = first; i < out->size; i++)
        width += (out->data[i] & 0xc0) != 0x80;
    return width;
}

void span_append_excerpt(struct buffer *out, struct span span, char first_mark)
{
    if (!span.source)
        return;

    const char *text = span.source->text;
    size_t start = line_start(span.source, span.start);
    size_t end = line_end(span.source, span.end);

    if (has_several_lines(span)) {
        append_shown(out, text + start, end - start);
        buffer_append_byte(out, '\n');
        return;
    }
    if (span.start - start > EXCERPT_MARGIN)
        start = span.start - EXCERPT_MARGIN;
    if (end - span.start > EXCERPT_MARGIN)
        end = span.start + EXCERPT_MARGIN;

    size_t marked_end = span.end < end ? span.end : end;
    size_t indent = append_shown(out, text + start, span.start - start);
    size_t width = append_shown(out, text + span.start, marked_end - span.start);

    append_shown(out, text + marked_end, end - marked_end);
    buffer_printf(out, "\n%*s%c", (int)indent, "", first_mark);
    for (size_t i = 1; i < width; i++)
        buffer_append_byte(out, '~');
    buffer_append_byte(out, '\n');
}

static void append_note(struct buffer *out, struct span span, const char *level, const char *text)
{
    if (span.source) {
        if (has_several_lines(span))
            span.end = (uint32_t)line_end(span.source, span.start);
        span_append_position(out, span);
        buffer_append_string(out, ": ");
    }
    buffer_printf(out, "%s: ", level);
    append_shown(out, text, strlen(text));
    buffer_append_byte(out, '\n');
    span_append_excerpt(out, span, '^');
}

/* Of a long chain of expansions, shows the innermost few and the outermost. */
static void append_message(struct buffer *out, struct span span, const char *level,
                           const char *text)
{
    unsigned notes = 0;

    append_note(out, span, level, text);
    for (const struct span *call = span.expanded_from; call; call = call->expanded_from) {
        if (++notes < NOTE_LIMIT || !call->expanded_from)
            append_note(out, *call, level, "expanded from");
    }
}

struct error *error_locate(struct error *error, struct span span)
{
    SCOPED_BUFFER(message);

    if (strstr(error->message, ": ERROR: "))
        return error;
    append_message(&message, span, "ERROR",
                   error->message + (text_starts_with(error->message, "ERROR: ") ? 7 : 0));
    message.size--;
    free(error->message);
    error->message = buffer_take_string(&message);
    return error;
}

struct error *error_at(struct span span, const char *format, ...)
{
    SCOPED_BUFFER(cause);
    SCOPED_BUFFER(message);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    append_message(&message, span, "ERROR", buffer_string(&cause));
    message.size--;
    return error_new("%s", buffer_string(&message));
}

void warn_at(struct buffer *warnings, struct span span, const char *format, ...)
{
    SCOPED_BUFFER(cause);
    SCOPED_BUFFER(message);
    va_list arguments;

    if (!warnings)
        return;
    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    append_message(&message, span, "WARNING", buffer_string(&cause));
    if (!strstr(buffer_string(warnings), buffer_string(&message)))
        buffer_append(warnings, message.data, message.size);
}
