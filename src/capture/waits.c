#include "capture/waits.h"

#include "base/clock.h"
#include "capture/wait_ledger.h"

/* Looks at blocked threads take no more than one part in this many of a CPU. They may borrow from
 * the coming second, or one slow look would hide the long waits that follow it. */
static const uint64_t LOOKING_SHARE = 10;
static const uint64_t LOOKING_CREDIT_NS = NS_PER_SECOND;
/* A wait that goes on is counted without a stack once it has had none for this long. */
static const uint64_t PATIENCE_NS = NS_PER_SECOND;

struct waits *waits_new(struct capture *capture, const struct procfs *procfs)
{
    struct waits *waits = xcalloc(1, sizeof(*waits));

    *waits = (struct waits){.capture = capture,
                            .procfs = *procfs,
                            .facts = capture_describe(capture),
                            .stacks.builder = &capture->builder,
                            .is_closed = true};
    if (!waits->facts.sees_kernel)
        profile_add_notice(capture->profile,
                           "without root, waits have no kernel frames, I/O and the wait for a CPU "
                           "after a wake-up count as sleep, and stacks come from looking at "
                           "blocked threads every 10 ms");
    else if (!waits->facts.times_waits)
        profile_add_notice(capture->profile,
                           "the perf sampler sees no wake-ups, so the wait for a CPU after one "
                           "counts as sleep or I/O; --sampler bpf tells them apart");
    return waits;
}

static void forget_waiters(struct waits *waits)
{
    MAP_EACH (entry, &waits->waiters)
        free(entry->pointer);
    map_deinit(&waits->waiters);
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    forget_waiters(waits);
    wait_stacks_deinit(&waits->stacks);
    thread_states_deinit(&waits->states);
    map_deinit(&waits->members);
    free(waits);
}

static struct waiter *find_waiter(const struct waits *waits, uint32_t tid)
{
    return map_get_pointer(&waits->waiters, tid);
}

/* NULL for a thread that has exited, or that has no id here. */
static struct waiter *get_waiter(struct waits *waits, struct task_id task)
{
    struct tracker *tracker = waits->capture->tracker;
    struct waiter *waiter = find_waiter(waits, task.tid);

    if (waiter || !task.tid ||
        tracker_get_thread(tracker, tracker_get(tracker, task.pid), task.tid)->has_exited)
        return waiter;
    map_insert(&waits->waiters, task.tid)->pointer = waiter = xcalloc(1, sizeof(*waiter));
    waiter->task = task;
    waiter->counted_ns = waits->begun_ns;
    return waiter;
}

static uint32_t folder_of(struct waits *waits, struct waiter *waiter)
{
    SCOPED_TASKS(threads);

    if (!waits->procfs.depth)
        return waiter->task.tid;
    if (!waiter->folder)
        proc_list_threads(&waits->procfs, waiter->task.pid, &threads);
    VECTOR_EACH (thread, &threads.list) {
        struct waiter *other = find_waiter(waits, thread->id);

        if (other)
            other->folder = thread->folder;
    }
    return waiter->folder;
}

/* If the thread is blocked, and has no stack or one that may be improved on. */
static void read_stack(struct waits *waits, struct waiter *waiter)
{
    const struct wait_record *wait = &waiter->wait;
    bool has_stack = waiter_has_stack(waiter, wait->since_ns);
    struct wait_stack stack;

    if ((wait->state != WAIT_SLEEP && wait->state != WAIT_IO) || wait->woken_ns ||
        (has_stack && !waiter->stack.is_rough))
        return;
    waiter->stack.is_rough = false;
    if (wait_stack_read(&waits->stacks, tracker_get(waits->capture->tracker, waiter->task.pid),
                        (struct proc_task){waiter->task.tid, folder_of(waits, waiter)}, &stack) &&
        !(has_stack && stack.is_cut))
        waiter_replace_stack(waiter, stack);
}

static void meet(struct waits *waits, struct task_id task)
{
    struct waiter *waiter = get_waiter(waits, task);
    uint32_t folder = waiter ? folder_of(waits, waiter) : 0;
    struct proc_stat stat;

    if (!folder || !proc_read_stat(folder, folder, &stat) || strchr("ZX", stat.state)) {
        map_remove(&waits->waiters, task.tid);
        free(waiter);
        return;
    }
    waiter->wait.since_ns = waits->begun_ns;
    waiter->wait.state = stat.state == 'R'   ? WAIT_UNKNOWN
                         : stat.state == 'D' ? WAIT_IO
                                             : WAIT_SLEEP;
    waiter->first_ticks = proc_cpu_ticks(&stat);
    if (!waits->capture->awaits_exec)
        read_stack(waits, waiter);
}

