#include "sample/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "sample/drain.h"
#include "sample/target_threads.h"
#include "sys/cgroup.h"
#include "sys/perf_features.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    ATTACH_TRIES = 8,
    STACK_RATION = 400
};

static const uint64_t RATION_NS = 100 * NS_PER_MS;

struct sampler {
    struct session session;
    const struct backend *backend;
    struct drain *drain;
    char *why_not_bpf;
    bool may_miss_threads;
    bool lacks_counters;
    bool is_sampling;
    /* The perf sampler's ration of stacks for waits. */
    uint64_t ration_ns; /* when the present one began */
    size_t ration_used;
    uint64_t withheld_ns;  /* when one last ran out; 0 for never */
    size_t waiting_events; /* the session's last, which are for a new rate */
};

const char *const sampler_names[] = {
    [SAMPLER_AUTO] = "auto", [SAMPLER_BPF] = "bpf", [SAMPLER_PERF] = "perf", NULL};

const char *const mode_names[] = {
    [MODE_CPU] = "cpu", [MODE_OFF_CPU] = "off-cpu", [MODE_WALL] = "wall", NULL};

bool sampler_may_see_kernel(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    SCOPED_FD fd = perf_event_open(&attributes, (struct perf_scope){.cpu = -1});

    return fd >= 0;
}

static struct error *check_events(const struct session *session)
{
    const struct sample_request *request = &session->request;

    if (request->event_count > SAMPLED_EVENT_LIMIT)
        return error_usage("at most %d events can be sampled at once", SAMPLED_EVENT_LIMIT);
    for (size_t i = 0; i < request->event_count; i++)
        if (!session->sees_kernel && event_kind_needs_kernel(&request->events[i]))
            return error_hint(error_new("%s happens in the kernel, which only root may sample",
                                        request->events[i].name),
                              "run it with sudo");
    return NULL;
}

static struct error *follow_threads(struct sampler *sampler, const struct proc_tasks *threads)
{
    struct session *session = &sampler->session;
    bool follows_any = false;

    /* Files that are needed for stacks and names come first. */
    sampler->lacks_counters =
        session->request.mode == MODE_CPU &&
        threads->list.count * COUNTER_COUNT > (size_t)sysconf(_SC_OPEN_MAX) / 2;
    VECTOR_EACH (thread, &threads->list) {
        if (!sampler->backend->follow || sampler->backend->follow(session, (int)thread->id))
            follows_any = true;
        else if (errno != ESRCH)
            return session_explain(session, errno);
        if (!sampler->lacks_counters)
            counters_open(session, (int)thread->id);
    }
    return follows_any ? NULL : session_explain(session, ESRCH);
}

static bool has_new_thread(const struct proc_tasks *before, const struct proc_tasks *after)
{
    SCOPED_MAP(known);

    VECTOR_EACH (thread, &before->list)
        map_insert(&known, thread->id);
    VECTOR_EACH (thread, &after->list)
        if (!map_find(&known, thread->id))
            return true;
    return false;
}

/* A thread born while we attach may have inherited all, some or none of its creator's events, and
 * there is no telling which. So we start again until none was. */
static struct error *follow_family(struct sampler *sampler)
{
    struct session *session = &sampler->session;
    size_t event_count = session->events.count;
    SCOPED_TASKS(before);
    SCOPED_TASKS(after);

    for (int tries = 0; tries < ATTACH_TRIES; tries++) {
        session_close_events(session, event_count);
        proc_list_threads(&session->procfs, session->request.target.pid, &before);
        TRY(follow_threads(sampler, &before));
        proc_list_threads(&session->procfs, session->request.target.pid, &after);
        if (!has_new_thread(&before, &after))
            return NULL;
    }
    sampler->may_miss_threads = sampler->backend->follow != NULL;
    return NULL;
}

static void close_backend(struct sampler *sampler)
{
    drain_free(TAKE(sampler->drain));
    if (sampler->backend)
        TAKE(sampler->backend)->close(&sampler->session);
    session_close_events(&sampler->session, 0);
    session_close_rings(&sampler->session);
}

static struct error *open_backend(struct sampler *sampler, const struct backend *backend)
{
    struct session *session = &sampler->session;

    close_backend(sampler);
    sampler->backend = backend;
    TRY(backend->open(session));
    if (target_is_family(&session->request.target))
        TRY(follow_family(sampler));
    else
        counters_open(session, -1);
    return drain_start(session, backend, &sampler->drain);
}

static struct error *open_best_backend(struct sampler *sampler)
{
    enum sampler_choice choice = sampler->session.request.sampler;

