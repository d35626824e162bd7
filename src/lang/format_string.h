/* The format of printf() and its kin, which the compiler checks and user space applies. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

enum conversion {
    CONVERSION_NONE, /* only text */
    CONVERSION_INTEGER,
    CONVERSION_STRING,
    CONVERSION_BUFFER,
};

enum format_flag {
    FORMAT_LEFT = 1 << 0,
    FORMAT_PLUS = 1 << 1,
    FORMAT_SPACE = 1 << 2,
    FORMAT_ALTERNATE = 1 << 3,
    FORMAT_ZEROS = 1 << 4,
};

/* Text, with %% decoded, and the conversion that follows it. */
struct format_piece {
    const char *text;
    size_t text_size;
    enum conversion conversion;
    const char *specifier; /* as written, such as "%-6lld" */

    /* The specifier, taken apart. */
    char letter;   /* one of "diuoxXcps", or 'r' for a buffer, or 'g' for %gr */
    char variant;  /* the 'x' of %rx or the 'h' of %rh, or 0 */
    uint8_t size;  /* an integer is cut to this many bytes */
    uint8_t flags; /* of `enum format_flag` */
    uint32_t width;
    int32_t precision; /* -1 if there is none */
};

struct format_string {
    const struct format_piece *pieces;
    size_t count;
    size_t argument_count; /* the first pieces take one each */
};

/* A % that starts no specifier is text. Floating-point specifiers and %n are refused. */
struct error *format_string_parse(struct arena *arena, const char *text,
                                  struct format_string *format) MUST_CHECK;
