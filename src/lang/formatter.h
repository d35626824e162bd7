/* Lays a script out in one style. Only white space changes, so comments and meaning stay. */
#pragma once

#include "lang/source.h"

/* Fails only on a syntax error. It does not read what the script imports. */
struct error *script_format(const struct source *source, struct buffer *out) MUST_CHECK;