void waits_start(struct waits *waits)
{
    struct capture *capture = waits->capture;
    CLEANUP(task_ids_deinit) struct task_ids threads = {0};

    /* With --delay or after a pause, the target has moved on. */
    capture_take_records(capture);
    forget_waiters(waits);
    sampler_list_threads(capture->sampler, capture->tracker, &threads);
    waits->begun_ns = clock_now(CLOCK_MONOTONIC);
    waits->ended_ns = UINT64_MAX;
    waits->is_closed = false;
    sampler_start_waits(capture->sampler, &threads, waits->begun_ns);
    VECTOR_EACH (task, &threads.list)
        meet(waits, *task);
}

void waits_stop(struct waits *waits)
{
    clock_keep_earlier(&waits->ended_ns, clock_now(CLOCK_MONOTONIC));
}

/* A wait that began before sampling did is of the kind that /proc showed. */
static struct wait_record with_known_state(const struct waiter *waiter, struct wait_record wait)
{
    bool was_blocked = waiter->wait.state == WAIT_SLEEP || waiter->wait.state == WAIT_IO;

    if (wait.state == WAIT_UNKNOWN)
        wait.state = was_blocked ? waiter->wait.state : wait.woken_ns ? WAIT_SLEEP : WAIT_CPU;
    return wait;
}

static void take_running_time(struct waiter *waiter, uint64_t time_ns)
{
    if (waiter->wait.state != WAIT_NONE && waiter->wait.state != WAIT_UNKNOWN)
        return;
    if (waiter->wait.since_ns && time_ns > waiter->wait.since_ns)
        waiter->ran_ns += time_ns - waiter->wait.since_ns;
    waiter->wait = (struct wait_record){.state = WAIT_NONE, .since_ns = time_ns};
}

/* The perf sampler's stack comes just before its switch. */
static void switch_out(struct waiter *waiter, const struct record *record)
{
    bool has_stack = waiter->wait.state == WAIT_NONE && waiter->wait.since_ns &&
                     waiter->stack.seen_ns == waiter->wait.since_ns;
    bool is_in_io = has_stack && waiter->stack.is_in_io && record->wait.state == WAIT_SLEEP;

    take_running_time(waiter, record->time_ns);
    if (has_stack)
        waiter->stack.seen_ns = record->time_ns;
    waiter->wait = (struct wait_record){.state = is_in_io ? WAIT_IO : record->wait.state,
                                        .since_ns = record->time_ns};
}

static void end_wait(struct waits *waits, struct waiter *waiter, struct wait_record wait,
                     uint64_t time_ns)
{
    if (wait.state != WAIT_NONE)
        ledger_count_wait(waits, waiter, with_known_state(waiter, wait), time_ns);
    waiter->wait = (struct wait_record){.state = WAIT_NONE, .since_ns = wait.until_ns};
}

static void apply_to(struct waits *waits, struct waiter *waiter, const struct record_batch *batch,
                     const struct record *record)
{
    struct wait_record wait = waiter->wait;

    if (record->type == RECORD_SAMPLE) {
        waits->new_stacks++;
        waiter->stack = wait_stack_of_sample(
            &waits->stacks, tracker_get(waits->capture->tracker, record->task.pid), batch, record);
        if (!waits->facts.times_waits)
            take_running_time(waiter, record->time_ns);
    } else if (record->type == RECORD_WAIT && record->wait.state == WAIT_NONE) {
        waiter->ran_ns = record->wait.weight_ns;
    } else if (record->type == RECORD_WAIT) {
        end_wait(waits, waiter, record->wait, record->time_ns);
    } else if (record->type == RECORD_SWITCH && record->wait.state != WAIT_NONE) {
        switch_out(waiter, record);
    } else if (record->type == RECORD_SWITCH) {
        wait.until_ns = record->time_ns;
        end_wait(waits, waiter, wait, record->time_ns);
    } else {
        waiter->wait = (struct wait_record){.state = WAIT_FIRST_CPU, .since_ns = record->time_ns};
    }
}

static void see_out(struct waits *waits, uint32_t tid, uint64_t time_ns)
{
    struct waiter *waiter = find_waiter(waits, tid);

    if (!waiter)
        return;
    if (!waits->facts.times_waits)
        take_running_time(waiter, time_ns);
    ledger_settle(waits, waiter, time_ns);
    map_remove(&waits->waiters, tid);
    free(waiter);
}

