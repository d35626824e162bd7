/* Checks tables that came from outside, so that all other code can trust their ids. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Frames in one stack, counting inlined ones. */
#define STACK_DEPTH_LIMIT 65536

/* Covers the tables from `objects` to `threads`. */
struct error *profile_check(const struct profile *profile) MUST_CHECK;
