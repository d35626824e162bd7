/* The process of -p or the command of -c, whose end also ends the trace. */
#pragma once

#include "cli/trace_options.h"
#include "sys/child.h"

struct trace_target {
    int pid;             /* or 0 */
    int fd;              /* readable once it has ended; or -1 */
    const char *program; /* the command's path, or NULL */
    struct child child;
};

/* A command waits until it is released. The target must be closed also after a failure. */
struct error *trace_target_open(struct trace_target *target, struct arena *arena,
                                const struct trace_settings *settings) MUST_CHECK;
struct error *trace_target_release(struct trace_target *target) MUST_CHECK;
bool trace_target_has_ended(const struct trace_target *target);
/* Ends a command, by SIGTERM and if need be by SIGKILL. Closing twice is harmless. */
void trace_target_close(struct trace_target *target);
