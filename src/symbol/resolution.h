/* What an address is called: the answer of every source of names. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct source_location {
    const char *function;   /* demangled; NULL only for the last, when no symbol covers it */
    const char *file;       /* NULL when unknown */
    uint32_t line;          /* 0 when unknown */
    uint32_t relative_part; /* where in `file` the build's own folder ends, or 0 */
};

struct resolution {
    /* At least one. Innermost first: all but the last were inlined. */
    const struct source_location *locations;
    size_t count;
    /* Where the last one's function starts, as a file offset; the address itself when unknown. */
    uint64_t function_start;
    const char *symbol; /* of that function as the file spells it, or NULL */
};

/* Receives the answer for the `index`th address of a batch. It is valid only during the call. */
typedef void resolution_sink(void *context, size_t index, const struct resolution *resolution);
