/* Turns C++ and Rust symbols back into the names in the source. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"

#include <stdbool.h>

/* Appends the qualified name, without parameter list, return type or Rust hash. A symbol that is
 * not mangled, or is too complex, is appended as it is, and the result is false. */
bool demangle(const char *symbol, struct buffer *out);
/* The same, but a C++ name has its parameters and any return type. */
bool demangle_in_full(const char *symbol, struct buffer *out);

/* Remembers answers: the same templates turn up in unit after unit. All zeros is empty. */
struct demangled_names {
    struct map by_symbol; /* by its hash */
    struct arena texts;
};

void demangled_names_deinit(struct demangled_names *names);
/* The text lasts as long as `names`. */
const char *demangled_names_get(struct demangled_names *names, const char *symbol);
