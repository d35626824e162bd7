/* How samples pass from what holds them to what counts or copies them. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* From `from_ns`, up to but not including `to_ns`. */
struct time_range {
    uint64_t from_ns;
    uint64_t to_ns;
};
#define ALL_TIME ((struct time_range){0, UINT64_MAX})

/* The counter that gives the length of the whole run, when a profile holds only a part of it. */
#define WHOLE_RUN_COUNTER "duration_time"

typedef struct error *sample_sink(void *context, const struct sample *samples, size_t count);
