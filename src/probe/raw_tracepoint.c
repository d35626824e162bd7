/* rawtracepoint: a tracepoint's arguments as the kernel passed them, before any record is made. */
#include "base/suggestion.h"
#include "base/text.h"
#include "probe/btf_hook.h"
#include "probe/link.h"
#include "probe/registers.h"

#include <bpf/bpf.h>

/* Functions that every tracepoint has, whose parameters are one of their own and then its. The
 * first is only in newer kernels, and the second is at times missing from BTF. */
static const char *const PREFIXES[] = {"__probestub_", "__traceiter_"};

struct scan {
    struct probe_search *search;
    const char *module;
    struct suggestion event;
};

static void add_event(struct probe_search *search, const struct kernel_function *function,
                      const char *event)
{
    const struct btf_site *site =
        ARENA_NEW(search->arena, struct btf_site, .function = *function,
                  .site.is_optional = pattern_has_wildcard(search->parts[search->count - 1]));

    search_add(search, site, "%s:%s", function->module, event)->function = event;
}

static void consider(void *context, const struct kernel_function *function)
{
    struct scan *scan = context;

    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        if (!text_starts_with(function->name, PREFIXES[i]) ||
            !pattern_matches(scan->module, function->module))
            continue;

        const char *event = function->name + strlen(PREFIXES[i]);

        if (pattern_matches(scan->event.typed, event))
            add_event(scan->search, function, event);
        else
            suggestion_consider(&scan->event, event);
    }
}

static bool add_from_vmlinux(const struct scan *scan)
{
    for (size_t i = 0; i < COUNT_OF(PREFIXES) && pattern_matches(scan->module, "vmlinux"); i++) {
        SCOPED_FREE char *name = xasprintf("%s%s", PREFIXES[i], scan->event.typed);
        struct kernel_function function;

        if (kernel_types_find_function(scan->search->machine->target.kernel, "vmlinux", name,
                                       &function)) {
            add_event(scan->search, &function, scan->event.typed);
            return true;
        }
    }
    return false;
}

static struct error *expand_raw_tracepoint(struct probe_search *search)
{
    struct scan scan = {search, search->count == 2 ? search->parts[0] : "*",
                        .event.typed = search->parts[search->count - 1]};
    struct error *error = kernel_types_check(search->machine->target.kernel);
    size_t first = search->points.count;

    if (error)
        return error_context(error, "rawtracepoints require kernel BTF");
    if (!add_from_vmlinux(&scan))
        kernel_types_each_function(search->machine->target.kernel, consider, &scan);
    search_sort_from(search, first);
    search->suggestion = scan.event.best;
    return NULL;
}

static void describe_raw_tracepoint(struct machine *machine, const struct attach_point *point,
                                    struct buffer *out)
{
    struct signature signature = btf_site_signature(machine, point);

    describe_parameters(&signature, 1, out);
}

static struct error *find_arguments(struct machine *machine, const struct attach_point *point,
                                    struct arguments *arguments)
{
    struct signature signature = btf_site_signature(machine, point);
    int32_t size;

    *arguments = btf_place_arguments(machine->arena, &signature, 1, true, &size);
    return NULL;
}

static struct error *find_argument(struct machine *machine, const struct attach_point *point,
                                   unsigned number, struct argument *argument)
{
    struct signature signature = btf_site_signature(machine, point);
    size_t count = signature.count - 1;

    if (number >= count)
        return error_new("There is no arg%u: %s has %zu", number, point->name, count);

    const struct type *type =
        btf_trusted_type(machine->arena, signature.parameters[number + 1].type);

    *argument =
        (struct argument){.type = type->is_trusted ? type : type_of_word(machine->arena, SPACE_ANY),
                          .kind = OPERAND_CONTEXT,
                          .offset = (int32_t)(number * sizeof(uint64_t))};
    return NULL;
}

/* Only a program that is loaded for one tracepoint is told the types of its arguments. */
static struct error *load_raw_tracepoint(struct machine *machine, struct loaded_program *loaded)
{
    const struct attach_points *points = &loaded->program->points;

    if (!loaded->program->has_typed_pointers)
        return program_load(loaded, &(struct ebpf_hook){.type = BPF_PROG_TYPE_RAW_TRACEPOINT}, 0,
                            points->count);
    for (size_t i = 0; i < points->count; i++) {
        struct attach_point point = points->items[i];
        struct btf_site site = *(const struct btf_site *)point.detail;
        SCOPED_FREE char *name = xasprintf("btf_trace_%s", point.function);
        CLEANUP(btf_hook_close) struct ebpf_hook hook = {0};

        if (!kernel_types_find_function_type(machine->target.kernel, site.function.module, name,
                                             &site.function))
            return error_new("BTF does not describe %s", point.name);
        point.detail = &site;
        TRY(btf_hook_open(&point, &hook));
        hook.attach_type = BPF_TRACE_RAW_TP;
        TRY(program_load(loaded, &hook, i, 1));
    }
    return NULL;
}

static struct error *attach_raw_tracepoint(struct machine *machine,
                                           const struct loaded_program *loaded, size_t index)
{
    const char *event =
        loaded->program->has_typed_pointers ? NULL : program_point(loaded, index)->function;

    return link_keep(machine, bpf_raw_tracepoint_open(event, program_fd(loaded, index)));
}

const struct provider provider_raw_tracepoint = {
    .kind = PROBE_RAW_TRACEPOINT,
    .short_name = "rt",
    .forms = "rawtracepoint[:MODULE]:EVENT",
    .help = "At a tracepoint, with the kernel's own arguments. Cheaper than `tracepoint`",
    .least_parts = 1,
    .most_parts = 2,
    .is_listed_by_default = true,
    .expand = expand_raw_tracepoint,
    .describe = describe_raw_tracepoint,
    .named_arguments = find_arguments,
    .numbered_argument = find_argument,
    .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
    .load = load_raw_tracepoint,
    .attach_point = attach_raw_tracepoint,
};