/* A thread that calls exec takes the id of its process, and its own goes without an exit. */
static void see_out_old_ids(struct waits *waits, const struct record *exec)
{
    SCOPED_VECTOR(uint32_t) tids = {0};
    size_t kept = 0;

    MAP_EACH (entry, &waits->waiters) {
        const struct waiter *waiter = entry->pointer;

        if (waiter->task.pid == exec->task.pid)
            VECTOR_PUSH(&tids, waiter->task.tid);
    }
    VECTOR_EACH (tid, &tids) {
        see_out(waits, *tid, exec->time_ns);
        sampler_forget_waiter(waits->capture->sampler, *tid);
    }
    VECTOR_EACH (state, &waits->states.list)
        if (state->task.pid != exec->task.pid || state->task.tid == exec->task.tid)
            waits->states.list.items[kept++] = *state;
    waits->states.list.count = kept;
}

/* A command's life begins with its exec. */
static void note_exec(struct waits *waits, const struct record *record)
{
    struct waiter *waiter = find_waiter(waits, record->task.tid);

    if (waiter && waits->capture->awaits_exec) {
        waiter->wait = (struct wait_record){.state = WAIT_NONE, .since_ns = record->time_ns};
        waiter->counted_ns = record->time_ns;
    }
    if (waiter)
        waiter->running_stack = 0;
    else if (record->time_ns < waits->ended_ns)
        see_out_old_ids(waits, record);
}

void waits_apply(struct waits *waits, const struct record_batch *batch, const struct record *record)
{
    if (waits->is_closed || record->time_ns < waits->begun_ns)
        return;
    if (record->type == RECORD_EXEC)
        note_exec(waits, record);
    else if (record->type == RECORD_EXIT && record->time_ns < waits->ended_ns)
        see_out(waits, record->task.tid, record->time_ns);
    if (waits->capture->awaits_exec ||
        !(record->type == RECORD_WAIT || record->type == RECORD_SWITCH ||
          (record->type == RECORD_SAMPLE && record->sample.event == WAIT_EVENT) ||
          (record->type == RECORD_FORK && !waits->facts.times_waits)))
        return;

    struct waiter *waiter = get_waiter(waits, record->task);

    if (waiter)
        apply_to(waits, waiter, batch, record);
}

void waits_weigh_running(struct waits *waits, const struct record *record, struct sample *sample)
{
    struct waiter *waiter = find_waiter(waits, record->task.tid);

    if (waiter && !waits->facts.times_waits) {
        take_running_time(waiter, record->time_ns);
        sample->period = waiter->ran_ns;
        waiter->ran_ns = 0;
    }
    if (waiter)
        waiter->running_stack = sample->stack;
    /* As for a wait, its time is when it began. */
    sample->time_ns -= sample->period < sample->time_ns ? sample->period : sample->time_ns;
    sample->period = (sample->period + NS_PER_US / 2) / NS_PER_US;
}

/* Brings in what the kernel half knew a moment ago, unless a record has said more since. */
static void take_states(struct waits *waits)
{
    VECTOR_EACH (state, &waits->states.list) {
        struct waiter *waiter = state->wait.state == WAIT_UNKNOWN
                                    ? find_waiter(waits, state->task.tid)
                                    : get_waiter(waits, state->task);

        if (!waiter || state->wait.since_ns < waiter->wait.since_ns)
            continue;
        if (state->wait.state != WAIT_UNKNOWN)
            waiter->wait = state->wait;
        else
            waiter->wait.woken_ns = state->wait.woken_ns;
        if (waits->ended_ns != UINT64_MAX)
            waiter->ran_ns = state->ran_ns;
    }
    waits->states.list.count = 0;
}

void waits_look(struct waits *waits)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    sampler_ration_stacks(waits->capture->sampler, waits->new_stacks);
    waits->new_stacks = 0;
    if (waits->is_closed || waits->capture->awaits_exec ||
        now + LOOKING_CREDIT_NS < waits->looks_paid_ns || waits->prepared_ns ||
        !sampler_misses_stacks(waits->capture->sampler))
        return;

    uint64_t cpu_ns = clock_now(CLOCK_THREAD_CPUTIME_ID);

    sampler_read_waits(waits->capture->sampler, &waits->states);
    take_states(waits);
    MAP_EACH (entry, &waits->waiters)
        read_stack(waits, entry->pointer);
    if (waits->looks_paid_ns < now)
        waits->looks_paid_ns = now;
    waits->looks_paid_ns += (clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * LOOKING_SHARE;
}

