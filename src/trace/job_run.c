/* Takes a session through its life, with its command and its host. */
#include "base/clock.h"
#include "base/file.h"
#include "sys/host.h"
#include "trace/job_parts.h"

#include <poll.h>
#include <sys/timerfd.h>

struct run {
    struct trace_job *job;
    struct trace_hosting hosting;
    struct trace_session *session;
    int timer_fd; /* readable once the time limit has passed; or -1 */
};

static struct error *prepare_host(struct run *run)
{
    const struct trace_host *host = run->job->host;
    const struct plan *plan = &run->job->plan;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < plan->program_count; i++) {
        struct attach_points points = plan->programs[i].points;

        for (size_t j = 0; j < points.count && points.items[j].kind == PROBE_SELF; j++)
            sigaddset(&signals, attach_point_signal(&points.items[j]));
    }
    return host->prepare(host->sink.context, &signals, &run->hosting);
}

static struct error *note(struct trace_job *job, enum trace_moment moment)
{
    TRY(job->host->note(job->host->sink.context, moment));
    return trace_job_flush_warnings(job);
}

static struct error *open_session(struct run *run)
{
    struct trace_job *job = run->job;
    const struct trace_order *order = job->order;
    SCOPED_VECTOR(int) pids = {0};

    if (job->target.pid)
        VECTOR_PUSH(&pids, job->target.pid);
    VECTOR_EACH (pid, &order->dwarf_pids)
        VECTOR_PUSH(&pids, *pid);
    return trace_session_open(
        &job->plan, job->machine,
        &(struct trace_options){
            .sink = job->host->sink,
            .mode = (enum run_mode)order->mode,
            .format = (enum output_format)order->format,
            .escapes_controls = run->hosting.escapes_controls,
            .uses_colour = run->hosting.uses_colour,
            .holds_output = order->holds_output,
            .is_quiet = order->is_quiet,
            .is_verbose = order->is_verbose,
            .hides_warnings = order->hides_warnings,
            .shows_verifier_log = order->stages & STAGE_VERIFIER,
            .shows_loading = order->stages & STAGE_LOADING,
            .child_pid = job->target.child.pid,
            .stacks = {ARENA_ITEMS(&job->arena, &pids), pids.count, order->debug_folders,
                       order->is_native_only, order->debug_source},
        },
        &run->session);
}

static struct error *start_timer(struct run *run)
{
    uint64_t limit_ns = (uint64_t)run->job->order->time_limit_ms * NS_PER_MS;
    struct itimerspec once = {.it_value = ns_to_timespec(limit_ns)};

    if (!limit_ns)
        return NULL;
    run->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (run->timer_fd < 0 || timerfd_settime(run->timer_fd, 0, &once, NULL) != 0)
        return error_system(errno, "cannot set the time limit");
    return NULL;
}

static bool is_over(const struct run *run)
{
    const struct trace_sink *sink = &run->job->host->sink;

    return trace_session_is_done(run->session) || sink->count_interrupts(sink->context) ||
           trace_target_has_ended(&run->job->target) ||
           poll(&(struct pollfd){run->timer_fd, POLLIN, 0}, 1, 0) > 0;
}

static struct error *follow(struct run *run)
{
    const struct trace_host *host = run->job->host;
    struct trace_target *target = &run->job->target;

    while (!is_over(run)) {
        const int fds[] = {run->hosting.fds[0], run->hosting.fds[1], run->timer_fd,
                           target->fd,          target->pipes[0],    target->pipes[1]};

        TRY(trace_session_follow(run->session, fds, COUNT_OF(fds)));
        TRY(trace_target_relay(target, &host->sink));
        for (int number; (number = host->take_signal(host->sink.context));)
            TRY(trace_session_signal(run->session, number));
    }
    return NULL;
}

static struct error *trace(struct run *run, int *status)
{
    struct trace_job *job = run->job;

    TRY(open_session(run));
    TRY(trace_session_start(run->session));
    TRY(trace_job_flush_warnings(job));
    if (job->order->is_dry_run) {
        *status = EXIT_SUCCESS;
        return NULL;
    }
    TRY(start_timer(run));
    TRY(trace_session_announce(run->session));
    TRY(note(job, TRACE_ATTACHED));
    TRY(trace_session_catch_up(run->session));
    if (!trace_session_is_done(run->session))
        TRY(trace_target_release(&job->target));
    TRY(follow(run));

    TRY(note(job, TRACE_STOPPING));
    TRY(trace_session_stop(run->session));
    trace_target_end(&job->target);
    TRY(trace_target_relay(&job->target, &job->host->sink));
    return trace_session_finish(run->session, status);
}

struct error *trace_job_run(struct trace_job *job, int *status)
{
    struct run run = {.job = job, .timer_fd = -1};

    TRY(prepare_host(&run));
    host_raise_file_limit();
    *status = EXIT_CANNOT_RUN;

    struct error *error = trace(&run, status);

    trace_session_close(run.session);
    fd_close(&run.timer_fd);
    return error;
}
