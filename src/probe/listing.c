/* What -l and --info print. */
#include "base/text.h"
#include "probe/btf_hook.h"
#include "probe/kernel_functions.h"
#include "probe/link.h"

#include <glob.h>
#include <sys/utsname.h>

void describe_parameters(const struct signature *signature, size_t first, struct buffer *out)
{
    for (size_t i = first; i < signature->count; i++) {
        buffer_append_string(out, "    ");
        text_append_printable(out, signature->parameters[i].declaration);
        buffer_append_byte(out, '\n');
    }
}

struct error *machine_list_pattern(struct machine *machine, const struct probe_pattern *pattern,
                                   bool is_verbose, struct buffer *out)
{
    struct attach_points points;

    TRY(providers_expand(machine, pattern, true, &points));
    for (size_t i = 0; i < points.count; i++) {
        const struct attach_point *point = &points.items[i];
        const struct provider *provider = provider_of(point->kind);

        if (((const struct site *)point->detail)->is_repeat)
            continue;
        text_append_printable(out, point->name);
        buffer_append_byte(out, '\n');
        if (is_verbose && provider->describe)
            provider->describe(machine, point, out);
    }
    return NULL;
}

struct type_search {
    struct arena *arena;
    const char *pattern;
    VECTOR(const char *) names;
};

static void consider_type(void *context, const char *name)
{
    struct type_search *search = context;

    if (pattern_matches(search->pattern, name))
        VECTOR_PUSH(&search->names, arena_strdup(search->arena, name));
}

static struct error *list_types(struct machine *machine, const char *pattern, bool is_verbose,
                                struct buffer *out)
{
    struct type_search search = {.arena = machine->arena, .pattern = pattern};

    TRY(kernel_types_check(machine->target.kernel));
    kernel_types_each_name(machine->target.kernel, consider_type, &search);
    VECTOR_SORT(&search.names, text_compare);
    VECTOR_EACH (name, &search.names) {
        if (name > search.names.items && strcmp(name[0], name[-1]) == 0)
            continue;
        if (is_verbose)
            kernel_types_append_definition(machine->target.kernel, *name, out);
        else
            buffer_printf(out, "%s\n", *name);
    }
    VECTOR_FREE(&search.names);
    return NULL;
}

/* Takes the text up to a separator that is outside quotes. `*rest` is NULL after the last piece. */
static char *split_off(char **rest, char separator)
{
    char *piece = *rest;
    bool is_quoted = false;

    for (char *at = piece; *at; at++) {
        is_quoted ^= *at == '"';
        if (*at == separator && !is_quoted) {
            *at = '\0';
            *rest = at + 1;
            return piece;
        }
    }
    *rest = NULL;
    return piece;
}

/* Drops quotes, and spaces that are at either end or doubled. */
static char *tidy(char *text)
{
    char *end = text;

    for (const char *at = text; *at; at++) {
        if (*at != '"' && !(*at == ' ' && (end == text || at[1] == ' ' || !at[1])))
            *end++ = *at;
    }
    *end = '\0';
    return text;
}

static struct error *list_piece(struct machine *machine, char *text, bool is_verbose,
                                struct buffer *out)
{
    SCOPED_VECTOR(const char *) parts = {0};

    text += strspn(text, " ");
    if (text_starts_with(text, "struct ") || text_starts_with(text, "union ") ||
        text_starts_with(text, "enum "))
        return list_types(machine, tidy(text), is_verbose, out);
    if (!strchr(text, ':'))
        VECTOR_PUSH(&parts, "*");
    while (text)
        VECTOR_PUSH(&parts, tidy(split_off(&text, ':')));
    if (!*VECTOR_LAST(&parts))
        VECTOR_LAST(&parts) = "*";
    return machine_list_pattern(
        machine, &(struct probe_pattern){.parts = parts.items, .part_count = parts.count},
        is_verbose, out);
}

