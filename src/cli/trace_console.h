/* Where `hotline trace` writes, and the signals that it listens to while it runs. */
#pragma once

#include "cli/trace_options.h"
#include "trace/job.h"

#include <signal.h>

/* "ERROR: " and the message, unless that already says where the error is; then the hint. */
void trace_print_error(const struct error *error);
/* Prints lines that are ready for standard error, in colour if that is wanted. */
void trace_print_messages(const void *text, size_t size);

struct trace_console {
    const struct trace_settings *settings;
    int output_fd;
    const char *output_name;
    int signal_fd;
    int reminder_fd;  /* readable in its place, of signals that were read on the session's behalf */
    sigset_t pending; /* other than those that stop us */
    unsigned interrupts;
    uint64_t interrupted_at;
};

/* It opens the output and catches signals only when a script is about to run. From then on SIGINT,
 * SIGTERM, SIGUSR1 and the signals of `self` probes make `signal_fd` readable. */
struct trace_host trace_console_init(struct trace_console *console,
                                     const struct trace_settings *settings);
void trace_console_close(struct trace_console *console);

/* Replaces the file, or leaves it as it was. */
struct error *trace_write_file(const char *path, const struct buffer *content,
                               mode_t mode) MUST_CHECK;
