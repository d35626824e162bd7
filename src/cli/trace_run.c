/* Hosts a trace session: its signals, its command, and those who wait for it to be ready. */
#include "base/file.h"
#include "cli/console.h"
#include "cli/trace_job.h"
#include "sys/host.h"
#include "sys/service_manager.h"

#include <unistd.h>

struct run {
    struct trace_job *job;
    struct trace_console console;
    struct trace_session *session;
};

static void notify(struct run *run, const char *state)
{
    struct error *error = service_manager_notify(state);

    if (error)
        buffer_printf(&run->job->warnings, "WARNING: %s\n", error->message);
    error_free(error);
    trace_job_print_warnings(run->job);
}

static struct error *open_session(struct run *run)
{
    struct trace_job *job = run->job;
    const struct trace_settings *settings = job->settings;
    SCOPED_VECTOR(int) pids = {0};

    if (job->target.pid)
        VECTOR_PUSH(&pids, job->target.pid);
    VECTOR_EACH (pid, &settings->dwarf_pids)
        VECTOR_PUSH(&pids, *pid);
    return trace_session_open(
        &job->plan, job->machine,
        &(struct trace_options){
            .sink = trace_console_sink(&run->console),
            .mode = trace_job_mode(job),
            .format = settings->format,
            .escapes_controls = isatty(run->console.output_fd),
            .uses_colour = isatty(run->console.output_fd) && console_wants_colour(stdout),
            .holds_output = settings->buffering == BUFFERING_FULL,
            .is_quiet = settings->is_quiet,
            .is_verbose = settings->is_verbose,
            .hides_warnings = settings->hides_warnings,
            .shows_verifier_log = settings->stages & STAGE_VERIFIER,
            .shows_loading = settings->stages & STAGE_LOADING,
            .child_pid = job->target.child.pid,
            .stacks = {ARENA_ITEMS(&job->arena, &pids), pids.count, settings->debug_folders},
        },
        &run->session);
}

static struct error *announce(struct run *run)
{
    /* What runs bpftrace in tests sets this variable, and waits for its name. */
    static const char ready_line[] = "__BPFTRACE_NOTIFY_PROBES_ATTACHED\n";

    TRY(trace_session_announce(run->session));
    if (getenv("__BPFTRACE_NOTIFY_PROBES_ATTACHED"))
        fd_write_all(STDOUT_FILENO, ready_line, strlen(ready_line));
    notify(run, "READY=1\nSTATUS=Processing events...");
    return NULL;
}

static struct error *follow(struct run *run)
{
    struct trace_console *console = &run->console;
    const int fds[] = {console->signal_fd, console->reminder_fd, run->job->target.fd};

    while (!trace_session_is_done(run->session) && !console->interrupts &&
           !trace_target_has_ended(&run->job->target)) {
        TRY(trace_session_follow(run->session, fds, COUNT_OF(fds)));
        trace_console_read_signals(console);
        for (int number = 1; number < NSIG; number++)
            if (sigismember(&console->pending, number) == 1) {
                sigdelset(&console->pending, number);
                TRY(trace_session_signal(run->session, number));
            }
    }
    return NULL;
}

static struct error *trace(struct run *run, int *status)
{
    struct trace_job *job = run->job;

    TRY(trace_console_catch_signals(&run->console, &job->plan));
    TRY(open_session(run));
    TRY(trace_session_start(run->session));
    trace_job_print_warnings(job);
    if (job->settings->is_dry_run) {
        *status = EXIT_DONE;
        return NULL;
    }
    TRY(announce(run));
    TRY(trace_session_catch_up(run->session));
    if (!trace_session_is_done(run->session))
        TRY(trace_target_release(&job->target));
    TRY(follow(run));

    notify(run, "STOPPING=1\nSTATUS=Shutting down...");
    TRY(trace_session_stop(run->session));
    trace_target_close(&job->target);
    return trace_session_finish(run->session, status);
}

struct error *trace_job_run(struct trace_job *job, int *status)
{
    struct run run = {.job = job};
    struct error *error = trace_console_open(&run.console, job->settings->output);

    fflush(stdout);
    host_raise_file_limit();
    if (!error) {
        *status = EXIT_CANNOT_RUN;
        error = trace(&run, status);
    }
    trace_session_close(run.session);
    trace_console_close(&run.console);
    return error;
}
