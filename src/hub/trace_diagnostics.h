/* From the tracer's messages, as a terminal would show them, to places in a script. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* The name that a script must have for its places to be found. */
#define DIAGNOSED_SCRIPT "script"

/* An array of TraceDiagnostic: those of `messages`, and then those of `error`, which may be NULL.
 */
json_t *trace_diagnose(const char *script, const char *messages, const struct error *error);
