/* The small pieces of syntax inside a probe's name: wildcards, numbers and offsets. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* Only `*` is special. */
bool pattern_has_wildcard(const char *pattern);
bool pattern_matches(const char *pattern, const char *text);

/* Decimal, octal or hexadecimal, as in 1_000 and 1e6. A unit of time gives nanoseconds. */
bool pattern_parse_number(const char *text, uint64_t *number);

struct function_place {
    const char *function; /* NULL if there is only an address */
    uint64_t offset;      /* or the address */
    bool has_offset;
};

/* "NAME", "NAME+OFFSET" or "ADDRESS". A plus with no number after it belongs to the name. */
struct function_place pattern_parse_place(struct arena *arena, const char *text);
