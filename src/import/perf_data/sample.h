/* The fields of the kernel's records, which depend on what was asked of their event. */
#pragma once

#include "import/perf_data/run.h"

#define NO_TIME UINT64_MAX

struct perf_sample {
    size_t event; /* an index into the run's */
    uint64_t ip;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns; /* or NO_TIME */
    uint64_t period;

    /* Counters that were read with it. Each has a value, and an id at `id_offset`. */
    struct reader counters;
    size_t counter_size;
    size_t id_offset;

    struct reader chain;
    struct reader branches; /* from, to and flags */
    uint64_t registers_abi;
    struct reader registers;
    struct reader stack;
    bool is_stack_full;
};

/* False if it is malformed, or of no event of the run. */
bool perf_sample_parse(const struct perf_run *run, struct reader body, struct perf_sample *sample);
/* For any other record: only its event and its time. */
struct perf_sample perf_trailer_parse(const struct perf_run *run, struct reader body);
