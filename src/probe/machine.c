#include "probe/machine.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "probe/btf_hook.h"
#include "probe/kernel_functions.h"
#include "probe/registers.h"
#include "probe/user_site.h"
#include "sys/cgroup.h"
#include "sys/host.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

enum {
    KERNEL_MINOR_BITS = 20
};

void machine_warn(struct machine *machine, const char *format, ...)
{
    struct buffer *warnings = machine->options->warnings;
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(line);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_append_string(&line, "WARNING: ");
    for (char *rest = buffer_string(&text); rest; buffer_append_byte(&line, '\n'))
        text_append_printable(&line, strsep(&rest, "\n"));
    if (warnings && !strstr(buffer_string(warnings), buffer_string(&line)))
        buffer_append(warnings, line.data, line.size);
}

static struct error *expand(void *self, const struct probe_pattern *pattern,
                            struct attach_points *points)
{
    return providers_expand(self, pattern, false, points);
}

static struct error *named_arguments(void *self, const struct attach_point *point,
                                     struct arguments *arguments)
{
    const struct provider *provider = provider_of(point->kind);

    if (provider->named_arguments)
        return provider->named_arguments(self, point, arguments);

    struct error *error = error_new("The args builtin can only be used with tracepoint, "
                                    "rawtracepoint, fentry/fexit, and uprobe "
                                    "probes (%s used here)",
                                    probe_kind_name(point->kind));

    return provider->numbered_argument ? error_hint(error, "use arg0, arg1 and so on") : error;
}

static struct error *numbered_argument(void *self, const struct attach_point *point,
                                       unsigned number, struct argument *argument)
{
    const struct provider *provider = provider_of(point->kind);

    if (provider->numbered_argument)
        return provider->numbered_argument(self, point, number, argument);

    struct error *error = error_new("The arg%u builtin can only be used with 'kprobes', 'uprobes', "
                                    "'rawtracepoint' and 'usdt' probes",
                                    number);

    return provider->named_arguments ? error_hint(error, "use args.NAME; -lv lists the names")
                                     : error;
}

static struct error *result(void *self, const struct attach_point *point, struct argument *argument)
{
    const struct provider *provider = provider_of(point->kind);

    if (provider->result)
        return provider->result(self, point, argument);

    struct error *error = error_new(
        "The retval builtin can only be used with 'kretprobe' and 'uretprobe' and 'fexit' probes");

    return point->kind == PROBE_TRACEPOINT ? error_hint(error, "use args.ret") : error;
}

static bool find_register(void *self, const char *name, int32_t *offset)
{
    (void)self;
    return registers_find(name, offset);
}

static const struct user_site *user_site_of(const struct attach_point *point)
{
    return provider_of(point->kind)->is_in_user_space ? point->detail : NULL;
}

static const struct type *find_user_type(void *self, const struct attach_point *point,
                                         const char *name)
{
    const struct user_site *site = user_site_of(point);

    (void)self;
    return site ? debug_types_find(binary_types(site->binary), name) : NULL;
}

static struct error *find_user_symbol(void *self, const struct attach_point *point,
                                      const char *name, struct user_symbol *symbol)
{
    const struct user_site *site = user_site_of(point);
    size_t count = 0;
    const struct binary_symbol *found = site ? binary_symbols(site->binary, name, &count) : NULL;

    (void)self;
    if (!site)
        return error_new("uaddr can not be used with \"%s\" probes", probe_kind_name(point->kind));
    if (!count)
        return error_new("Could not resolve symbol: %s:%s", point->binary, name);
    *symbol = (struct user_symbol){.address = found->address,
                                   .size = found->size,
                                   .is_relocated = binary_is_relocated(site->binary),
                                   .probe_address = site->address};
    return NULL;
}

static struct error *find_kernel_symbol(void *self, const char *name, uint64_t *address)
{
    (void)self;
    return kernel_symbol_address(name, address);
}

/* A group's id is the number of its folder's inode. */
static struct error *find_cgroup(void *self, const char *path, uint64_t *id)
{
    SCOPED_FD fd = -1;
    struct stat status;

    (void)self;
    TRY(cgroup_open(path, &fd));
    if (fstat(fd, &status) != 0)
        return error_system(errno, "Cannot find the id of %s", path);
    *id = status.st_ino;
    return NULL;
}

static bool has_feature(void *self, enum target_feature feature)
{
    struct features *features = &((struct machine *)self)->features;

    switch (feature) {
    case FEATURE_ATTACH_COOKIE:
        return features_has(features, KERNEL_COOKIES);
    case FEATURE_UPROBE_FUNCTION: /* which cannot be tried without a run, and came in together */
        return features_has(features, KERNEL_UPROBE_MULTI);
    case FEATURE_TAI_CLOCK:
        return features_has(features, KERNEL_TAI_CLOCK);
    case FEATURE_KPROBE_MULTI:
        return features_has(features, KERNEL_KPROBE_MULTI);
    case FEATURE_UPROBE_MULTI:
        return features_has(features, KERNEL_UPROBE_MULTI);
    }
    return false;
}

static bool allows_kernel_function(void *self, const struct attach_point *point, uint32_t btf_id)
{
    CLEANUP(btf_hook_close)
    struct ebpf_hook hook = {.type = provider_of(point->kind)->program_type};

    (void)self;
    if (hook.type == BPF_PROG_TYPE_TRACING && failed(btf_hook_open(point, &hook)))
        return false;
    return features_allow_function(&hook, btf_id);
}

static void read_pid_namespace(struct target *target)
{
    struct stat status;

    if (!host_pid_namespace() || stat("/proc/self/ns/pid", &status) != 0)
        return;
    target->pid_namespace_device =
        (uint64_t)major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev);
    target->pid_namespace_inode = status.st_ino;
}

struct error *machine_open(struct arena *arena, const struct machine_options *options,
                           struct machine **machine)
{
    int possible_cpus = libbpf_num_possible_cpus();

    if (possible_cpus < 0)
        return error_hint(error_system(-possible_cpus, "Cannot count the CPUs"),
                          "mount sysfs on /sys");
    *machine = ARENA_NEW(arena, struct machine, .arena = arena, .options = options,
                         .features.disabled = options->disabled_features, .events_fd = -1);
    (*machine)->target = (struct target){
        .self = *machine,
        .kernel = kernel_types_new(arena, options->btf_path),
        .possible_cpus = (uint32_t)possible_cpus,
        .online_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
        .register_arguments = registers_argument_count(),
        .tai_minus_boot = (int64_t)clock_difference(CLOCK_TAI, CLOCK_BOOTTIME),
        .expand = expand,
        .named_arguments = named_arguments,
        .numbered_argument = numbered_argument,
        .result = result,
        .find_register = find_register,
        .find_user_type = find_user_type,
        .find_user_symbol = find_user_symbol,
        .find_kernel_symbol = find_kernel_symbol,
        .find_cgroup = find_cgroup,
        .has_feature = has_feature,
        .allows_kernel_function = allows_kernel_function,
    };
    read_pid_namespace(&(*machine)->target);
    return NULL;
}

void machine_close(struct machine *machine)
{
    if (!machine)
        return;
    machine_unload(machine);
    binaries_free(machine->binaries);
    if (machine->kernel_functions)
        VECTOR_FREE(&machine->kernel_functions->list);
    kernel_types_free(machine->target.kernel);
    fd_close(&machine->events_fd);
}

const struct target *machine_target(struct machine *machine)
{
    return &machine->target;
}
