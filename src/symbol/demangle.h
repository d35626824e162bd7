/* Turns C++ and Rust symbols back into the names in the source. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Appends the qualified name, without parameter list, return type or Rust hash. A symbol that is
 * not mangled, or is too complex, is appended as it is, and the result is false. */
bool demangle(const char *symbol, struct buffer *out);
