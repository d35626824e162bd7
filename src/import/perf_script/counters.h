/* The output of `perf stat`, which PerfLens appends to each round of samples. */
#pragma once

#include "import/slice.h"
#include "profile/profile.h"

#define COUNTERS_MARK "### PERF_STAT ###"

/* Adds a line's counter to the profile's. Returns whether the line is one of perf stat's. */
bool script_counter_add(struct profile *profile, struct slice line);
