#include "capture/capture.h"

#include "base/clock.h"
#include "capture/state.h"
#include "sample/history.h"

#include <inttypes.h>
#include <sys/utsname.h>

static const size_t RECORDS_PER_CLOCK_READING = 32;
/* Enough to empty full rings, and yet an end when they fill as fast as they are read. */
static const size_t CATCH_UP_BATCHES = 32;

static void on_image_end(void *context, struct process *process)
{
    struct capture *capture = context;

    jit_frames_forget(&capture->builder.jit, process->pid);
    runtimes_forget(capture->runtimes, process);
    sampler_withdraw(capture->sampler, process);
}

static void on_runtime_notice(void *context, const char *text)
{
    profile_add_notice(((struct capture *)context)->profile, text);
}

static void add_events(struct capture *capture)
{
    const struct sample_request *request = &capture->request;
    uint64_t frequency = sample_request_frequency(request);

    if (request->mode != MODE_CPU) {
        capture->events[0] =
            profile_event(capture->profile, mode_names[request->mode], "microseconds");
        return;
    }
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
        runtimes_meet_process(capture->runtimes, tracker_get(capture->tracker, target->pid));
    else if (target->kind == TARGET_SYSTEM)
        proc_list_processes(procfs, &processes);
    VECTOR_EACH (process, &processes.list)
        runtimes_meet_process(capture->runtimes, tracker_get(capture->tracker, process->id));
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
    if (request->mode != MODE_OFF_CPU)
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
    TRY(namer_start(profile, options->debug_dirs, options->debug_dir_count, options->naming,
                    &capture->namer));
    if (capture->request.is_lasting)
        namer_be_generous(capture->namer);
    namer_use_source(capture->namer, options->debug_source);

    struct sampler_facts facts = capture_describe(capture);
    long kernel_depth = host_setting("perf_event_max_stack", KERNEL_DEPTH_LIMIT);

    capture->tracker = tracker_new(procfs, facts.reports_only_target,
                                   (struct tracker_listener){on_image_end, capture});
    if (capture->request.is_lasting)
        tracker_defer_views(capture->tracker);
    capture->runtimes =
        runtimes_new((struct runtime_host){capture->tracker, on_runtime_notice, capture});
    capture->builder = (struct stack_builder){
        .profile = profile,
        .namer = capture->namer,
        .jit = {.profile = profile,
                .tracker = capture->tracker,
                .access = options->spares_jvms ? CODE_IS_ONLY_READ : CODE_MAY_BE_ASKED_FOR},
        .reads_live_stacks = facts.copies_one_stack,
        .kernel_depth_limit = kernel_depth > 0 && kernel_depth < KERNEL_DEPTH_LIMIT
                                  ? (size_t)kernel_depth
                                  : KERNEL_DEPTH_LIMIT,
    };
    if (!capture->request.is_native_only) {
        capture->builder.python = runtimes_state(capture->runtimes, &runtime_python);
        python_enable(capture->builder.python, facts.python);
    }
    unwind_cache_init(&capture->builder.unwind, facts.tables, facts.row_capacity);
    add_events(capture);
    if (capture->request.mode != MODE_CPU)
        capture->waits = waits_new(capture, procfs);
    meet_targets(capture, procfs);
    describe_run(capture, options->description);
    if (facts.lacks_counters)
        profile_add_notice(profile,
                           "there are no counters, as `ulimit -Hn` is too low for so many threads");
    if (facts.lacks_user_stacks)
        profile_add_notice(profile,
                           "this kernel cannot copy stacks, so they are whole only in code "
                           "that was built with frame pointers");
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
    capture->observer = options->observer;
    capture->profile = profile;
    capture->sample_limit = SIZE_MAX;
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
    waits_free(capture->waits);
    namer_free(capture->namer);
    tracker_free(capture->tracker);
    runtimes_free(capture->runtimes);
    stack_builder_deinit(&capture->builder);
    sampler_close(capture->sampler);
    record_batch_deinit(&capture->batch);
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
    capture_set_paused(capture, false);
}

int capture_fd(const struct capture *capture)
{
    return sampler_fd(capture->sampler);
}

