/* kprobe and kretprobe: any instruction of the kernel, and a function's return. */
#include "arch/code_scan.h"
#include "base/text.h"
#include "probe/kernel_functions.h"
#include "probe/link.h"
#include "probe/registers.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    /* A multi-link follows only two calls at once for each function and CPU. With fewer functions
     * than this, it would miss returns that separate probes see. */
    LEAST_FOR_MULTI_LINK = 5
};

struct kprobe {
    struct site site;
    const char *module; /* NULL for whichever has the function */
    uint64_t offset;    /* or, with no function, the address */
};

static void add_kprobe(struct probe_search *search, const char *module, const char *function,
                       uint64_t offset, bool is_optional)
{
    const struct kprobe *kprobe = ARENA_NEW(search->arena, struct kprobe, .module = module,
                                            .offset = offset, .site.is_optional = is_optional);
    SCOPED_BUFFER(name);

    if (module)
        buffer_printf(&name, "%s:", module);
    buffer_append_string(&name, function ? function : "");
    if (offset || !function)
        buffer_printf(&name, "%s%" PRIu64, function ? "+" : "", offset);
    search_add(search, kprobe, "%s", buffer_string(&name))->function = function;
}

static struct error *add_matches(struct probe_search *search, const char *module,
                                 struct function_place place)
{
    const struct kernel_functions *functions;
    size_t first = search->points.count;

    TRY(kernel_functions_read(search->machine, &functions));
    VECTOR_EACH (function, &functions->list) {
        if (pattern_matches(place.function, function->name) && !strstr(function->name, ".part.") &&
            (!module || pattern_matches(module, function->module)))
            add_kprobe(search, module ? function->module : NULL, function->name, place.offset,
                       true);
    }
    search_sort_from(search, first);
    return NULL;
}

static bool is_in_module(const char *module)
{
    return module && strcmp(module, "vmlinux") != 0;
}

static struct error *add_exact(struct probe_search *search, const char *module,
                               struct function_place place)
{
    const struct machine_options *options = search->machine->options;
    SCOPED_FREE char *module_folder = xasprintf("/sys/module/%s", module ? module : "");

    if (is_in_module(module) && access(module_folder, F_OK) != 0) {
        struct error *error =
            error_new("specified module %s in probe %s:%s:%s is not loaded.", module,
                      probe_kind_name(search->provider->kind), module, place.function);

        error->number = ENOENT;
        return error_hint(error, "load it with: modprobe %s", module);
    }
    if (!kernel_functions_has(search->machine, module, place.function, &search->suggestion)) {
        if (options->config->missing_probes != TOLERANCE_SILENT)
            warn_at(options->warnings, search->span,
                    "%s is not traceable (either non-existing, inlined, or marked as \"notrace\"); "
                    "attaching to it will likely fail",
                    place.function);
        if (!options->allows_unsafe)
            return NULL;
    }
    add_kprobe(search, module, place.function, place.offset, false);
    return NULL;
}

static struct error *expand_kprobe(struct probe_search *search)
{
    const char *module = search->count == 2 && *search->parts[0] ? search->parts[0] : NULL;
    struct function_place place =
        pattern_parse_place(search->arena, search->parts[search->count - 1]);
    struct perf_event_attr attributes;

    if (place.has_offset && search->provider->is_return)
        return error_new("Offset not allowed");
    if (place.offset % code_alignment())
        return error_hint(error_new("Could not add kprobe into middle of instruction"),
                          "instructions start at multiples of %u", code_alignment());
    if (place.function && !*place.function)
        return error_new("kprobes should be attached to a function or an address");
    if (!place.function && !search->machine->options->allows_unsafe)
        return error_new("Probing by address requires --unsafe");
    TRY(link_probe_attributes("kprobe", false, &attributes));
    if (!place.function) {
        add_kprobe(search, NULL, NULL, place.offset, false);
        return NULL;
    }
    if (search->is_listing || pattern_has_wildcard(place.function) ||
        (module && pattern_has_wildcard(module)))
        return add_matches(search, module, place);
    return add_exact(search, module, place);
}

static bool find_signature(struct machine *machine, const struct attach_point *point,
                           struct signature *signature)
{
    const struct kprobe *kprobe = point->detail;
    struct kernel_function function;

    if (!point->function || !kernel_types_find_function(machine->target.kernel, kprobe->module,
                                                        point->function, &function))
        return false;
    *signature = kernel_types_signature(machine->target.kernel, &function);
    return true;
}

static void describe_entry(struct machine *machine, const struct attach_point *point,
                           struct buffer *out)
{
    struct signature signature;