    if (choice != SAMPLER_PERF) {
        struct error *error = open_backend(sampler, &backend_bpf);

        if (!error || choice == SAMPLER_BPF)
            return error;
        sampler->why_not_bpf = TAKE(error->message);
        error_free(error);
    }
    return open_backend(sampler, &backend_perf);
}

struct error *sampler_open(const struct sample_request *request, const struct procfs *procfs,
                           struct sampler **opened)
{
    struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    struct session *session = &sampler->session;

    session->request = *request;
    if (request->mode == MODE_OFF_CPU)
        session->request.event_count = 0;
    session->procfs = *procfs;
    session->cgroup_fd = -1;
    session->sees_kernel = sampler_may_see_kernel();
    session->records_switches = !session->sees_kernel && perf_has_feature(FEATURE_SWITCH_RECORDS);
    session->clock_offset_ns = host_clock_offset_ns();
    session->clock_drifts =
        !perf_has_feature(FEATURE_OWN_CLOCK) && perf_measure_clock(&session->clock_offset_ns);
    host_list_cpus(&session->cpus);

    struct error *error = check_events(session);

    if (!error && request->target.kind == TARGET_CGROUP)
        error = cgroup_open(request->target.cgroup, &session->cgroup_fd);
    if (!error)
        error = open_best_backend(sampler);
    if (error)
        sampler_close(TAKE(sampler));
    *opened = sampler;
    return error;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    close_backend(sampler);
    fd_close(&sampler->session.cgroup_fd);
    VECTOR_FREE(&sampler->session.events);
    VECTOR_FREE(&sampler->session.cpus.online);
    free(sampler->why_not_bpf);
    free(sampler);
}

struct sampler_facts sampler_describe(const struct sampler *sampler)
{
    const struct session *session = &sampler->session;
    bool is_perf = sampler->backend == &backend_perf;

    return (struct sampler_facts){
        .name = sampler->backend->name,
        .why_not_bpf = sampler->why_not_bpf,
        .sees_kernel = session->sees_kernel,
        .reports_only_target = is_perf || !target_is_family(&session->request.target),
        .may_miss_threads = sampler->may_miss_threads,
        .lacks_counters = sampler->lacks_counters,
        .follows_tasks = is_perf && target_is_family(&session->request.target),
        .lacks_user_stacks = session->lacks_user_stacks,
        .copies_one_stack = is_perf,
        .times_waits = sampler->backend->read_waits != NULL,
        .python = is_perf ? (struct python_connector){0} : session->python,
        .tables = session->tables,
        .row_capacity = session->row_capacity,
    };
}

