#include "sample/session.h"

#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const size_t HISTORY_RING_SIZE = 512 * KIB;
static const uint64_t LOW_RATE = 200;

void session_close_rings(struct session *session)
{
    VECTOR_EACH (rings, &session->rings) {
        perf_ring_close(&rings->samples);
        perf_ring_close(&rings->history);
    }
    VECTOR_FREE(&session->rings);
}

static bool open_rings_of_size(struct session *session, size_t size)
{
    const struct sample_request *request = &session->request;
    size_t share = size / (request->is_frugal ? 8 : request->is_lasting ? 2 : 4);
    size_t history_size = share < HISTORY_RING_SIZE ? share : HISTORY_RING_SIZE;
    /* At a low rate, waking up is most of the cost, and half a large ring is margin enough. */
    bool is_unhurried = request->is_frugal && size >= MIB &&
                        sample_request_frequency(request) * request->event_count <= LOW_RATE;

    VECTOR_EACH (cpu, &session->cpus.online) {
        VECTOR_PUSH(&session->rings, (struct cpu_rings){.cpu = *cpu});

        struct cpu_rings *rings = &VECTOR_LAST(&session->rings);

        if (!perf_ring_open(&rings->samples, *cpu, size, size / (is_unhurried ? 2 : 8)) ||
            !perf_ring_open(&rings->history, *cpu, history_size, 1))
            return false;
    }
    return true;
}

struct error *session_open_rings(struct session *session, size_t size, size_t smallest)
{
    size_t rounded = smallest;

    while (rounded * 2 <= size)
        rounded *= 2;
    for (; rounded >= smallest; rounded /= 2) {
        if (open_rings_of_size(session, rounded))
            return NULL;

        int number = errno;

        session_close_rings(session);
        if (number != EPERM && number != ENOMEM)
            return session_explain(session, number);
    }
    return error_hint(error_new("cannot lock %zu KB of memory for each CPU", smallest / KIB),
                      "raise `ulimit -l`, stop your other profilers, or use sudo");
}

struct perf_event_attr session_sampling_attributes(const struct session *session, uint32_t event,
                                                   bool is_cheap)
{
    const struct sample_request *request = &session->request;

    if (request->mode != MODE_CPU && event == WAIT_EVENT)
        return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                        .sample_period = 1,
                                        .disabled = 1};

    const struct event_kind *kind = &request->events[event];
    struct perf_event_attr attributes = event_kind_attributes(kind);
    bool can_take_all = kind->type == PERF_TYPE_SOFTWARE && !event_kind_is_clock(kind) && is_cheap;

    if (request->period) {
        attributes.sample_period = request->period;
    } else if (kind->type == PERF_TYPE_TRACEPOINT || (can_take_all && !request->frequency)) {
        attributes.sample_period = 1;
    } else {
        attributes.freq = 1;
        attributes.sample_freq = sample_request_frequency(request);
    }
    attributes.exclude_idle = event_kind_is_clock(kind);
    return attributes;
}

struct perf_scope session_scope(const struct session *session, int tid, int cpu)
{
    if (tid < 0 && session->cgroup_fd >= 0)
        return (struct perf_scope){session->cgroup_fd, cpu, true};
    return (struct perf_scope){tid, cpu, false};
}

int session_add_event(struct session *session, struct perf_event_attr attributes,
                      struct perf_scope scope, const struct cpu_rings *rings,
                      struct open_event event)
{
    const struct sample_request *request = &session->request;
    bool follows_task = scope.task >= 0 && !scope.is_cgroup;

    attributes.exclude_kernel |= !session->sees_kernel;
    attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    attributes.inherit = follows_task && event.role != ROLE_ANCHOR;
    attributes.enable_on_exec = follows_task && attributes.disabled &&
                                request->target.kind == TARGET_COMMAND && !request->starts_late;
    if (rings) {
        /* Every record then says whose it is and when it was made, in the same place. */
        attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
        attributes.sample_id_all = 1;
    }
    if (rings && request->notes_cgroups) {
        attributes.sample_type |= PERF_SAMPLE_CGROUP;
        attributes.cgroup = event.role == ROLE_HISTORY;
    }

    SCOPED_FD fd = perf_event_open(&attributes, scope);

    /* A flood of stacks must not push out the records that time the waits. */
    bool is_history =
        event.role == ROLE_HISTORY || (attributes.context_switch && request->mode != MODE_CPU);

    if (fd < 0 || (rings && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT,
                                  is_history ? rings->history.fd : rings->samples.fd) != 0))
        return -1;
    event.fd = fd_take(&fd);
    VECTOR_PUSH(&session->events, event);
    return event.fd;
}

void session_close_events(struct session *session, size_t count)
{
    while (session->events.count > count)
        fd_close(&session->events.items[--session->events.count].fd);
}

static struct error *explain_refusal(const struct session *session)
{
    const struct target *target = &session->request.target;
    long paranoid = host_setting("perf_event_paranoid", 2);
    SCOPED_STATUS(status);

    if (host_may_monitor())
        return error_hint(error_new("the kernel refuses perf events, even with our privileges"),
                          "look for a seccomp filter, a security module or lockdown");
    if (target->kind == TARGET_PROCESS &&
        proc_read_status(&session->procfs, proc_folder(&session->procfs, target->pid), &status) &&
        status.uid != geteuid()) {
        const struct passwd *owner = getpwuid(status.uid);
        SCOPED_FREE char *name = owner ? xstrdup(owner->pw_name) : xasprintf("uid %u", status.uid);

        return error_hint(error_new("it belongs to %s and you are uid %u", name, geteuid()),
                          "sudo hotline record -p %u", target->pid);
    }
    if (paranoid > 2)
        return error_hint(
            error_new("kernel.perf_event_paranoid is %ld, which lets only root sample", paranoid),
            "run it with sudo, or allow it with: sudo sysctl kernel.perf_event_paranoid=2");
    if (!target_is_family(target))
        return error_hint(error_new("only root may sample other users' processes, and you are uid "
                                    "%u",
                                    geteuid()),
                          "run it with sudo");
    return error_hint(error_new("permission denied: it may be setuid, or in a container that "
                                "forbids perf events"),
                      "run it with sudo, or give the container CAP_PERFMON");
}

struct error *session_explain(const struct session *session, int number)
{
    uint64_t frequency = sample_request_frequency(&session->request);
    long highest = host_setting("perf_event_max_sample_rate", INT32_MAX);

    if (number == EACCES || number == EPERM)
        return explain_refusal(session);
    if (number == ESRCH)
        return error_new("it has exited");
    if (number == EMFILE)
        return error_hint(error_new("too many open files: it takes some for each thread and CPU"),
                          "raise `ulimit -Hn`, or record as root with --sampler bpf");
    if (number == ENOSYS)
        return error_hint(error_new("this kernel has no perf events"),
                          "use a kernel built with CONFIG_PERF_EVENTS");
    if (number == EINVAL && frequency > (uint64_t)highest)
        return error_hint(
            error_new("%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate", frequency),
            "-F %ld or less", highest);
    if (session->cgroup_fd >= 0 && (number == EBADF || number == ENOENT))
        return error_hint(error_new("the perf_event controller does not cover that group"),
                          "the same group under the cgroup2 or perf_event mount; on a bare "
                          "cgroup2 mount, first enable any controller in cgroup.subtree_control");
    if (number == EOPNOTSUPP)
        return error_hint(error_new("this machine can count that event but not sample it"),
                          "-e cpu-clock");
    return error_hint(error_system(number, "the kernel refused the event"), "hotline doctor");
}
