#include "cli/record_run.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/downloads.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t COMMIT_INTERVAL_NS = NS_PER_SECOND;
/* A commit waits this long for names, so that a crash leaves few frames without. */
static const uint64_t NAMING_WAIT_NS = 50 * NS_PER_MS;
/* A flood of events is written out sooner, to bound memory. */
static const size_t UNCOMMITTED_LIMIT = 64 * KIB;
/* How long a command has to obey SIGTERM once its time is up. */
static const uint64_t TERMINATION_WAIT_NS = 5 * NS_PER_SECOND;

enum ending {
    STILL_RUNNING,
    TARGET_EXITED,
    TIME_IS_UP,
    INTERRUPTED
};

struct run {
    const struct record_plan *plan;
    struct profile profile;
    struct recording_writer *writer;
    struct capture *capture;
    struct downloads downloads;
    struct child child;
    uint32_t pid; /* of the command or process, or 0 */
    int signal_fd;
    int pid_fd;
    bool is_sampling;
    bool must_hurry; /* a signal other than Ctrl-C came */
    enum ending ending;
};

static void run_deinit(struct run *run)
{
    capture_close(run->capture);
    downloads_deinit(&run->downloads);
    recording_writer_close(run->writer);
    profile_deinit(&run->profile);
    child_deinit(&run->child);
    fd_close(&run->signal_fd);
    fd_close(&run->pid_fd);
}

/* The command was forked before this, and keeps the signals that we were given. */
static struct error *take_signals(struct run *run)
{
    static const int HANDLED[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(HANDLED); i++)
        sigaddset(&signals, HANDLED[i]);
    /* A blocked signal arrives even if it is ignored, which would undo nohup. */
    if (signal(SIGHUP, SIG_IGN) == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    run->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return run->signal_fd < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}

static void start_sampling(struct run *run)
{
    struct sampler_facts facts = capture_describe(run->capture);
    bool runs_until_stopped = !run->child.pid && !run->plan->duration_ns;

    capture_start(run->capture);
    run->is_sampling = true;
    console_notice("recording %s with the %s sampler%s", run->plan->target_label, facts.name,
                   runs_until_stopped ? "; Ctrl-C ends it" : "");
    if (!facts.sees_kernel && run->plan->capture.request.mode == MODE_CPU)
        console_notice("without root, time in the kernel is one row, with no stacks");
    else if (facts.sees_kernel && facts.why_not_bpf)
        console_notice("bpf is not available: %s", facts.why_not_bpf);
}

static struct error *begin(struct run *run)
{
    const struct record_plan *plan = run->plan;
    struct capture_options options = plan->capture;

    if (options.request.target.kind == TARGET_COMMAND) {
        TRY(child_fork(&plan->command, &run->child));
        options.request.target.pid = (uint32_t)run->child.pid;
    }
    run->pid = options.request.target.pid;
    TRY(take_signals(run));
    TRY(recording_writer_open(&plan->recording, &run->writer));
    if (options.request.target.kind == TARGET_PROCESS)
        run->pid_fd = (int)syscall(SYS_pidfd_open, run->pid, 0);

    downloads_init(&run->downloads, DOWNLOADS_SHOWN);
    options.debug_source = debuginfod_source(run->downloads.client);

    struct error *error = capture_open(&options, &plan->procfs, &run->profile, &run->capture);

    if (error)
        return error_context(error, "cannot sample %s", plan->target_label);
    if (!plan->delay_ns)
        start_sampling(run);
    return run->child.pid ? child_release(&run->child) : NULL;
}

static void handle_signals(struct run *run)
{
    for (struct signalfd_siginfo info; read(run->signal_fd, &info, sizeof(info)) == sizeof(info);) {
        if (info.ssi_signo == SIGCHLD) {
            if (run->child.pid && child_reap(&run->child, false) && !run->ending)
                run->ending = TARGET_EXITED;
            continue;
        }
        /* The terminal sends its signals to the command too, but a hang-up only to the leader. */
        if (run->child.pid &&
            (info.ssi_code != SI_KERNEL || (info.ssi_signo == SIGHUP && getsid(0) == getpid())))
            kill(run->child.pid, (int)info.ssi_signo);
        run->must_hurry |= info.ssi_signo != SIGINT;
        if (!run->ending)
            run->ending = INTERRUPTED;
    }
}

/* Waits for something to happen, until `deadline_ns` at the latest, and deals with it. */
static void serve(struct run *run, uint64_t deadline_ns)
{
    struct pollfd fds[] = {
        {run->capture ? capture_fd(run->capture) : -1, POLLIN, 0},
        {run->signal_fd, POLLIN, 0},
        {run->pid_fd, POLLIN, 0},
    };

    poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_ns));
    if (fds[0].revents)
        capture_process(run->capture);
    if (fds[1].revents)
        handle_signals(run);
    /* Kernels before 5.3 have no descriptor for a process. */
    if (!run->ending && (fds[2].revents || (run->pid && !run->child.pid && run->pid_fd < 0 &&
                                            proc_has_exited(&run->plan->procfs, run->pid))))
        run->ending = TARGET_EXITED;
}

