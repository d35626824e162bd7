/* The format of printf() and its kin, which the compiler checks and user space applies. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum conversion {
    CONVERSION_NONE, /* only text */
    CONVERSION_INTEGER,
    CONVERSION_STRING,
    CONVERSION_BUFFER,
};

/* Text, with %% decoded, and the conversion that follows it. */
struct format_piece {
    const char *text;
    size_t text_size;
    enum conversion conversion;
    const char *specifier; /* as written, such as "%-6lld" */
};

struct format_string {
    const struct format_piece *pieces;
    size_t count;
    size_t argument_count; /* the first pieces take one each */
};

struct error *format_string_parse(struct arena *arena, const char *text,
                                  struct format_string *format) MUST_CHECK;
