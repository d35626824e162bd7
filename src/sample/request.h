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

/* By `enum sampler_choice`, and then NULL. */
extern const char *const sampler_names[];

/* Which of a thread's time is wanted. All but the first take cpu-clock as their one event. */
enum sample_mode {
    MODE_CPU,
    MODE_OFF_CPU,
    MODE_WALL
};

/* By `enum sample_mode`, and then NULL. */
extern const char *const mode_names[];

enum {
    DEFAULT_FREQUENCY = 499
};

struct sample_request {
    struct target target;
    enum sampler_choice sampler;
    enum sample_mode mode;
    const struct event_kind *events;
    size_t event_count;
    uint64_t frequency;  /* 0 for the default */
    uint64_t period;     /* instead of a frequency: one sample in so many events */
    bool is_native_only; /* an interpreter's own frames, in place of its program's */
    bool is_polled;   /* the owner asks for samples a few times a second, so it need not be woken */
    bool is_frugal;   /* for a small device: small rings and tables. The owner polls. */
    bool starts_late; /* sampling a command does not begin with its exec */
    bool is_lasting;  /* it stays on for days at a low rate: small tables, and no counters */
    bool notes_cgroups; /* in the hierarchy of the perf_event controller; Linux 5.7 */
};

static inline uint64_t sample_request_frequency(const struct sample_request *request)
{
    return request->frequency ? request->frequency : DEFAULT_FREQUENCY;
}
