/* iter: a program that the kernel runs once for each of its tasks, files or other objects. */
#include "base/file.h"
#include "base/text.h"
#include "probe/btf_hook.h"
#include "probe/link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

static const char PREFIX[] = "bpf_iter_";

/* An iterator is a function that declares it, and a struct for its context. */
static const struct type *find_context(struct machine *machine, const char *name)
{
    SCOPED_FREE char *type = xasprintf("struct %s_%s", PREFIX, name);

    return kernel_types_find(machine->target.kernel, type);
}

static void consider(void *context, const struct kernel_function *function)
{
    struct probe_search *search = context;

    if (!text_starts_with(function->name, PREFIX))
        return;

    const char *name = function->name + strlen(PREFIX);
    const char *pin = search->count == 2 ? search->parts[1] : NULL;

    if (!pattern_matches(search->parts[0], name) || !find_context(search->machine, name))
        return;
    if (pin && *pin != '/')
        pin = arena_printf(search->arena, "/sys/fs/bpf/%s", pin);

    struct attach_point *point = search_add(
        search, ARENA_NEW(search->arena, struct btf_site, .function = *function, .pin = pin), "%s",
        name);

    point->function = name;
    point->is_pinned = pin != NULL;
}

static struct error *expand_iterator(struct probe_search *search)
{
    struct kernel_types *kernel = search->machine->target.kernel;
    SCOPED_FREE char *name = xasprintf("%s%s", PREFIX, search->parts[0]);
    size_t first = search->points.count;
    struct kernel_function function;

    TRY(kernel_types_check(kernel));
    if (search->is_listing) {
        kernel_types_each_function(kernel, consider, search);
        search_sort_from(search, first);
        return NULL;
    }
    if (pattern_has_wildcard(name) || pattern_has_wildcard(search->parts[search->count - 1]))
        return error_new("iter probe type does not support wildcards");
    if (kernel_types_find_function(kernel, NULL, name, &function))
        consider(search, &function);
    if (search->points.count > first)
        return NULL;

    struct error *error =
        error_new("iter %s not available for your kernel version.", search->parts[0]);

    error->number = ENOENT;
    return error_hint(error, "list those that are with -l 'iter:*'");
}

static void describe_iterator(struct machine *machine, const struct attach_point *point,
                              struct buffer *out)
{
    struct signature signature = btf_site_signature(machine, point);

    describe_parameters(&signature, 1, out);
}

static struct error *find_fields(struct machine *machine, const struct attach_point *point,
                                 struct arguments *arguments)
{
    const struct members *members = type_members(find_context(machine, point->function));
    struct argument *items = arena_alloc(machine->arena, members->count * sizeof(*items));

    for (size_t i = 0; i < members->count; i++) {
        const struct field *field = &members->fields[i];

        items[i] = (struct argument){.name = field->name,
                                     .type = btf_trusted_type(machine->arena, field->type),
                                     .kind = OPERAND_CONTEXT,
                                     .offset = (int32_t)field->offset};
    }
    *arguments = (struct arguments){items, members->count};
    return NULL;
}

static int link_iterator(struct machine *machine, const struct loaded_program *loaded)
{
    union bpf_iter_link_info only = {.task.pid = (uint32_t)machine->options->pid};

    LIBBPF_OPTS(bpf_link_create_opts, options);
    if (only.task.pid && text_starts_with(program_point(loaded, 0)->function, "task")) {
        options.iter_info = &only;
        options.iter_info_len = sizeof(only);
    }
    return bpf_link_create(program_fd(loaded, 0), 0, BPF_TRACE_ITER, &options);
}

/* The program sends its output through the ring, so reading only drives it. It stops with EAGAIN
 * when the ring is filling up. */
static struct error *read_on(struct machine *machine, uint32_t *is_paused)
{
    char unused[KIB];
    ssize_t size = 1;

    while (size > 0 || (size < 0 && errno == EINTR))
        size = read(machine->iterator_fd, unused, sizeof(unused));
    *is_paused = size < 0 && errno == EAGAIN;
    return size && !*is_paused ? link_error(errno, "Cannot run the iterator") : NULL;
}

static struct error *run_iterator(struct machine *machine, const struct loaded_program *loaded,
                                  uint64_t argument, uint32_t *result, const char **pin)
{
    const struct btf_site *site = program_point(loaded, 0)->detail;

    (void)argument;
    *result = 0;
    if (program_fd(loaded, 0) < 0)
        return NULL;
    if (machine->iterator_fd)
        return read_on(machine, result);

    SCOPED_FD link = link_iterator(machine, loaded);

    if (link < 0)
        return link_error(errno, "The kernel refused the iterator");
    if (!site->pin) {
        machine->iterator_fd = bpf_iter_create(link);
        TRY(link_keep(machine, machine->iterator_fd));
        return read_on(machine, result);
    }
    if (bpf_obj_pin(link, site->pin) != 0)
        return error_hint(error_system(errno, "Cannot pin the iterator to %s", site->pin),
                          "choose a new name in a BPF file system: mount -t bpf bpf /sys/fs/bpf");
    *pin = site->pin;
    return NULL;
}

const struct provider provider_iterator = {
    .kind = PROBE_ITERATOR,
    .short_name = "it",
    .forms = "iter:KIND[:PIN]",
    .help = "Once for each task, open file or other object of the kernel's, which is in `ctx`",
    .least_parts = 1,
    .most_parts = 2,
    .is_listed_by_default = true,
    .expand = expand_iterator,
    .describe = describe_iterator,
    .named_arguments = find_fields,
    .program_type = BPF_PROG_TYPE_TRACING,
    .load = btf_hook_load,
    .run = run_iterator,
};
