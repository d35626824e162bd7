/* Numbers and strings, spelled as text or as JSON. Every event passes through here, so nothing
 * calls the C library's printf. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

enum {
    DIGITS_LIMIT = 22 /* of a uint64 in octal */
};

/* Writes backwards from `end`, and returns the first digit. */
static inline char *decimal_digits(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void append_integer(struct buffer *out, uint64_t number, bool is_signed);
void append_repeated(struct buffer *out, char byte, size_t count);

/* Each widens the text from `start` to the end of the buffer to `width` bytes. */
void align_left(struct buffer *out, size_t start, size_t width);
void align_right(struct buffer *out, size_t start, size_t width, char filler);

/* Keeps newlines and tabs. Whatever else a terminal would act on becomes `\xNN`. */
void append_inert(struct buffer *out, const char *text, size_t size);

/* With its quotes. Bytes that are not UTF-8 become the text `\xNN`. */
void append_json_string(struct buffer *out, const char *text, size_t size);
/* In quotes if a double cannot hold it, as most readers of JSON would round it. */
void append_json_integer(struct buffer *out, uint64_t number, bool is_signed);
