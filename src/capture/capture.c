#include "capture/capture.h"

#include "base/clock.h"
#include "capture/stack_builder.h"
#include "sample/history.h"

#include <inttypes.h>
#include <sys/utsname.h>

static const size_t RECORDS_PER_CLOCK_READING = 32;

/* The samples of one clock, to tell how much time went unsampled. */
struct clock_account {
    bool is_kept;
    uint32_t event;
    uint64_t period_ns;
    uint64_t samples;
    uint32_t thread; /* the target's main one, as we cannot tell whose time it was */
};

struct capture {
    struct sample_request request;
    struct profile *profile;
    struct sampler *sampler;
    struct tracker *tracker;
    struct namer *namer;
    struct stack_builder builder;
    struct batch batch;
    size_t applied;                       /* how many of its records */
    uint32_t events[SAMPLED_EVENT_LIMIT]; /* the profile's ids */
    VECTOR(uint32_t) stale_pids;          /* whose mappings the sampler needs to be told again */
    struct clock_account clock;
    struct capture_totals totals;
    uint64_t started_ns; /* 0 until then */
    uint64_t stopped_ns;
    bool awaits_exec;
};

static void on_image_end(void *context, struct process *process)
{
    struct capture *capture = context;

    jit_frames_forget(&capture->builder.jit, process->pid);
    sampler_withdraw(capture->sampler, process);
}

static void add_events(struct capture *capture)
{
    const struct sample_request *request = &capture->request;
    uint64_t frequency = sample_request_frequency(request);

    for (uint32_t i = 0; i < request->event_count; i++) {
        const struct event_kind *kind = &request->events[i];
        bool is_clock = event_kind_is_clock(kind);

        capture->events[i] =
            profile_event(capture->profile, kind->name, is_clock ? "nanoseconds" : "events");
        if (is_clock && !kind->user_only && !kind->kernel_only && !capture->clock.is_kept &&
            capture_describe(capture).follows_tasks)
            capture->clock = (struct clock_account){
                .is_kept = true,
                .event = i,
                .period_ns = request->period ? request->period : NS_PER_SECOND / frequency,
            };
    }
}

/* Opens the files of processes that already run now, as they may be gone by their first sample. */
static void meet_targets(struct capture *capture, const struct procfs *procfs)
{
    const struct target *target = &capture->request.target;
    SCOPED_TASKS(processes);

    if (target_is_family(target))
        tracker_get(capture->tracker, target->pid);
    else if (target->kind == TARGET_SYSTEM)
        proc_list_processes(procfs, &processes);
    VECTOR_EACH (process, &processes.list)
        tracker_get(capture->tracker, process->id);
}

static void describe_run(struct capture *capture, const char *description)
{
    const struct sample_request *request = &capture->request;
    struct profile *profile = capture->profile;
    SCOPED_FREE char *rate = xasprintf(
        "%" PRIu64, request->period ? request->period : sample_request_frequency(request));
    struct utsname host;

    profile_set_property(profile, "sampler", capture_describe(capture).name);
    profile_set_property(profile, "target", description);
    profile_set_property(profile, request->period ? "period" : "frequency", rate);
    profile_set_property(profile, "version", HOTLINE_VERSION);
    if (uname(&host) == 0) {
        profile_set_property(profile, "host", host.nodename);
        profile_set_property(profile, "kernel", host.release);
    }
}

static struct error *open_parts(struct capture *capture, const struct capture_options *options,
                                const struct procfs *procfs)
{
    struct profile *profile = capture->profile;

    host_raise_file_limit();
    TRY(sampler_open(&capture->request, procfs, &capture->sampler));
    TRY(namer_start(profile, options->debug_dirs, options->debug_dir_count,
                    options->names_before_lines, &capture->namer));

    struct sampler_facts facts = capture_describe(capture);
    long kernel_depth = host_setting("perf_event_max_stack", KERNEL_DEPTH_LIMIT);

    capture->tracker = tracker_new(procfs, facts.reports_only_target,
                                   (struct tracker_listener){on_image_end, capture});
    capture->builder = (struct stack_builder){
        .profile = profile,
        .namer = capture->namer,
        .jit = {.profile = profile, .tracker = capture->tracker},
        .reads_live_stacks = facts.copies_one_stack,
        .kernel_depth_limit = kernel_depth > 0 && kernel_depth < KERNEL_DEPTH_LIMIT
                                  ? (size_t)kernel_depth
                                  : KERNEL_DEPTH_LIMIT,
    };
    unwind_cache_init(&capture->builder.unwind, facts.tables, facts.row_capacity);
    add_events(capture);
    meet_targets(capture, procfs);
    describe_run(capture, options->description);
    if (facts.lacks_counters)
        profile_add_notice(profile,
                           "there are no counters, as `ulimit -Hn` is too low for so many threads");
    if (facts.may_miss_threads)
        profile_add_notice(profile, "threads were being created while hotline attached, and some "
                                    "may not have been sampled; --sampler bpf misses none");
    return NULL;
}

