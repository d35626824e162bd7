#include "import/slice.h"

enum {
    EXPONENT_LIMIT = 30,
    BILLIONTH_PLACES = 9,
};

bool slice_to_decimal(struct slice slice, uint64_t *value)
{
    uint64_t number = 0;

    for (size_t i = 0; i < slice.size; i++)
        if (!is_digit(slice.text[i]) || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, slice.text[i] - '0', &number))
            return false;
    *value = number;
    return slice.size > 0;
}

bool slice_to_hex(struct slice slice, uint64_t *value)
{
    uint64_t number = 0;

    if (slice.size == 0 || slice.size > 2 * sizeof(number))
        return false;
    for (size_t i = 0; i < slice.size; i++) {
        char c = slice.text[i];

        if (!is_digit(c) && (c < 'a' || c > 'f'))
            return false;
        number = number << 4 | (unsigned)(is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    *value = number;
    return true;
}

static bool cut_exponent(struct slice *number, int *exponent)
{
    const char *mark = memchr(number->text, 'e', number->size);
    uint64_t magnitude;

    if (!mark && !(mark = memchr(number->text, 'E', number->size)))
        return true;

    struct slice digits = slice_between(mark + 1, slice_end(*number));
    bool is_negative = !slice_cut_prefix(&digits, "+") && slice_cut_prefix(&digits, "-");

    if (!slice_to_decimal(digits, &magnitude) || magnitude > EXPONENT_LIMIT)
        return false;
    *exponent = is_negative ? -(int)magnitude : (int)magnitude;
    *number = slice_between(number->text, mark);
    return true;
}

bool slice_to_billionths(struct slice slice, unsigned __int128 *value)
{
    const unsigned __int128 limit = (unsigned __int128)1 << 100;
    int exponent = 0;

    if (!cut_exponent(&slice, &exponent))
        return false;

    struct slice whole = slice_take_until(&slice, '.');
    long kept = (long)whole.size + exponent + BILLIONTH_PLACES;
    long written = (long)(whole.size + slice.size);

    *value = 0;
    for (long i = 0; i < kept || i < written; i++) {
        const char *digit = i < (long)whole.size ? whole.text + i
                            : i < written        ? slice.text + (i - (long)whole.size)
                                                 : "0";

        if (!is_digit(*digit) || *value > limit)
            return false;
        if (i < kept)
            *value = *value * 10 + (unsigned)(*digit - '0');
    }
    return written > 0;
}

const char *slice_string(struct slice slice, struct buffer *buffer)
{
    buffer->size = 0;
    buffer_append(buffer, slice.text, slice.size);
    return buffer_string(buffer);
}
