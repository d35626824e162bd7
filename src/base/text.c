#include "base/text.h"

#include <string.h>

size_t utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;

    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

static bool is_printable(uint32_t c)
{
    bool is_control = c < 0x20 || (c >= 0x7f && c <= 0x9f);
    bool moves_text = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    bool is_barred_from_xml = c == 0xfffe || c == 0xffff;

    return !is_control && !moves_text && !is_barred_from_xml;
}

void text_append_printable(struct buffer *out, const char *text)
{
    const char *run = text;

    while (*text) {
        uint32_t code_point;
        size_t length = utf8_decode(text, &code_point);

        if (length && is_printable(code_point)) {
            text += length;
            continue;
        }
        buffer_append(out, run, (size_t)(text - run));
        buffer_printf(out, "\\x%02x", (uint8_t)*text);
        run = ++text;
    }
    buffer_append(out, run, (size_t)(text - run));
}

size_t text_line_length(const char *text, size_t room)
{
    size_t length = strnlen(text, room + 1);
    const char *space = length > room ? memrchr(text, ' ', length) : text + length;

    return space && space > text ? (size_t)(space - text) : length + strcspn(text + length, " ");
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

int text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool text_is_shown_as(const char *text, const char *typed)
{
    SCOPED_BUFFER(printable);

    if (strcmp(text, typed) == 0)
        return true;
    if (!strchr(typed, '\\'))
        return false;
    text_append_printable(&printable, text);
    return strcmp(buffer_string(&printable), typed) == 0;
}