struct error *capture_open(const struct capture_options *options, const struct procfs *procfs,
                           struct profile *profile, struct capture **opened)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));

    capture->request = options->request;
    capture->profile = profile;
    capture->awaits_exec = options->request.target.kind == TARGET_COMMAND;

    struct error *error = open_parts(capture, options, procfs);

    if (error)
        capture_close(TAKE(capture));
    *opened = capture;
    return error;
}

void capture_close(struct capture *capture)
{
    if (!capture)
        return;
    namer_free(capture->namer);
    tracker_free(capture->tracker);
    stack_builder_deinit(&capture->builder);
    sampler_close(capture->sampler);
    batch_deinit(&capture->batch);
    VECTOR_FREE(&capture->stale_pids);
    free(capture);
}

struct sampler_facts capture_describe(const struct capture *capture)
{
    return sampler_describe(capture->sampler);
}

void capture_start(struct capture *capture)
{
    capture->started_ns = clock_now(CLOCK_MONOTONIC);
    capture->profile->started_unix_ns = clock_now(CLOCK_REALTIME);
    sampler_start(capture->sampler);
}

int capture_fd(const struct capture *capture)
{
    return sampler_fd(capture->sampler);
}

static uint32_t thread_of(struct capture *capture, struct process *process, uint32_t tid,
                          const char *name)
{
    struct process_thread *thread = tracker_get_thread(capture->tracker, process, tid);

    if (name[0])
        process_thread_rename(thread, name);
    if (!thread->profile_thread)
        thread->profile_thread = profile_thread(capture->profile, process->pid, tid, thread->name);
    return thread->profile_thread;
}

static void note_if_stale(struct capture *capture, struct process *process)
{
    if (process && process->space.wanted_changed &&
        (!capture->stale_pids.count || VECTOR_LAST(&capture->stale_pids) != process->pid))
        VECTOR_PUSH(&capture->stale_pids, process->pid);
}

static void add_sample(struct capture *capture, const struct record *record)
{
    const struct sample_record *taken = &record->sample;
    struct process *process = tracker_get(capture->tracker, record->task.pid);
    bool is_cut;
    struct sample sample = {
        .time_ns =
            record->time_ns > capture->started_ns ? record->time_ns - capture->started_ns : 0,
        .period = taken->period,
        .thread = thread_of(capture, process, record->task.tid, record->name),
        .event = capture->events[taken->event % SAMPLED_EVENT_LIMIT],
    };

    sample.stack =
        stack_builder_build(&capture->builder, process, &capture->batch, record, &is_cut);
    VECTOR_PUSH(&capture->profile->new_samples, sample);
    capture->totals.samples++;
    capture->totals.truncated += is_cut;
    if (capture->clock.is_kept && taken->event == capture->clock.event)
        capture->clock.samples++;
    if (taken->has_user_part && process->exec_id != taken->exec_id) {
        process->exec_id = taken->exec_id;
        process->space.wanted_changed = true;
    }
    note_if_stale(capture, process);
}

/* The kernel takes a task's events away when it runs a setuid or unreadable program, and reports
 * that as an exit. */
static void note_if_detached(struct capture *capture, const struct process *process)
{
    if (process && process->is_starting && process->space.mappings.count == 0 &&
        capture_describe(capture).follows_tasks)
        profile_add_notice(capture->profile,
                           "a setuid or unreadable program ran, and the perf sampler cannot follow "
                           "one; record as root with --sampler bpf");
}

static void apply(struct capture *capture, const struct record *record)
{
    struct tracker *tracker = capture->tracker;

    tracker_advance(tracker, record->time_ns);
    history_apply(tracker, &capture->batch, record);
    switch (record->type) {
    case RECORD_SAMPLE:
        /* Until its exec, the command is a copy of ourselves. */
        if (!capture->awaits_exec)
            add_sample(capture, record);
        break;
    case RECORD_MAP:
        note_if_stale(capture, tracker_find(tracker, record->task.pid));
        break;
    case RECORD_FORK:
    case RECORD_RENAME:
        break;
    case RECORD_EXEC:
        capture->awaits_exec &= record->task.pid != capture->request.target.pid;
        break;
    case RECORD_EXIT:
        note_if_detached(capture, tracker_find(tracker, record->task.pid));
        break;
    case RECORD_HISTORY_LOST:
        capture->awaits_exec = false;
        profile_add_notice(capture->profile,
                           "records of new processes and libraries came too fast and some were "
                           "lost, so some stacks may be cut or misnamed");
        break;
    }
}

static void finish_batch(struct capture *capture)
{
    VECTOR_EACH (pid, &capture->stale_pids) {
        struct process *process = tracker_find(capture->tracker, *pid);

        if (process && process->space.wanted_changed && process->live_threads) {
            process->space.wanted_changed = false;
            sampler_publish(capture->sampler, process);
        }
    }
    capture->stale_pids.count = 0;
    /* A file's symbols are read at once, before anyone can overwrite it. */
    if (capture->builder.has_new_object)
        namer_submit(capture->namer);
    capture->builder.has_new_object = false;
}

