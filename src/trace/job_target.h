/* The process of -p or the command of -c, whose end also ends the trace. */
#pragma once

#include "sys/child.h"
#include "trace/order.h"

struct trace_target {
    int pid;             /* or 0 */
    int fd;              /* readable once it has ended; or -1 */
    const char *program; /* the command's path, or NULL */
    struct child child;
    int pipes[2]; /* the command's output and errors, if they are passed on; or -1 */
};

#define NO_TRACE_TARGET ((struct trace_target){.fd = -1, .pipes = {-1, -1}})

/* A command waits until it is released. The target must be closed also after a failure. */
struct error *trace_target_open(struct trace_target *target, struct arena *arena,
                                const struct trace_order *order, bool pipes_output) MUST_CHECK;
struct error *trace_target_release(struct trace_target *target) MUST_CHECK;
bool trace_target_has_ended(const struct trace_target *target);
/* Passes on what is in the pipes now. */
struct error *trace_target_relay(struct trace_target *target,
                                 const struct trace_sink *sink) MUST_CHECK;
/* Ends a command, by SIGTERM and if need be by SIGKILL. Ending twice is harmless. */
void trace_target_end(struct trace_target *target);
void trace_target_close(struct trace_target *target);
