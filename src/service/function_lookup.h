/* Finds the function that a user means by a name. */
#pragma once

#include "service/analysis.h"

/* `name` is a whole name or, failing that, one without its parameters or its outer scopes. `object`
 * is a path or a file name, or NULL for any. When none fits, or several do, the error lists the
 * closest. */
struct error *find_function(struct analysis *analysis, const char *name, const char *object,
                            uint32_t *function) MUST_CHECK;

/* Whether two are one function of the source, as "parse" and "parse.cold" of one object are. */
bool are_parts_of_one_function(const struct profile *profile, uint32_t a, uint32_t b);
