/* What the two samplers have in common: rings, and the events that write to them. */
#pragma once

#include "runtime/python.h"
#include "sample/history.h"
#include "sample/kernel/shared.h"
#include "sample/request.h"
#include "sys/host.h"
#include "sys/perf_event.h"

/* Records of who runs what have a ring of their own, which wakes us at once, and which a flood of
 * samples cannot fill. */
struct cpu_rings {
    int cpu;
    struct perf_ring samples;
    struct perf_ring history;
};

enum event_role {
    ROLE_HISTORY, /* forks, execs, mappings and exits */
    ROLE_OUTPUT,  /* always on, and writes to the samples' ring */
    ROLE_SAMPLING,
    ROLE_COUNTER,
    ROLE_ANCHOR, /* does nothing, and is not inherited */
};

struct open_event {
    int fd;
    enum event_role role;
    uint32_t index; /* of the sampled event, or of the counter */
};

struct session {
    struct sample_request request;
    struct procfs procfs;
    struct cpu_list cpus;
    int cgroup_fd;
    bool sees_kernel;
    bool records_switches; /* as their counter reads 0 without privileges */
    bool lacks_user_stacks;
    bool misses_wait_stacks; /* so the owner is woken often, to look at blocked threads */
    bool clock_drifts;       /* records bear perf's own time, rather than the monotonic clock's */
    int64_t clock_offset_ns; /* from their time to ours, at the start */
    VECTOR(struct cpu_rings) rings;
    VECTOR(struct open_event) events;

    struct python_connector python;
    struct unwind_tables *tables;
    uint32_t row_capacity;
    void *backend_state;

    /* Written by the thread that drains the rings. */
    _Atomic uint64_t reported_lost;
    _Atomic uint64_t throttles;
    _Atomic uint64_t switches;
};

struct backend {
    const char *name;
    /* Prepares all but the events that follow tasks. Sets the session's tables. */
    struct error *(*open)(struct session *session);
    /* Opens those for one thread, if the backend needs any. Sets errno on failure. */
    bool (*follow)(struct session *session, int tid);
    /* Opens just the events that take samples, again: for a thread or, for -1, the target. */
    bool (*add_timers)(struct session *session, int tid);
    /* One of those is about to be closed, while the session goes on. */
    void (*retire)(struct session *session, const struct open_event *event);
    void (*set_sampling)(struct session *session, bool is_on);
    /* Reads what follows the task and time in a PERF_RECORD_SAMPLE. True if that completes one. */
    bool (*decode)(struct session *session, int cpu, struct reader *body,
                   struct record_batch *batch, struct record *record);
    uint64_t (*lost)(struct session *session, uint32_t event);
    /* These may be NULL. */
    void (*begin_waits)(struct session *session, const struct task_ids *threads, uint64_t since_ns);
    void (*read_waits)(struct session *session, struct thread_states *states);
    void (*forget_waiter)(struct session *session, uint32_t tid);
    /* When short waits were last sampled, or 0. */
    uint64_t (*thinned_ns)(const struct session *session);
    bool (*is_stranger)(const struct session *session, uint32_t pid);
    void (*publish)(struct session *session, struct process *process);
    void (*withdraw)(struct session *session, struct process *process);
    void (*close)(struct session *session);
};

extern const struct backend backend_bpf;
extern const struct backend backend_perf;

/* Takes rings as near `size` as the limit on locked memory allows, and at least `smallest`. */
struct error *session_open_rings(struct session *session, size_t size, size_t smallest) MUST_CHECK;
void session_close_rings(struct session *session);

/* Attributes for one of the request's events, at the request's rate. With `is_cheap`, software
 * events are by default sampled every time. */
struct perf_event_attr session_sampling_attributes(const struct session *session, uint32_t event,
                                                   bool is_cheap);

/* The scope of an event on a thread and its descendants, or, for -1, on the target's CPUs. */
struct perf_scope session_scope(const struct session *session, int tid, int cpu);

/* Opens an event, directs it to `rings` (NULL for a counter) and keeps it. Returns its descriptor,
 * or -1 and sets errno. */
int session_add_event(struct session *session, struct perf_event_attr attributes,
                      struct perf_scope scope, const struct cpu_rings *rings,
                      struct open_event event);
/* Closes all but the first `count`. */
void session_close_events(struct session *session, size_t count);

/* Explains why perf_event_open failed with `number`. */
struct error *session_explain(const struct session *session, int number) RETURNS_ERROR;
