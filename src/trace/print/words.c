#include "trace/print/words.h"

#include "base/text.h"

#include <string.h>

static uint64_t magnitude(uint64_t number, bool is_signed)
{
    return is_signed && (int64_t)number < 0 ? -number : number;
}

void append_integer(struct buffer *out, uint64_t number, bool is_signed)
{
    char digits[DIGITS_LIMIT];
    char *end = digits + sizeof(digits);
    char *first = decimal_digits(end, magnitude(number, is_signed));

    if (is_signed && (int64_t)number < 0)
        *--first = '-';
    buffer_append(out, first, (size_t)(end - first));
}

void append_repeated(struct buffer *out, char byte, size_t count)
{
    memset(buffer_reserve(out, count), byte, count);
    out->size += count;
}

void align_left(struct buffer *out, size_t start, size_t width)
{
    if (out->size - start < width)
        append_repeated(out, ' ', width - (out->size - start));
}

void align_right(struct buffer *out, size_t start, size_t width, char filler)
{
    size_t size = out->size - start;

    if (size >= width)
        return;
    append_repeated(out, filler, width - size);
    memmove(out->data + out->size - size, out->data + start, size);
    memset(out->data + start, filler, width - size);
}

/* Copies the character at `text`, terminated, and returns its length, or 0 if it is not UTF-8. */
static size_t take_character(const char *text, size_t size, char character[static 5])
{
    uint32_t code_point;

    memset(character, 0, 5);
    memcpy(character, text, size < 4 ? size : 4);

    size_t length = utf8_decode(character, &code_point);

    character[length] = '\0';
    return length;
}

static bool is_visible_ascii(char byte)
{
    return (uint8_t)byte >= ' ' && (uint8_t)byte <= '~';
}

void append_inert(struct buffer *out, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *run = text;
        char character[5];

        while (text < end && (is_visible_ascii(*text) || *text == '\n' || *text == '\t'))
            text++;
        buffer_append(out, run, (size_t)(text - run));
        if (text == end)
            break;

        size_t length = take_character(text, (size_t)(end - text), character);

        if (*character) {
            text_append_printable(out, character);
            text += length;
        } else {
            buffer_append_string(out, "\\x");
            buffer_append_hex(out, text++, 1);
        }
    }
}

/* Returns how many bytes it took. */
static size_t append_json_special(struct buffer *out, const char *text, size_t size)
{
    static const char specials[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    const char *special = *text ? strchr(specials, *text) : NULL;
    char character[5];

    if (special) {
        buffer_append(out, (char[]){'\\', letters[special - specials]}, 2);
        return 1;
    }

    size_t length = take_character(text, size, character);

    if (length > 1) {
        buffer_append(out, character, length);
        return length;
    }
    buffer_append_string(out, length ? "\\u00" : "\\\\x");
    buffer_append_hex(out, text, 1);
    return 1;
}

void append_json_string(struct buffer *out, const char *text, size_t size)
{
    buffer_append_byte(out, '"');
    for (size_t at = 0; at < size;) {
        size_t run = at;

        while (at < size && is_visible_ascii(text[at]) && text[at] != '"' && text[at] != '\\')
            at++;
        buffer_append(out, text + run, at - run);
        if (at < size)
            at += append_json_special(out, text + at, size - at);
    }
    buffer_append_byte(out, '"');
}

void append_json_integer(struct buffer *out, uint64_t number, bool is_signed)
{
    const unsigned mantissa_bits = 53;
    uint64_t size = magnitude(number, is_signed);
    bool is_exact = size == 0 || size >> __builtin_ctzll(size) >> mantissa_bits == 0;

    if (!is_exact)
        buffer_append_byte(out, '"');
    append_integer(out, number, is_signed);
    if (!is_exact)
        buffer_append_byte(out, '"');
}
