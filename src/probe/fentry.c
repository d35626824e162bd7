/* fentry and fexit: a kernel function's or a BPF program's entry and return, with typed arguments.
 */
#include "base/file.h"
#include "probe/btf_hook.h"
#include "probe/kernel_functions.h"
#include "probe/link.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <inttypes.h>

enum {
    /* Every kernel passes on this many. A function with more is probed only if it is named. */
    PORTABLE_ARGUMENT_LIMIT = 6
};

static void add_function(struct probe_search *search, const struct kernel_function *function,
                         bool is_optional)
{
    const struct btf_site *site = ARENA_NEW(search->arena, struct btf_site, .function = *function,
                                            .site.is_optional = is_optional);

    search_add(search, site, "%s:%s", function->module, function->name)->function = function->name;
}

static struct error *add_matches(struct probe_search *search, const char *module, const char *name)
{
    struct kernel_types *kernel = search->machine->target.kernel;
    const struct kernel_functions *functions;
    size_t first = search->points.count;

    TRY(kernel_functions_read(search->machine, &functions));
    VECTOR_EACH (candidate, &functions->list) {
        struct kernel_function function;

        if (pattern_matches(name, candidate->name) && pattern_matches(module, candidate->module) &&
            kernel_types_find_function(kernel, candidate->module, candidate->name, &function) &&
            kernel_types_count_parameters(kernel, &function) <= PORTABLE_ARGUMENT_LIMIT)
            add_function(search, &function, true);
    }
    search_sort_from(search, first);
    return NULL;
}

static void add_exact(struct probe_search *search, const char *module, const char *name)
{
    struct kernel_function function;

    if (kernel_functions_has(search->machine, module, name, &search->suggestion) &&
        kernel_types_find_function(search->machine->target.kernel, module, name, &function))
        add_function(search, &function, false);
}

static void add_program_function(struct probe_search *search, uint32_t id, const char *name,
                                 uint32_t btf_id)
{
    const struct btf_site *site =
        ARENA_NEW(search->arena, struct btf_site, .program_id = id,
                  .function = {"bpf", arena_strdup(search->arena, name), btf_id});

    search_add(search, site, "bpf:%" PRIu32 ":%s", id, name)->function = site->function.name;
}

static void add_program(struct probe_search *search, uint32_t id, const char *pattern)
{
    SCOPED_FD fd = bpf_prog_get_fd_by_id(id);
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    /* The kernel lets no tracing program probe another. */
    if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) != 0 || !info.btf_id ||
        !info.nr_func_info || info.type == BPF_PROG_TYPE_TRACING)
        return;

    uint32_t count = info.nr_func_info;
    SCOPED_FREE struct bpf_func_info *functions = xcalloc(count, sizeof(*functions));
    struct btf *btf = btf__load_from_kernel_by_id(info.btf_id);

    info = (struct bpf_prog_info){.nr_func_info = count,
                                  .func_info_rec_size = sizeof(*functions),
                                  .func_info = (uintptr_t)functions};
    if (!btf || bpf_obj_get_info_by_fd(fd, &info, &size) != 0)
        count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct btf_type *type = btf__type_by_id(btf, functions[i].type_id);
        const char *name = type ? btf__name_by_offset(btf, type->name_off) : NULL;

        if (name && pattern_matches(pattern, name))
            add_program_function(search, id, name, functions[i].type_id);
    }
    btf__free(btf);
}

/* bpf[:ID]:NAME */
static struct error *add_programs(struct probe_search *search)
{
    size_t first = search->points.count;
    uint64_t wanted = 0;

    if (search->count == 1)
        return error_new("the 'bpf' variant of this probe requires a bpf program name and optional "
                         "bpf program id");
    if (search->count == 3 && strcmp(search->parts[1], "*") != 0 &&
        !pattern_parse_number(search->parts[1], &wanted))
        return error_new("bpf program id must be a number or '*'");
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        if (!wanted || id == wanted)
            add_program(search, id, search->parts[search->count - 1]);
    }
    if (errno != ENOENT)
        return link_error(errno, "Cannot list BPF programs");
    search_sort_from(search, first);
    return NULL;
}