static struct error *wait_out_delay(struct run *run)
{
    uint64_t end_ns = clock_now(CLOCK_MONOTONIC) + run->plan->delay_ns;

    while (!run->ending && clock_now(CLOCK_MONOTONIC) < end_ns)
        serve(run, end_ns);
    if (run->ending)
        return error_hint(
            error_new("%s during --delay, so nothing was recorded",
                      run->ending == INTERRUPTED ? "interrupted" : "the target exited"),
            "a shorter --delay");
    start_sampling(run);
    return NULL;
}

static struct error *sample_until_end(struct run *run)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t end_ns = run->plan->duration_ns ? now + run->plan->duration_ns : UINT64_MAX;
    uint64_t commit_ns = now + COMMIT_INTERVAL_NS;

    while (!run->ending) {
        serve(run, commit_ns < end_ns ? commit_ns : end_ns);
        now = clock_now(CLOCK_MONOTONIC);
        if (!run->ending && now >= end_ns)
            run->ending = TIME_IS_UP;
        if (run->ending || (now < commit_ns && run->profile.new_samples.count < UNCOMMITTED_LIMIT))
            continue;
        capture_settle(run->capture, now < commit_ns ? 0 : NAMING_WAIT_NS);
        TRY(recording_writer_commit(run->writer, &run->profile));
        commit_ns = now + COMMIT_INTERVAL_NS;
    }
    return NULL;
}

static void print_summary(const struct run *run, uint64_t file_size)
{
    struct capture_totals totals = capture_totals(run->capture);
    const char *path = run->plan->recording.path;
    SCOPED_BUFFER(text);

    buffer_printf(&text, "%" PRIu64 " samples in %.1f s, %" PRIu64 " lost, %" PRIu64 " truncated",
                  totals.samples, (double)run->profile.duration_ns / NS_PER_SECOND, totals.lost,
                  totals.truncated);
    if (run->plan->recording.keep_ns && run->plan->recording.keep_ns < run->profile.duration_ns)
        buffer_printf(&text, "; kept the last %g s",
                      (double)run->plan->recording.keep_ns / NS_PER_SECOND);
    console_notice("wrote %s (%" PRIu64 " KB): %s", strcmp(path, "-") ? path : "the recording",
                   (file_size + KIB - 1) / KIB, buffer_string(&text));
    VECTOR_EACH (notice, &run->profile.notices)
        console_notice("%s", profile_text(&run->profile, *notice));
    if (totals.lost && run->plan->capture.request.mode != MODE_CPU)
        console_notice("threads switched faster than that could be read, so some time is missing");
    else if (totals.lost)
        console_notice("samples came faster than they could be read; take fewer with -F or -c");
}

/* Large debug files can take a while, during which the samples should be safe. */
static struct error *await_names(struct run *run)
{
    for (;;) {
        while (!capture_settle(run->capture, COMMIT_INTERVAL_NS / 2))
            TRY(recording_writer_commit(run->writer, &run->profile));
        if (!capture_late_names(run->capture).are_awaited)
            return NULL;
        TRY(recording_writer_commit(run->writer, &run->profile));
        if (run->must_hurry)
            debuginfod_cancel(run->downloads.client);
        debuginfod_await(run->downloads.client);
    }
}

static struct error *finish(struct run *run)
{
    uint64_t file_size;

    capture_stop(run->capture);
    TRY(await_names(run));
    TRY(recording_writer_finish(run->writer, &run->profile, &file_size));
    print_summary(run, file_size);
    return NULL;
}

static struct error *record(struct run *run)
{
    if (!run->is_sampling)
        TRY(wait_out_delay(run));
    TRY(sample_until_end(run));
    return finish(run);
}

/* Returns the status to exit with. A command that outlived -d is ended, and that is no failure. */
static int see_command_out(struct run *run)
{
    bool ends_it = run->ending == TIME_IS_UP && !child_reap(&run->child, false);
    uint64_t kill_ns = ends_it ? clock_now(CLOCK_MONOTONIC) + TERMINATION_WAIT_NS : UINT64_MAX;

    capture_close(TAKE(run->capture));
    if (ends_it)
        kill(run->child.pid, SIGTERM);
    while (run->child.pid) {
        serve(run, kill_ns);
        if (run->child.pid && clock_now(CLOCK_MONOTONIC) >= kill_ns) {
            kill(run->child.pid, SIGKILL);
            child_reap(&run->child, true);
        }
    }
    return ends_it ? EXIT_DONE : run->child.status;
}

struct error *record_run(const struct record_plan *plan, int *status)
{
    CLEANUP(run_deinit) struct run run = {.plan = plan, .signal_fd = -1, .pid_fd = -1};

    profile_init(&run.profile);

    struct error *error = begin(&run);

    if (error) {
        *status = run.child.status;
        return error;
    }
    error = record(&run);
    if (error && run.child.pid)
        console_notice("recording has stopped (%s); waiting for %s to end", error->message,
                       run.child.program);
    if (plan->capture.request.target.kind == TARGET_COMMAND)
        *status = see_command_out(&run);
    if (error)
        *status = EXIT_FAILED;
    return error;
}