static bool has_backlog(const struct capture *capture)
{
    return capture->applied < capture->batch.records.count;
}

bool capture_advance(struct capture *capture, bool up_to_now, uint64_t deadline_ns)
{
    if (!has_backlog(capture)) {
        sampler_take(capture->sampler, up_to_now, &capture->batch);
        capture->builder.jit.round++;
        capture->applied = 0;
    }
    while (has_backlog(capture)) {
        apply(capture, &capture->batch.records.items[capture->applied++]);
        if (capture->applied % RECORDS_PER_CLOCK_READING == 0 && has_backlog(capture) &&
            clock_now(CLOCK_MONOTONIC) >= deadline_ns)
            return false;
    }
    finish_batch(capture);
    return true;
}

void capture_process(struct capture *capture)
{
    capture_advance(capture, false, UINT64_MAX);
}

/* Without privileges, a timer that fires in the kernel gives no sample, but the task clock runs. */
static void add_unsampled_time(struct capture *capture, const struct sampler_totals *totals)
{
    struct clock_account *clock = &capture->clock;
    struct process *process = tracker_find(capture->tracker, capture->request.target.pid);
    uint64_t ticks = totals->counters[COUNTER_TASK_CLOCK].value / clock->period_ns;

    if (process && map_find(&process->threads, process->pid))
        clock->thread = thread_of(capture, process, process->pid, "");
    for (; clock->thread && clock->samples + totals->lost[clock->event] < ticks; clock->samples++) {
        VECTOR_PUSH(&capture->profile->new_samples,
                    (struct sample){
                        .time_ns = capture->profile->duration_ns,
                        .period = clock->period_ns,
                        .stack = stack_builder_unsampled(&capture->builder),
                        .thread = clock->thread,
                        .event = capture->events[clock->event],
                    });
        capture->totals.samples++;
    }
}

/* A task's own timer first fires a whole period after the task starts. */
static void note_shortfall(struct capture *capture, const struct sampler_totals *totals)
{
    const uint64_t least_missing = 10;
    const struct clock_account *clock = &capture->clock;
    uint64_t ticks = totals->counters[COUNTER_TASK_CLOCK].value / clock->period_ns;
    uint64_t taken = clock->samples + totals->lost[clock->event];

    if (taken + least_missing > ticks || taken > ticks / 20 * 19)
        return;

    SCOPED_FREE char *notice = xasprintf(
        "%" PRIu64 "%% of the CPU time has no samples, as the perf sampler misses the start "
        "of each thread and process; --sampler bpf does not",
        (ticks - taken) * 100 / ticks);

    profile_add_notice(capture->profile, notice);
}

static void store_totals(struct capture *capture, const struct sampler_totals *totals)
{
    struct profile *profile = capture->profile;

    capture->totals.lost = 0;
    for (size_t i = 0; i < capture->request.event_count; i++) {
        profile->events.items[capture->events[i]].lost = totals->lost[i];
        capture->totals.lost += totals->lost[i];
    }
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        if (totals->counters[i].name)
            profile_set_counter(profile, totals->counters[i].name, totals->counters[i].value);
    if (totals->throttles)
        profile_add_notice(profile, "the kernel paused sampling at times because the rate was too "
                                    "high for it, so samples are missing; lower it with -F or -c");
}

bool capture_settle(struct capture *capture, uint64_t wait_ns)
{
    uint64_t end_ns = capture->stopped_ns ? capture->stopped_ns : clock_now(CLOCK_MONOTONIC);
    struct sampler_totals totals;

    /* The clock is read first, so that no sample still in a ring passes for unsampled time. */
    sampler_read_totals(capture->sampler, &totals);
    if (has_backlog(capture))
        capture_process(capture);
    capture_advance(capture, true, UINT64_MAX);
    capture->profile->duration_ns = capture->started_ns ? end_ns - capture->started_ns : 0;
    store_totals(capture, &totals);
    if (capture->clock.is_kept && !capture_describe(capture).sees_kernel)
        add_unsampled_time(capture, &totals);
    else if (capture->clock.is_kept && capture->stopped_ns)
        note_shortfall(capture, &totals);
    jit_frames_retry(&capture->builder.jit);
    namer_submit(capture->namer);
    return namer_collect(capture->namer, wait_ns);
}

bool capture_collect_names(struct capture *capture)
{
    return namer_collect(capture->namer, 0);
}

void capture_stop(struct capture *capture)
{
    sampler_stop(capture->sampler);
    capture->stopped_ns = clock_now(CLOCK_MONOTONIC);
}

struct capture_totals capture_totals(const struct capture *capture)
{
    return capture->totals;
}