struct error *machine_list(struct machine *machine, const char *text, bool is_verbose,
                           struct buffer *out)
{
    for (char *rest = arena_strdup(machine->arena, text ? text : ""); rest;)
        TRY(list_piece(machine, split_off(&rest, ','), is_verbose, out));
    return NULL;
}

struct fact {
    const char *name;
    bool is_true;
};

static void append_facts(struct buffer *out, const char *title, const struct fact *facts,
                         size_t count)
{
    buffer_printf(out, "\n%s\n", title);
    for (size_t i = 0; i < count; i++) {
        SCOPED_FREE char *text =
            xasprintf("%s: %s", facts[i].name, facts[i].is_true ? "yes" : "no");

        buffer_printf(out, i % 2 || i + 1 == count ? "  %s\n" : "  %-31s", text);
    }
}

static bool has_source(const char *source)
{
    struct perf_event_attr attributes;

    return !failed(link_probe_attributes(source, false, &attributes));
}

static bool has_module_btf(void)
{
    glob_t files = {0};
    bool has_any = glob("/sys/kernel/btf/*", 0, NULL, &files) == 0 && files.gl_pathc > 1;

    globfree(&files);
    return has_any;
}

/* Whether a program loads for a function that every kernel with such programs has. */
static bool has_hook(struct machine *machine, enum probe_kind kind, const char *function,
                     enum bpf_func_id helper)
{
    struct btf_site site = {0};
    CLEANUP(btf_hook_close) struct ebpf_hook hook = {0};

    return kernel_types_find_function(machine->target.kernel, "vmlinux", function,
                                      &site.function) &&
           !failed(btf_hook_open(&(struct attach_point){.kind = kind, .detail = &site}, &hook)) &&
           features_allow_helper(&hook, helper);
}

void machine_describe(struct machine *machine, struct buffer *out)
{
    struct features *features = &machine->features;
    const struct fact helpers[] = {
        {"dpath", has_hook(machine, PROBE_FENTRY, "dentry_open", BPF_FUNC_d_path)},
        {"get_tai_ns", features_has(features, KERNEL_TAI_CLOCK)},
        {"get_func_ip", features_has(features, KERNEL_FUNCTION_ADDRESS)},
        {"lookup_percpu_elem", features_has(features, KERNEL_PER_CPU_LOOKUP)},
        {"loop", features_has(features, KERNEL_LOOP)},
        {"get_attach_cookie", features_has(features, KERNEL_COOKIES)},
    };
    const struct fact kernel[] = {
        {"btf", !failed(kernel_types_check(machine->target.kernel))},
        {"module btf", has_module_btf()},
    };
    const struct fact probes[] = {
        {"kprobe_multi", features_has(features, KERNEL_KPROBE_MULTI)},
        {"uprobe_multi", features_has(features, KERNEL_UPROBE_MULTI)},
        {"kprobe_session", false}, /* entries and returns are separate programs */
        {"iter", has_hook(machine, PROBE_ITERATOR, "bpf_iter_task", BPF_FUNC_ktime_get_ns)},
        {"kprobe", has_source("kprobe")},
        {"uprobe", has_source("uprobe")},
        {"fentry", !failed(kernel_functions_check_tracer()) &&
                       has_hook(machine, PROBE_FENTRY, "vfs_read", BPF_FUNC_ktime_get_ns)},
    };
    struct utsname system = {0};

    uname(&system);
    buffer_printf(out, "System\n  OS: %s %s %s\n  Arch: %s\n", system.sysname, system.release,
                  system.version, system.machine);
    buffer_append_string(out, "\nBuild\n  version: hotline " HOTLINE_VERSION
                              "\n  libdw (DWARF support): yes"
                              "\n  dwunwind (DWARF stack unwinding): yes\n");
    append_facts(out, "Kernel helpers", helpers, COUNT_OF(helpers));
    append_facts(out, "Kernel features", kernel, COUNT_OF(kernel));
    append_facts(out, "Probe types", probes, COUNT_OF(probes));
}
