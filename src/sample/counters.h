/* Totals over a run, as `perf stat` gives them. */
#pragma once

#include "sample/session.h"

enum counter_id {
    COUNTER_TASK_CLOCK,
    COUNTER_SWITCHES,
    COUNTER_MIGRATIONS,
    COUNTER_FAULTS,
    COUNTER_CYCLES,
    COUNTER_INSTRUCTIONS,
    COUNTER_BRANCHES,
    COUNTER_BRANCH_MISSES,
    COUNTER_COUNT,
};

struct counter_total {
    const char *name; /* NULL if it could not be counted */
    uint64_t value;
};

/* Opens those that the machine has, for a thread and its descendants or, for -1, the target. */
void counters_open(struct session *session, int tid);
void counters_read(struct session *session, struct counter_total totals[COUNTER_COUNT]);
