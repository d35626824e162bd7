/* A value's size does not bound the work of printing it: members may be empty or overlap, and
 * damaged debug information can put a struct inside itself. */
#pragma once

#include "compile/plan.h"

/* Refuses a plan with an event or a map whose values have too many parts, or nest too deep. */
struct error *check_printed_types(const struct plan *plan) MUST_CHECK;
