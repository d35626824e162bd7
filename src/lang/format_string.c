#include "lang/format_string.h"

#include "base/buffer.h"
#include "base/vector.h"

#include <ctype.h>

enum {
    WIDTH_LIMIT = 65536
};

static const char *read_flags(const char *at, uint8_t *flags)
{
    static const char in_bit_order[] = "-+ #0";

    for (const char *flag; *at && (flag = strchr(in_bit_order, *at)); at++)
        *flags |= (uint8_t)(1 << (flag - in_bit_order));
    return at;
}

/* As in bpftrace, a star takes no argument and leaves the number as it was. */
static const char *read_number(const char *at, int32_t *number)
{
    if (*at == '*')
        return at + 1;
    for (*number = 0; isdigit((unsigned char)*at); at++)
        if (*number <= WIDTH_LIMIT)
            *number = *number * 10 + (*at - '0');
    return at;
}

static const char *read_length(const char *at, uint8_t *size)
{
    static const struct {
        const char *modifier;
        uint8_t size;
    } sizes[] = {{"hh", 1}, {"h", 2}, {"l", 8}, {"ll", 8}, {"j", 8}, {"z", 8}, {"t", 8}};
    size_t length = strspn(at, "hlLjzt");

    *size = 4;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (strlen(sizes[i].modifier) == length && memcmp(at, sizes[i].modifier, length) == 0)
            *size = sizes[i].size;
    return at + length;
}

/* specifier: "%" flags [width] ["." precision] length letter
 * Returns where it ends, or NULL if the text is not one. */
static const char *read_specifier(const char *at, struct format_piece *piece)
{
    int32_t width = 0;

    *piece = (struct format_piece){.precision = -1};
    at = read_number(read_flags(at + 1, &piece->flags), &width);
    piece->width = (uint32_t)width;
    if (*at == '.')
        at = read_number(at + 1, &piece->precision);
    at = read_length(at, &piece->size);
    if (!*at || !strchr("diuoxXcpsr%eEfFgGaAn", *at))
        return NULL;
    piece->letter = *at++;
    if (strchr("diuoxXcp", piece->letter)) {
        piece->conversion = CONVERSION_INTEGER;
    } else if (piece->letter == 's') {
        piece->conversion = CONVERSION_STRING;
    } else if (piece->letter == 'r') {
        piece->conversion = CONVERSION_BUFFER;
        if (*at == 'x' || *at == 'h')
            piece->variant = *at++;
    } else if (piece->letter == 'g' && *at == 'r') {
        piece->conversion = CONVERSION_INTEGER;
        at++;
    }
    return at;
}

static struct error *check_piece(const struct format_piece *piece)
{
    if (piece->conversion == CONVERSION_NONE)
        return error_hint(error_new("unsupported format specifier: %c", piece->letter),
                          "scripts have no floating point; write %%%% for a percent sign");
    if (piece->width > WIDTH_LIMIT || piece->precision > WIDTH_LIMIT)
        return error_new("the width and precision in %s may be at most %d", piece->specifier,
                         WIDTH_LIMIT);
    return NULL;
}

static struct format_piece with_text(struct arena *arena, struct format_piece piece,
                                     struct buffer *text)
{
    piece.text = arena_strndup(arena, buffer_string(text), text->size);
    piece.text_size = text->size;
    text->size = 0;
    return piece;
}

struct error *format_string_parse(struct arena *arena, const char *text,
                                  struct format_string *format)
{
    SCOPED_VECTOR(struct format_piece) pieces = {0};
    SCOPED_BUFFER(plain);

    while (*text) {
        struct format_piece piece;
        const char *end = *text == '%' ? read_specifier(text, &piece) : NULL;

        if (!end || piece.letter == '%') {
            buffer_append_byte(&plain, (uint8_t)*text);
            text = end ? end : text + 1;
            continue;
        }
        piece.specifier = arena_strndup(arena, text, (size_t)(end - text));
        TRY(check_piece(&piece));
        VECTOR_PUSH(&pieces, with_text(arena, piece, &plain));
        text = end;
    }
    format->argument_count = pieces.count;
    VECTOR_PUSH(&pieces, with_text(arena, (struct format_piece){.specifier = ""}, &plain));
    format->pieces = ARENA_ITEMS(arena, &pieces);
    format->count = pieces.count;
    return NULL;
}
