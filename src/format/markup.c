#include "format/markup.h"

#include "base/text.h"

static void append_escaped(struct buffer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<' || text[i] == '>' || text[i] == '&')
            buffer_append_string(out, text[i] == '<' ? "&lt;" : text[i] == '>' ? "&gt;" : "&amp;");
        else
            buffer_append_byte(out, (uint8_t)text[i]);
    }
}

void markup_append_printable(struct buffer *out, const char *text, size_t size, size_t room)
{
    size_t characters = 0;
    size_t kept_size = 0;

    for (size_t i = 0; i < size && characters <= room; i++)
        if ((text[i] & 0xc0) != 0x80 && ++characters == room)
            kept_size = i;
    append_escaped(out, text, characters <= room ? size : kept_size);
    buffer_append_string(out, characters <= room ? "" : "\u2026");
}

void markup_append_short(struct buffer *out, const char *text, size_t room)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    markup_append_printable(out, buffer_string(&printable), printable.size, room);
}

void markup_append(struct buffer *out, const char *text)
{
    markup_append_short(out, text, SIZE_MAX);
}