    if (!find_signature(machine, point, &signature))
        return;
    for (size_t i = 0; i < signature.count; i++) {
        const struct parameter *parameter = &signature.parameters[i];
        size_t type_length = strlen(parameter->declaration) - strlen(parameter->name);

        buffer_printf(out, "    %.*sarg%zu\n", (int)type_length, parameter->declaration, i);
    }
}

static void describe_return(struct machine *machine, const struct attach_point *point,
                            struct buffer *out)
{
    struct signature signature;

    if (find_signature(machine, point, &signature))
        buffer_printf(out, "    %s\n",
                      signature.result.type->kind == TYPE_VOID ? "void"
                                                               : signature.result.declaration);
}

static bool suits_multi_link(const struct attach_points *points)
{
    for (size_t i = 0; i < points->count; i++) {
        const struct kprobe *kprobe = points->items[i].detail;

        if (!points->items[i].function || kprobe->offset || is_in_module(kprobe->module))
            return false;
    }
    return points->count >= LEAST_FOR_MULTI_LINK;
}

static struct error *load_kprobes(struct machine *machine, struct loaded_program *loaded)
{
    struct ebpf_hook hook = {.type = BPF_PROG_TYPE_KPROBE};

    loaded->uses_multi_link = suits_multi_link(&loaded->program->points) &&
                              features_has(&machine->features, KERNEL_KPROBE_MULTI);
    if (loaded->uses_multi_link)
        hook.attach_type = ATTACH_KPROBE_MULTI;
    return program_load(loaded, &hook, 0, loaded->program->points.count);
}

static struct error *explain(struct error *error)
{
    if (error && error->number == EILSEQ) {
        error_free(error);
        return error_new("Possible attachment attempt in the middle of an instruction, try a "
                         "different offset.");
    }
    if (error && error->number == EADDRNOTAVAIL)
        return error_hint(error, "several functions have that name: give the address of one, from "
                                 "/proc/kallsyms, with --unsafe");
    if (error && error->number == EINVAL)
        return error_hint(error, "the kernel forbids probes in some functions: try its caller");
    return error;
}

static struct error *attach_event(struct machine *machine, const struct loaded_program *loaded,
                                  size_t index)
{
    const struct attach_point *point = program_point(loaded, index);
    const struct kprobe *kprobe = point->detail;
    SCOPED_FREE char *qualified =
        is_in_module(kprobe->module) ? xasprintf("%s:%s", kprobe->module, point->function) : NULL;
    struct perf_event_attr attributes;

    TRY(link_probe_attributes("kprobe", loaded->provider->is_return, &attributes));
    attributes.kprobe_func = (uintptr_t)(qualified ? qualified : point->function);
    attributes.probe_offset = kprobe->offset;
    return explain(link_event(machine, loaded, index, attributes, link_any_cpu(0)));
}

static struct error *attach_kprobes(struct machine *machine, struct loaded_program *loaded)
{
    SCOPED_VECTOR(uint64_t) names = {0};
    SCOPED_VECTOR(uint64_t) indexes = {0};

    if (!loaded->uses_multi_link)
        return program_attach_each(machine, loaded, attach_event);
    for (size_t i = 0; i < loaded->program->points.count; i++) {
        VECTOR_PUSH(&names, (uintptr_t)program_point(loaded, i)->function);
        VECTOR_PUSH(&indexes, i);
    }
    return link_many(machine, loaded, multi_link_kprobes,
                     (struct multi_link){
                         .program = program_fd(loaded, 0),
                         .is_return = loaded->provider->is_return,
                         .count = names.count,
                         .places = names.items,
                         .cookies = indexes.items,
                     });
}

const struct provider provider_kprobe = {
    .kind = PROBE_KPROBE,
    .short_name = "k",
    .forms = "kprobe[:MODULE]:FUNCTION[+OFFSET] kprobe:ADDRESS",
    .help = "At a function or an instruction of the kernel",
    .least_parts = 1,
    .most_parts = 2,
    .is_listed_by_default = true,
    .order = NEWEST_RUNS_FIRST,
    .expand = expand_kprobe,
    .describe = describe_entry,
    .numbered_argument = find_register_argument,
    .program_type = BPF_PROG_TYPE_KPROBE,
    .load = load_kprobes,
    .attach_program = attach_kprobes,
};

const struct provider provider_kretprobe = {
    .kind = PROBE_KRETPROBE,
    .short_name = "kr",
    .forms = "kretprobe[:MODULE]:FUNCTION kretprobe:ADDRESS",
    .help = "When a function of the kernel returns",
    .least_parts = 1,
    .most_parts = 2,
    .is_return = true,
    .expand = expand_kprobe,
    .describe = describe_return,
    .result = find_register_result,
    .program_type = BPF_PROG_TYPE_KPROBE,
    .load = load_kprobes,
    .attach_program = attach_kprobes,
};