static struct error *expand_fentry(struct probe_search *search)
{
    const char *module = search->count == 2 && *search->parts[0] ? search->parts[0] : NULL;
    const char *name = search->parts[search->count - 1];

    if (strcmp(search->parts[0], "bpf") == 0)
        return add_programs(search);
    if (search->count == 3)
        return error_new("Only the 'bpf' variant of this probe supports 4 arguments");
    if (!*name)
        return error_new("fentry/fexit should specify a function");
    TRY(kernel_functions_check_tracer());
    TRY(kernel_types_check(search->machine->target.kernel));
    if (search->is_listing || pattern_has_wildcard(name) ||
        (module && pattern_has_wildcard(module)))
        return add_matches(search, module ? module : "*", name);
    add_exact(search, module, name);
    return NULL;
}

static bool is_in_program(const struct attach_point *point)
{
    return ((const struct btf_site *)point->detail)->program_id != 0;
}

static void describe_fentry(struct machine *machine, const struct attach_point *point,
                            struct buffer *out)
{
    if (is_in_program(point))
        return;

    struct signature signature = btf_site_signature(machine, point);

    describe_parameters(&signature, 0, out);
    if (point->kind == PROBE_FEXIT && signature.result.type->kind != TYPE_VOID)
        buffer_printf(out, "    %s\n", signature.result.declaration);
}

static struct error *find_arguments(struct machine *machine, const struct attach_point *point,
                                    struct arguments *arguments)
{
    if (is_in_program(point))
        return error_new("The arguments of a BPF program cannot be read");

    struct signature signature = btf_site_signature(machine, point);
    int32_t size;

    *arguments = btf_place_arguments(machine->arena, &signature, 0, true, &size);
    return NULL;
}

static struct error *find_result(struct machine *machine, const struct attach_point *point,
                                 struct argument *argument)
{
    if (is_in_program(point))
        return error_new("The result of a BPF program cannot be read");

    struct signature signature = btf_site_signature(machine, point);

    if (signature.result.type->kind == TYPE_VOID)
        return error_new("%s returns nothing, so there is no retval", point->function);
    *argument = (struct argument){.name = "retval",
                                  .type = btf_trusted_type(machine->arena, signature.result.type),
                                  .kind = OPERAND_CONTEXT};
    btf_place_arguments(machine->arena, &signature, 0, false, &argument->offset);
    return NULL;
}

static struct error *attach_fentry(struct machine *machine, const struct loaded_program *loaded,
                                   size_t index)
{
    struct error *error =
        link_keep(machine, bpf_raw_tracepoint_open(NULL, program_fd(loaded, index)));

    if (error && error->number == EOPNOTSUPP)
        return error_hint(error, "use kprobe and kretprobe: on aarch64, fentry and fexit need "
                                 "Linux 6.4");
    return error;
}

const struct provider provider_fentry = {
    .kind = PROBE_FENTRY,
    .short_name = "f",
    .old_name = "kfunc",
    .forms = "fentry[:MODULE]:FUNCTION fentry:bpf[:ID]:PROGRAM",
    .help = "At a function of the kernel, with typed `args`. Cheaper than a kprobe",
    .least_parts = 1,
    .most_parts = 3,
    .is_listed_by_default = true,
    .order = NEWEST_RUNS_FIRST,
    .expand = expand_fentry,
    .describe = describe_fentry,
    .named_arguments = find_arguments,
    .program_type = BPF_PROG_TYPE_TRACING,
    .load = btf_hook_load,
    .attach_point = attach_fentry,
};

const struct provider provider_fexit = {
    .kind = PROBE_FEXIT,
    .short_name = "fr",
    .old_name = "kretfunc",
    .forms = "fexit[:MODULE]:FUNCTION fexit:bpf[:ID]:PROGRAM",
    .help = "When a function of the kernel returns, with typed `args` and `retval`",
    .least_parts = 1,
    .most_parts = 3,
    .is_return = true,
    .order = NEWEST_RUNS_FIRST,
    .expand = expand_fentry,
    .describe = describe_fentry,
    .named_arguments = find_arguments,
    .result = find_result,
    .program_type = BPF_PROG_TYPE_TRACING,
    .load = btf_hook_load,
    .attach_point = attach_fentry,
};
