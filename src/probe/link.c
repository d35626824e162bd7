#include "probe/link.h"

#include "base/file.h"
#include "sys/host.h"
#include "sys/proc.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>

enum {
    KERNEL_ENOTSUPP = 524 /* leaks out of the kernel, though libc has no name for it */
};

struct error *link_error(int number, const char *what)
{
    struct error *error = error_system(number == KERNEL_ENOTSUPP ? EOPNOTSUPP : number, "%s", what);

    if (number == EMFILE)
        return error_hint(error, "trace fewer probes, or raise the hard limit: ulimit -Hn");
    if (number != EPERM && number != EACCES)
        return error;
    if (!host_may_load_bpf())
        return error_hint(error, "run as root, with sudo");
    if (host_lockdown() == LOCKDOWN_CONFIDENTIALITY)
        return error_hint(error, "the kernel is locked down: boot with lockdown=integrity");
    return error_hint(error, "this machine forbids it even to root: try another kind of probe");
}

struct error *link_keep(struct machine *machine, int link)
{
    if (link < 0)
        return link_error(errno, "The kernel refused the probe");
    VECTOR_PUSH(&machine->attachments, (struct attachment){.link = link, .event = -1});
    return NULL;
}

struct error *link_event(struct machine *machine, const struct loaded_program *loaded, size_t index,
                         struct perf_event_attr attributes, struct perf_scope scope)
{
    int program = program_fd(loaded, index);

    attributes.size = sizeof(attributes);
    attributes.disabled = true;

    SCOPED_FD event = perf_event_open(&attributes, scope);

    if (event < 0)
        return link_error(errno, "The kernel refused the event");

    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);

    /* A kernel without these links has no cookies either, so the program asks for none. */
    if (link < 0 && !features_has(&machine->features, KERNEL_COOKIES) &&
        ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0) {
        TRY(link_keep(machine, event));
        link = fd_take(&event);
    } else {
        TRY(link_keep(machine, link));
        link = VECTOR_LAST(&machine->attachments).event = fd_take(&event);
    }
    if (attributes.type == PERF_TYPE_BREAKPOINT)
        VECTOR_LAST(&machine->attachments).watched_address = attributes.bp_addr;
    if (ioctl(link, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return link_error(errno, "The kernel did not start the event");
    return NULL;
}

static struct error *link_on_threads(struct machine *machine, const struct loaded_program *loaded,
                                     size_t index, struct perf_event_attr attributes)
{
    size_t count_before = machine->attachments.count;
    struct procfs procfs;
    SCOPED_TASKS(threads);

    TRY(procfs_init(&procfs));
    proc_list_threads(&procfs, (uint32_t)machine->options->pid, &threads);
    attributes.inherit = true;
    VECTOR_EACH (thread, &threads.list) {
        struct perf_scope scope = {.task = (int)thread->id, .cpu = -1};
        struct error *error = link_event(machine, loaded, index, attributes, scope);

        if (error && error->number != ESRCH)
            return error;
        error_free(error);
    }
    if (machine->attachments.count == count_before)
        return error_new("Process %d has exited", machine->options->pid);
    return NULL;
}

struct error *link_event_everywhere(struct machine *machine, const struct loaded_program *loaded,
                                    size_t index, struct perf_event_attr attributes)
{
    struct cpu_list cpus = {0};
    struct error *error = NULL;

    if (machine->options->pid)
        return link_on_threads(machine, loaded, index, attributes);
    host_list_cpus(&cpus);
    for (size_t i = 0; !error && i < cpus.online.count; i++)
        error = link_event(machine, loaded, index, attributes,
                           (struct perf_scope){.task = -1, .cpu = cpus.online.items[i]});
    VECTOR_FREE(&cpus.online);
    return error;
}

struct perf_scope link_any_cpu(int pid)
{
    struct cpu_list cpus = {0};

    if (pid)
        return (struct perf_scope){.task = pid, .cpu = -1};
    host_list_cpus(&cpus);

    struct perf_scope scope = {.task = -1, .cpu = cpus.online.count ? cpus.online.items[0] : 0};

    VECTOR_FREE(&cpus.online);
    return scope;
}

struct error *link_probe_attributes(const char *source, bool is_return,
                                    struct perf_event_attr *attributes)
{
    SCOPED_FREE char *type = file_read_text("/sys/bus/event_source/devices/%s/type", source);

    if (!type) {
        struct error *error = error_new("This kernel has no %ss.", source);

        error->number = ENOENT;
        return error_hint(error, "use a tracepoint, or a kernel built with CONFIG_%cPROBE_EVENTS",
                          source[0] == 'k' ? 'K' : 'U');
    }
    *attributes =
        (struct perf_event_attr){.type = (uint32_t)strtoul(type, NULL, 10), .config = is_return};
    return NULL;
}

static struct multi_link part_of(struct multi_link link, size_t first, size_t count)
{
    link.count = count;
    link.places += first;
    link.cookies += first;
    if (link.semaphores)
        link.semaphores += first;
    return link;
}

struct error *link_many(struct machine *machine, struct loaded_program *loaded,
                        int (*create)(const struct multi_link *link), struct multi_link link)
{
    struct error *error = link.count ? link_keep(machine, create(&link)) : NULL;
    size_t half = link.count / 2;

    if (!error)
        return NULL;
    if (!half)
        return program_refuse(machine, loaded, link.cookies[0], error);
    error_free(error);
    TRY(link_many(machine, loaded, create, part_of(link, 0, half)));
    return link_many(machine, loaded, create, part_of(link, half, link.count - half));
}
