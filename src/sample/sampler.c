#include "sample/sampler.h"

#include "base/file.h"
#include "sample/drain.h"
#include "sys/cgroup.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    ATTACH_TRIES = 8
};

struct sampler {
    struct session session;
    const struct backend *backend;
    struct drain *drain;
    char *why_not_bpf;
    bool may_miss_threads;
    bool lacks_counters;
};

static bool may_sample_kernel(void)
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
    session->procfs = *procfs;
    session->cgroup_fd = -1;
    session->sees_kernel = may_sample_kernel();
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
        .copies_one_stack = is_perf,
        .tables = session->tables,
        .row_capacity = session->row_capacity,
    };
}

static void set_sampling(struct sampler *sampler, bool is_on)
{
    struct session *session = &sampler->session;
    bool waits_for_exec =
        is_on && session->request.target.kind == TARGET_COMMAND && !session->request.starts_late;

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

void sampler_stop(struct sampler *sampler)
{
    set_sampling(sampler, false);
}

int sampler_fd(const struct sampler *sampler)
{
    return drain_fd(sampler->drain);
}

void sampler_take(struct sampler *sampler, bool up_to_now, struct batch *batch)
{
    drain_take(sampler->drain, up_to_now, batch);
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
    totals->throttles = session->throttles;
    counters_read(session, totals->counters);
}
