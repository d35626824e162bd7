/* Where `hotline trace` writes, and the signals that it listens to while it runs. */
#pragma once

#include "cli/trace_options.h"
#include "trace/session.h"

#include <signal.h>

/* "ERROR: " and the message, unless that already says where the error is; then the hint. */
void trace_print_error(const struct error *error);
/* Prints lines that are ready for standard error, in colour if that is wanted. */
void trace_print_messages(const void *text, size_t size);

struct trace_console {
    int output_fd;
    const char *output_name;
    int signal_fd;
    int reminder_fd;  /* readable in its place, of signals that were read on the session's behalf */
    sigset_t pending; /* other than those that stop us */
    unsigned interrupts;
    uint64_t interrupted_at;
};

/* `path` is NULL for standard output. It must be closed also after a failure. */
struct error *trace_console_open(struct trace_console *console, const char *path) MUST_CHECK;
void trace_console_close(struct trace_console *console);
struct trace_sink trace_console_sink(struct trace_console *console);

/* From now on SIGINT, SIGTERM, SIGUSR1 and the signals of the plan's `self` probes make `signal_fd`
 * readable. Call it before any thread starts. */
struct error *trace_console_catch_signals(struct trace_console *console,
                                          const struct plan *plan) MUST_CHECK;
void trace_console_read_signals(struct trace_console *console);
