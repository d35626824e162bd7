/* One run of a compiled script. Its host calls these in order:
 *
 *   open, start, (announce, follow and signal, as often as needed), stop, finish, close
 *
 * A session neither prints nor exits nor handles signals: all that it says goes to the sink. */
#pragma once

#include "compile/compile.h"
#include "probe/machine.h"
#include "trace/printer.h"

struct trace_options {
    struct trace_sink sink;
    enum run_mode mode;
    enum output_format format;
    bool escapes_controls;
    bool uses_colour;
    bool holds_output; /* until much has gathered, rather than until no event waits */
    bool is_quiet;
    bool is_verbose;
    bool hides_warnings;
    bool shows_verifier_log; /* even of programs that load */
    bool shows_loading;      /* each map and program, as the kernel receives it */
    int child_pid;           /* for `cpid`, or 0 */
    struct stacks_options stacks;
};

struct trace_session;

/* Makes the maps and loads the programs. `plan` and `machine` must outlive the session. */
struct error *trace_session_open(const struct plan *plan, struct machine *machine,
                                 const struct trace_options *options,
                                 struct trace_session **session) MUST_CHECK;
void trace_session_close(struct trace_session *session);

/* Runs the begin probes and attaches the others. No event is read yet. */
struct error *trace_session_start(struct trace_session *session) MUST_CHECK;
/* Says how many probes are attached. */
struct error *trace_session_announce(struct trace_session *session) MUST_CHECK;
/* Carries out the events that wait now, and runs the tests, benchmarks or iterators. */
struct error *trace_session_catch_up(struct trace_session *session) MUST_CHECK;

enum {
    TRACE_HOST_FD_LIMIT = 6
};

/* Carries out events until the script is done, or one of `fds` is readable. Any may be -1. */
struct error *trace_session_follow(struct trace_session *session, const int *fds,
                                   size_t count) MUST_CHECK;
/* Whether the script has called exit(), or has no probe that could still fire. */
bool trace_session_is_done(const struct trace_session *session);
/* Runs the `self` probes of a signal. */
struct error *trace_session_signal(struct trace_session *session, int number) MUST_CHECK;

/* Detaches, and carries out the events that were fired until then. */
struct error *trace_session_stop(struct trace_session *session) MUST_CHECK;
/* Runs the end probes, reports losses, and prints the maps. `*status` is the script's exit code. */
struct error *trace_session_finish(struct trace_session *session, int *status) MUST_CHECK;