uint32_t capture_thread_of(struct capture *capture, struct process *process, uint32_t tid,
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

bool capture_has_room(struct capture *capture, uint32_t event)
{
    if (capture->profile->new_samples.count < capture->sample_limit)
        return true;
    capture->dropped[event % SAMPLED_EVENT_LIMIT]++;
    capture->totals.dropped++;
    return false;
}

static void note_sampled(struct capture *capture, const struct record *record)
{
    struct process *process = tracker_get(capture->tracker, record->task.pid);

    if (record->sample.has_user_part && process->exec_id != record->sample.exec_id) {
        process->exec_id = record->sample.exec_id;
        process->space.wanted_changed = true;
    }
    note_if_stale(capture, process);
}

static void add_sample(struct capture *capture, const struct record *record)
{
    const struct sample_record *taken = &record->sample;

    if (capture->clock.is_kept && taken->event == capture->clock.event)
        capture->clock.sampled_ns += taken->period;
    if (!capture_has_room(capture, taken->event))
        return;

    struct process *process = tracker_get(capture->tracker, record->task.pid);
    bool is_cut;
    struct sample sample = {
        .time_ns =
            record->time_ns > capture->started_ns ? record->time_ns - capture->started_ns : 0,
        .period = taken->period,
        .thread = capture_thread_of(capture, process, record->task.tid, record->name),
        .event = capture->events[taken->event % SAMPLED_EVENT_LIMIT],
    };

    sample.stack =
        stack_builder_build(&capture->builder, process, &capture->batch, record, &is_cut);
    if (capture->waits)
        waits_weigh_running(capture->waits, record, &sample);
    VECTOR_PUSH(&capture->profile->new_samples, sample);
    capture->totals.samples++;
    capture->totals.truncated += is_cut;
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
    if (capture->waits)
        waits_apply(capture->waits, &capture->batch, record);
    switch (record->type) {
    case RECORD_WAIT:
    case RECORD_SWITCH:
    case RECORD_CGROUP:
        break;
    case RECORD_SAMPLE:
        /* Until its exec, the command is a copy of ourselves. */
        if (capture->awaits_exec)
            break;
        if (!capture->waits || record->sample.event != WAIT_EVENT)
            add_sample(capture, record);
        note_sampled(capture, record);
        break;
    case RECORD_MAP:
        runtimes_meet_mapping(capture->runtimes, tracker_find(tracker, record->task.pid),
                              record->map.range.start);
        note_if_stale(capture, tracker_find(tracker, record->task.pid));
        break;
    case RECORD_FORK:
        capture->forks++;
        if (record->task.pid != record->parent.pid)
            runtimes_meet_process(capture->runtimes, tracker_find(tracker, record->task.pid));
        break;
    case RECORD_RENAME: /* which is all that a kernel before 3.16 says of an exec */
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
    if (capture->observer.see)
        capture->observer.see(capture->observer.context, &capture->batch, record);
}

static void finish_batch(struct capture *capture)
{
    VECTOR_EACH (pid, &capture->stale_pids) {
        struct process *process = tracker_find(capture->tracker, *pid);

        if (process && process->space.wanted_changed && process->live_threads) {
            process->space.wanted_changed = false;
            runtimes_meet_process(capture->runtimes, process);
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
        capture->is_behind = !sampler_take(capture->sampler, up_to_now, &capture->batch);
        capture->builder.jit.round++;
        capture->applied = 0;
    }
    while (has_backlog(capture)) {
        apply(capture, &capture->batch.records.items[capture->applied++]);
        if (capture->applied % RECORDS_PER_CLOCK_READING == 0 && has_backlog(capture) &&
            clock_now(CLOCK_MONOTONIC) >= deadline_ns)
            return false;
    }
    if (capture->waits)
        waits_look(capture->waits);
    finish_batch(capture);
    return true;
}

void capture_process(struct capture *capture)
{
    capture_advance(capture, false, UINT64_MAX);
}

void capture_take_records(struct capture *capture)
{
    uint64_t end_ns = capture->stopped_ns ? capture->stopped_ns : clock_now(CLOCK_MONOTONIC);

    if (has_backlog(capture))
        capture_process(capture);
    if (capture->waits)
        waits_prepare_count(capture->waits);
    capture_advance(capture, true, UINT64_MAX);
    for (size_t i = 0; capture->is_behind && i < CATCH_UP_BATCHES; i++)
        capture_advance(capture, true, UINT64_MAX);
    if (capture->waits)
        waits_count(capture->waits);
    capture->profile->duration_ns = capture->started_ns ? end_ns - capture->started_ns : 0;
}

bool capture_catch_up(struct capture *capture, uint64_t wait_ns)
{
    capture_take_records(capture);
    namer_submit(capture->namer);
    return namer_collect(capture->namer, wait_ns);
}

bool capture_settle(struct capture *capture, uint64_t wait_ns)
{
    capture_update_totals(capture);
    runtimes_tick(capture->runtimes, capture->stopped_ns != 0);
    if (capture->stopped_ns)
        jit_frames_finish(&capture->builder.jit);
    jit_frames_retry(&capture->builder.jit);
    namer_submit(capture->namer);
    /* Names can come later, but a blocked thread must be looked at before it wakes. */
    if (capture->waits && !capture->stopped_ns && sampler_misses_stacks(capture->sampler))
        wait_ns = 0;
    return namer_collect(capture->namer, wait_ns);
}

struct late_names capture_late_names(const struct capture *capture)
{
    return namer_late_names(capture->namer);
}

bool capture_collect_names(struct capture *capture)
{
    return namer_collect(capture->namer, 0);
}

void capture_stop(struct capture *capture)
{
    capture_set_paused(capture, true);
    capture->stopped_ns = clock_now(CLOCK_MONOTONIC);
}

struct capture_totals capture_totals(const struct capture *capture)
{
    return capture->totals;
}
