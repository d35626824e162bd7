/* Applies the format of a printf() to its arguments. */
#pragma once

#include "lang/format_string.h"
#include "trace/print/value.h"

/* `arguments` is a tuple. Its type may be NULL if there are none. */
void append_formatted(struct speller *speller, struct buffer *out,
                      const struct format_string *format, struct value arguments,
                      bool escapes_controls);
