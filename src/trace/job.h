/* One use of the tracer, from a script's text to the end of its run. A job neither prints nor exits
 * nor handles signals: its host does. trace/worker.h hosts one on a thread. */
#pragma once

#include "trace/order.h"

#include <signal.h>

enum {
    /* As bpftrace ends when a script compiles but cannot run. */
    EXIT_CANNOT_RUN = 255
};

/* What a host settles only when a script is about to run. */
struct trace_hosting {
    int fds[2]; /* readable on an interrupt or a signal; or -1 */
    bool escapes_controls;
    bool uses_colour;
};

enum trace_moment {
    TRACE_ATTACHED,
    TRACE_STOPPING
};

/* Every function gets the sink's context, and an error from any ends the job. */
struct trace_host {
    struct trace_sink sink;
    /* Called before any thread starts, with the signals that the script's `self` probes wait for.
     */
    struct error *(*prepare)(void *context, const sigset_t *signals, struct trace_hosting *hosting);
    struct error *(*note)(void *context, enum trace_moment moment);
    /* The next signal that has come, or 0. After that, the host's descriptors are not readable. */
    int (*take_signal)(void *context);
    /* For an order's `elf_path` and `ir_path`. */
    struct error *(*write_file)(void *context, const char *path, const struct buffer *content);
};

/* `*status` starts as 0. It becomes the exit status, or stays 0 after an error that means 1. */
struct error *trace_job_do(const struct trace_order *order, const struct trace_host *host,
                           int *status) MUST_CHECK;

/* Adds to the order's archive, which is open, the files that its script needs on another machine.
 * They live in `arena`. Only a script that cannot be parsed is an error, with `warnings`. */
struct error *trace_job_gather_files(const struct trace_order *order, struct arena *arena,
                                     struct buffer *warnings) MUST_CHECK;
