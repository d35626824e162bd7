/* An operation's parameters, and checking what a caller gave for them. */
#pragma once

#include "api/operation.h"

enum parameter_place {
    PLACE_PATH,
    PLACE_QUERY,
    PLACE_BODY,
};

/* Counts through the parameters of all its lists. NULL past the last. */
const struct parameter *parameter_at(const struct operation *operation, size_t index);
const struct parameter *parameter_named(const struct operation *operation, const char *name);
enum parameter_place parameter_place(const struct operation *operation,
                                     const struct parameter *parameter);
/* A new value, or NULL when it has no default. */
json_t *parameter_default(const struct parameter *parameter);

/* Adds one value of a query or a path to the object `given`. */
struct error *arguments_add_text(const struct operation *operation, json_t *given, const char *name,
                                 const char *text) MUST_CHECK;
/* Fills the object `checked` with values of the right types, and defaults. Text may stand for a
 * number or a flag, and null for nothing. */
struct error *arguments_check(const struct operation *operation, json_t *given,
                              json_t *checked) MUST_CHECK;
