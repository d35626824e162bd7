#include "trace/print/formatted.h"

#include "trace/print/gfp_flags.h"
#include "trace/print/words.h"

#include <string.h>

/* An integer's text, without its padding. */
struct numeral {
    const char *prefix; /* a sign, or a base */
    const char *digits;
    size_t digit_count;
};

static char *binary_digits(char *end, uint64_t number, char letter)
{
    const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned bits = letter == 'o' ? 3 : 4;

    do
        *--end = digits[number & ((1U << bits) - 1)];
    while (number >>= bits);
    return end;
}

static const char *sign_prefix(uint8_t flags, bool is_negative)
{
    if (is_negative)
        return "-";
    if (flags & FORMAT_PLUS)
        return "+";
    return flags & FORMAT_SPACE ? " " : "";
}

static const char *base_prefix(const struct format_piece *piece, uint64_t number, size_t digits)
{
    if (piece->letter != 'p' && !(piece->flags & FORMAT_ALTERNATE))
        return "";
    if (piece->letter == 'o')
        return (number ? piece->precision <= (int32_t)digits : piece->precision == 0) ? "0" : "";
    if (!number)
        return "";
    return piece->letter == 'X' ? "0X" : "0x";
}

static struct numeral make_numeral(const struct format_piece *piece, uint64_t number, char *end)
{
    unsigned unused_bits = piece->letter == 'p' ? 0 : 64 - 8U * piece->size;
    struct numeral numeral = {.prefix = ""};

    number <<= unused_bits;
    if (piece->letter == 'd' || piece->letter == 'i') {
        int64_t value = (int64_t)number >> unused_bits;

        numeral.digits = decimal_digits(end, value < 0 ? -(uint64_t)value : (uint64_t)value);
        numeral.prefix = sign_prefix(piece->flags, value < 0);
    } else if (piece->letter == 'u') {
        numeral.digits = decimal_digits(end, number >> unused_bits);
    } else {
        numeral.digits = binary_digits(end, number >> unused_bits, piece->letter);
        numeral.prefix = base_prefix(piece, number, (size_t)(end - numeral.digits));
    }
    numeral.digit_count = number || piece->precision != 0 ? (size_t)(end - numeral.digits) : 0;
    return numeral;
}

static size_t shortfall(size_t size, size_t wanted)
{
    return size < wanted ? wanted - size : 0;
}

static void append_numeral(struct buffer *out, const struct format_piece *piece, uint64_t number)
{
    char storage[DIGITS_LIMIT];
    struct numeral numeral = make_numeral(piece, number, storage + sizeof(storage));
    size_t size = strlen(numeral.prefix) + numeral.digit_count;
    size_t zeros = 0;

    if (piece->precision >= 0)
        zeros = shortfall(numeral.digit_count, (size_t)piece->precision);
    else if ((piece->flags & (FORMAT_ZEROS | FORMAT_LEFT)) == FORMAT_ZEROS)
        zeros = shortfall(size, piece->width);

    size_t spaces = shortfall(size + zeros, piece->width);
    uint8_t *at = buffer_reserve(out, size + zeros + spaces);

    out->size += size + zeros + spaces;
    if (spaces) {
        memset(at, ' ', size + zeros + spaces);
        at += piece->flags & FORMAT_LEFT ? 0 : spaces;
    }
    for (const char *prefix = numeral.prefix; *prefix; prefix++)
        *at++ = (uint8_t)*prefix;
    for (; zeros; zeros--)
        *at++ = '0';
    memcpy(at, numeral.digits, numeral.digit_count);
}

static void append_character(struct buffer *out, char character, bool escapes_controls)
{
    if (escapes_controls)
        append_inert(out, &character, 1);
    else
        buffer_append_byte(out, (uint8_t)character);
}

static void append_argument(struct speller *speller, struct buffer *out,
                            const struct format_piece *piece, struct value value,
                            struct style style)
{
    bool is_number = piece->conversion == CONVERSION_INTEGER &&
                     (value.type->kind <= TYPE_POINTER || type_is_aggregation(value.type));
    size_t start = out->size;

    if (is_number && piece->letter == 'c') {
        append_character(out, (char)value_number(value), style.escapes_controls);
    } else if (is_number && piece->letter == 'g') {
        append_gfp_flags(out, value_number(value));
    } else if (is_number) {
        append_numeral(out, piece, value_number(value));
        return;
    } else if (value.type->kind == TYPE_BUFFER) {
        append_buffer(out, value, piece->variant);
    } else {
        append_value(speller, out, value, style);
    }
    if (piece->letter == 's' && piece->precision >= 0 &&
        out->size - start > (size_t)piece->precision)
        out->size = start + (size_t)piece->precision;
    if (piece->flags & FORMAT_LEFT)
        align_left(out, start, piece->width);
    else
        align_right(out, start, piece->width, piece->flags & FORMAT_ZEROS ? '0' : ' ');
}

void append_formatted(struct speller *speller, struct buffer *out,
                      const struct format_string *format, struct value arguments,
                      bool escapes_controls)
{
    struct members members = arguments.type ? *type_members(arguments.type) : (struct members){0};
    struct style style = {.escapes_controls = escapes_controls};

    for (size_t i = 0; i < format->count; i++) {
        const struct format_piece *piece = &format->pieces[i];

        buffer_append(out, piece->text, piece->text_size);
        if (i < format->argument_count && i < members.count)
            append_argument(speller, out, piece, value_member(arguments, &members.fields[i]),
                            style);
    }
}