static void list_members(struct waits *waits)
{
    SCOPED_TASKS(processes);

    map_deinit(&waits->members);
    waits->knows_members = sampler_list_members(waits->capture->sampler, &processes);
    VECTOR_EACH (process, &processes.list)
        map_insert(&waits->members, process->id);
}

void waits_prepare_count(struct waits *waits)
{
    if (waits->is_closed)
        return;
    waits->prepared_ns = clock_now(CLOCK_MONOTONIC);
    clock_keep_earlier(&waits->prepared_ns, waits->ended_ns);
    list_members(waits);
    sampler_read_waits(waits->capture->sampler, &waits->states);
}

/* No record tells of a process that is moved out of the cgroup. Its threads are kept until the next
 * count, so that a record that is still on its way counts nothing twice. */
static void see_out_leavers(struct waits *waits, bool is_last)
{
    SCOPED_VECTOR(uint32_t) tids = {0};

    MAP_EACH (entry, &waits->waiters) {
        struct waiter *waiter = entry->pointer;

        if (map_find(&waits->members, waiter->task.pid) ||
            waiter->wait.since_ns >= waits->prepared_ns ||
            (is_last && proc_has_exited(&waits->procfs, waiter->task.pid)))
            continue;
        if (!waiter->wait.since_ns)
            VECTOR_PUSH(&tids, waiter->task.tid);
        waiter->wait = (struct wait_record){.state = WAIT_NONE};
        sampler_forget_waiter(waits->capture->sampler, waiter->task.tid);
    }
    VECTOR_EACH (tid, &tids)
        see_out(waits, *tid, waits->prepared_ns - 1);
}

/* A thread that has been runnable all along, and never switched, has either run or starved. */
static bool has_starved(struct waits *waits, struct waiter *waiter)
{
    uint32_t folder = folder_of(waits, waiter);
    struct proc_stat stat;

    return waits->prepared_ns - waits->begun_ns >= PATIENCE_NS / 2 &&
           proc_read_stat(folder, folder, &stat) && stat.state == 'R' &&
           proc_cpu_ticks(&stat) == waiter->first_ticks;
}

static void count_so_far(struct waits *waits, struct waiter *waiter, bool is_last)
{
    if (waiter->wait.state == WAIT_UNKNOWN && has_starved(waits, waiter))
        waiter->wait.state = WAIT_CPU;

    struct wait_record wait = waiter->wait;
    uint64_t age_ns = waits->prepared_ns > wait.since_ns ? waits->prepared_ns - wait.since_ns : 0;

    /* A short wait may yet be sampled, and counted with others. */
    if (wait.state == WAIT_NONE || wait.state == WAIT_UNKNOWN ||
        (!is_last && age_ns < LONG_WAIT_NS))
        return;
    read_stack(waits, waiter);
    wait.until_ns = waits->prepared_ns;
    if (is_last || age_ns >= PATIENCE_NS || waiter_has_stack(waiter, wait.since_ns))
        ledger_count_wait(waits, waiter, wait, UINT64_MAX);
}

static void add_notices(struct waits *waits)
{
    struct profile *profile = waits->capture->profile;

    if (sampler_has_thinned_waits(waits->capture->sampler))
        profile_add_notice(profile, "threads switched so often that waits under 67 ms were at "
                                    "times sampled and scaled up; every longer one is counted");
    if (waits->stacks.was_refused)
        profile_add_notice(profile,
                           "the stacks of some blocked threads could not be read, as that takes "
                           "the right to ptrace them; run it with sudo");
}

void waits_count(struct waits *waits)
{
    bool is_last = waits->ended_ns != UINT64_MAX;

    if (waits->is_closed || !waits->prepared_ns)
        return;
    /* What is left in the rings may end some of them. */
    if (!waits->capture->awaits_exec && (is_last || !waits->capture->is_behind)) {
        take_states(waits);
        if (waits->knows_members)
            see_out_leavers(waits, is_last);
        MAP_EACH (entry, &waits->waiters) {
            count_so_far(waits, entry->pointer, is_last);
            if (is_last) {
                take_running_time(entry->pointer, waits->ended_ns);
                ledger_settle(waits, entry->pointer, waits->ended_ns - 1);
            }
        }
    }
    waits->prepared_ns = 0;
    waits->is_closed = is_last;
    add_notices(waits);
}

void waits_forget_stacks(struct waits *waits)
{
    MAP_EACH (entry, &waits->waiters) {
        struct waiter *waiter = entry->pointer;

        waiter->stack = waiter->earlier_stack = (struct wait_stack){0};
        waiter->running_stack = 0;
    }
}
