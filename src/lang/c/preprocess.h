/* Carries out C's directives. */
#pragma once

#include "lang/c/token.h"

/* Appends the expanded tokens of the unit's includes and then of `text`, and a C_END. */
void c_preprocess(struct c_unit *unit, const struct span *text, size_t count, c_tokens *out);
