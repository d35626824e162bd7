/* What to sample. */
#pragma once

#include "sys/event_kind.h"
#include "sys/proc.h"

enum target_kind {
    TARGET_COMMAND, /* a child of ours that has yet to call exec */
    TARGET_PROCESS,
    TARGET_CGROUP,
    TARGET_SYSTEM,
};

struct target {
    enum target_kind kind;
    uint32_t pid;
    const char *cgroup; /* a folder, or a path as /proc/PID/cgroup gives it */
};

static inline bool target_is_family(const struct target *target)
{
    return target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESS;
}

enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_BPF,
    SAMPLER_PERF
};

enum {
    DEFAULT_FREQUENCY = 499
};

struct sample_request {
    struct target target;
    enum sampler_choice sampler;
    const struct event_kind *events;
    size_t event_count;
    uint64_t frequency; /* 0 for the default */
    uint64_t period;    /* instead of a frequency: one sample in so many events */
    bool is_polled;   /* the owner asks for samples a few times a second, so it need not be woken */
    bool starts_late; /* sampling a command does not begin with its exec */
};

static inline uint64_t sample_request_frequency(const struct sample_request *request)
{
    return request->frequency ? request->frequency : DEFAULT_FREQUENCY;
}