static void set_sampling(struct sampler *sampler, bool is_on)
{
    struct session *session = &sampler->session;
    bool waits_for_exec =
        is_on && session->request.target.kind == TARGET_COMMAND && !session->request.starts_late;

    sampler->is_sampling = is_on;
    if (sampler->backend->set_sampling)
        sampler->backend->set_sampling(session, is_on);
    VECTOR_EACH (event, &session->events) {
        bool follows_task = event->role == ROLE_COUNTER || sampler->backend->follow;

        if ((event->role == ROLE_SAMPLING || event->role == ROLE_COUNTER) &&
            !(waits_for_exec && follows_task))
            ioctl(event->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void sampler_start(struct sampler *sampler)
{
    set_sampling(sampler, true);
}

void sampler_list_threads(const struct sampler *sampler, const struct tracker *tracker,
                          struct task_ids *threads)
{
    target_list_threads(&sampler->session, tracker, threads);
}

bool sampler_list_members(const struct sampler *sampler, struct proc_tasks *processes)
{
    int fd = sampler->session.cgroup_fd;

    return fd >= 0 && cgroup_list_processes(fd, processes);
}

void sampler_start_waits(struct sampler *sampler, const struct task_ids *threads, uint64_t since_ns)
{
    if (sampler->backend->begin_waits)
        sampler->backend->begin_waits(&sampler->session, threads, since_ns);
    sampler_start(sampler);
}

void sampler_read_waits(struct sampler *sampler, struct thread_states *states)
{
    if (sampler->backend->read_waits)
        sampler->backend->read_waits(&sampler->session, states);
}

void sampler_forget_waiter(struct sampler *sampler, uint32_t tid)
{
    if (sampler->backend->forget_waiter)
        sampler->backend->forget_waiter(&sampler->session, tid);
}

static void switch_wait_stacks(const struct sampler *sampler, bool is_on)
{
    VECTOR_EACH (event, &sampler->session.events)
        if (event->role == ROLE_SAMPLING && event->index == WAIT_EVENT)
            ioctl(event->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void sampler_ration_stacks(struct sampler *sampler, size_t taken)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool was_on = sampler->ration_used < STACK_RATION;

    if (sampler->backend->thinned_ns || !sampler->is_sampling)
        return;
    sampler->ration_used += taken;
    if (now - sampler->ration_ns >= RATION_NS) {
        sampler->ration_ns = now;
        sampler->ration_used = was_on ? taken : 0;
    }
    if (was_on == (sampler->ration_used < STACK_RATION))
        return;
    switch_wait_stacks(sampler, !was_on);
    sampler->withheld_ns = now;
}

static uint64_t thinned_ns(const struct sampler *sampler)
{
    return sampler->backend->thinned_ns ? sampler->backend->thinned_ns(&sampler->session)
                                        : sampler->withheld_ns;
}

bool sampler_has_thinned_waits(const struct sampler *sampler)
{
    return thinned_ns(sampler) != 0;
}

bool sampler_misses_stacks(const struct sampler *sampler)
{
    return sampler->session.misses_wait_stacks &&
           (!sampler->session.sees_kernel ||
            thinned_ns(sampler) + NS_PER_SECOND > clock_now(CLOCK_MONOTONIC));
}

void sampler_stop(struct sampler *sampler)
{
    set_sampling(sampler, false);
}

/* Closes the events that take samples, among those from `first` up to `end`. */
static void retire_timers(struct sampler *sampler, size_t first, size_t end)
{
    struct session *session = &sampler->session;
    size_t kept = first;

    for (size_t i = first; i < session->events.count; i++) {
        struct open_event event = session->events.items[i];

        if (i < end && event.role == ROLE_SAMPLING && event.index < SAMPLED_EVENT_LIMIT) {
            sampler->backend->retire(session, &event);
            fd_close(&event.fd);
        } else {
            session->events.items[kept++] = event;
        }
    }
    session->events.count = kept;
}

static struct error *add_timers(struct sampler *sampler, const struct proc_tasks *threads)
{
    struct session *session = &sampler->session;

    if (!sampler_describe(sampler).follows_tasks)
        return sampler->backend->add_timers(session, -1) ? NULL : session_explain(session, errno);
    VECTOR_EACH (thread, &threads->list)
        if (!sampler->backend->add_timers(session, (int)thread->id) && errno != ESRCH)
            return session_explain(session, errno);
    return NULL;
}

struct error *sampler_prepare_frequency(struct sampler *sampler, uint64_t frequency,
                                        const struct proc_tasks *threads)
{
    struct session *session = &sampler->session;
    size_t first = session->events.count - sampler->waiting_events;

    drain_hold(sampler->drain);
    retire_timers(sampler, first, SIZE_MAX);
    session->request.frequency = frequency;

    struct error *error = add_timers(sampler, threads);

    if (error)
        retire_timers(sampler, first, SIZE_MAX);
    sampler->waiting_events = session->events.count - first;
    drain_release(sampler->drain);
    return error;
}

void sampler_change_frequency(struct sampler *sampler)
{
    bool was_sampling = sampler->is_sampling;

    set_sampling(sampler, false);
    retire_timers(sampler, 0, sampler->session.events.count - sampler->waiting_events);
    sampler->waiting_events = 0;
    set_sampling(sampler, was_sampling);
}

int sampler_fd(const struct sampler *sampler)
{
    return drain_fd(sampler->drain);
}

bool sampler_take(struct sampler *sampler, bool up_to_now, struct record_batch *batch)
{
    return drain_take(sampler->drain, up_to_now, batch);
}

void sampler_publish(struct sampler *sampler, struct process *process)
{
    if (sampler->backend->publish)
        sampler->backend->publish(&sampler->session, process);
}

void sampler_withdraw(struct sampler *sampler, struct process *process)
{
    if (sampler->backend->withdraw)
        sampler->backend->withdraw(&sampler->session, process);
}

void sampler_read_totals(struct sampler *sampler, struct sampler_totals *totals)
{
    struct session *session = &sampler->session;

    for (uint32_t index = 0; index < session->request.event_count; index++)
        totals->lost[index] = sampler->backend->lost(session, index);
    if (session->request.mode != MODE_CPU)
        totals->lost[0] =
            sampler->backend->lost(session, 0) + sampler->backend->lost(session, WAIT_EVENT);
    totals->throttles = session->throttles;
    counters_read(session, totals->counters);
}
