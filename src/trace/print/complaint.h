/* The errors and warnings that a running script raises, with their places in it. */
#pragma once

#include "compile/plan.h"

/* For errorf() and warnf(), whose message may hold any bytes. */
void append_complaint(struct buffer *out, const struct action *action, struct buffer *message,
                      bool is_json);
void append_runtime_error(struct buffer *out, const struct action *action, bool is_json);
void append_helper_error(struct buffer *out, const struct action *action, int64_t result,
                         bool is_json);
