#include "probe/provider.h"

#include "base/suggestion.h"
#include "probe/registers.h"

#include <errno.h>
#include <strings.h>

static const struct provider *const PROVIDERS[PROBE_KIND_COUNT] = {
    [PROBE_BEGIN] = &provider_begin,
    [PROBE_END] = &provider_end,
    [PROBE_SELF] = &provider_self,
    [PROBE_TEST] = &provider_test,
    [PROBE_BENCH] = &provider_bench,
    [PROBE_INTERVAL] = &provider_interval,
    [PROBE_PROFILE] = &provider_profile,
    [PROBE_SOFTWARE] = &provider_software,
    [PROBE_HARDWARE] = &provider_hardware,
    [PROBE_WATCHPOINT] = &provider_watchpoint,
    [PROBE_TRACEPOINT] = &provider_tracepoint,
    [PROBE_RAW_TRACEPOINT] = &provider_raw_tracepoint,
    [PROBE_KPROBE] = &provider_kprobe,
    [PROBE_KRETPROBE] = &provider_kretprobe,
    [PROBE_FENTRY] = &provider_fentry,
    [PROBE_FEXIT] = &provider_fexit,
    [PROBE_UPROBE] = &provider_uprobe,
    [PROBE_URETPROBE] = &provider_uretprobe,
    [PROBE_USDT] = &provider_usdt,
    [PROBE_ITERATOR] = &provider_iterator,
};

const struct provider *provider_of(enum probe_kind kind)
{
    return PROVIDERS[kind];
}

/* Case tells short names apart (u and U), and nothing else. */
static bool is_named(const struct provider *provider, const char *name)
{
    return strcasecmp(name, probe_kind_name(provider->kind)) == 0 ||
           (provider->short_name && strcmp(name, provider->short_name) == 0) ||
           (provider->old_name && strcasecmp(name, provider->old_name) == 0);
}

static struct error *find_provider(const char *name, const struct provider **provider)
{
    struct suggestion suggestion = {.typed = name};

    for (enum probe_kind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        *provider = PROVIDERS[kind];
        if (is_named(*provider, name))
            return NULL;
        suggestion_consider(&suggestion, probe_kind_name(kind));
    }

    struct error *error = error_new("Invalid probe type: %s", name);

    return suggestion.best ? error_hint(error, "did you mean %s?", suggestion.best) : error;
}

struct attach_point *search_add(struct probe_search *search, const void *detail, const char *format,
                                ...)
{
    static const struct site PLAIN;
    SCOPED_BUFFER(name);
    va_list arguments;

    buffer_printf(&name, "%s:", probe_kind_name(search->provider->kind));

    size_t prefix_size = name.size;

    va_start(arguments, format);
    buffer_vprintf(&name, format, arguments);
    va_end(arguments);
    if (name.size == prefix_size)
        name.size--;
    VECTOR_PUSH(&search->points, (struct attach_point){
                                     .kind = search->provider->kind,
                                     .name = arena_strdup(search->arena, buffer_string(&name)),
                                     .span = search->span,
                                     .detail = detail ? detail : &PLAIN,
                                 });
    return &VECTOR_LAST(&search->points);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct attach_point *)a)->name, ((const struct attach_point *)b)->name);
}

void search_sort_from(struct probe_search *search, size_t first)
{
    struct attach_point *points = search->points.items;
    size_t kept = first + 1;

    if (search->points.count <= kept)
        return;
    qsort(points + first, search->points.count - first, sizeof(*points), compare_names);
    for (size_t i = kept; i < search->points.count; i++) {
        if (compare_names(&points[i], &points[kept - 1]) != 0)
            points[kept++] = points[i];
    }
    search->points.count = kept;
}

void search_list_event(struct probe_search *search, const char *name)
{
    SCOPED_FREE char *line = xasprintf("%s:", name);

    if (pattern_matches(search->parts[0], line) || pattern_matches(search->parts[0], name))
        search_add(search, NULL, "%s", line);
}

struct error *search_wrong_form(const struct probe_search *search)
{
    const struct provider *provider = search->provider;
    SCOPED_BUFFER(wanted);

    buffer_printf(&wanted, "%zu", provider->least_parts);
    if (provider->most_parts > provider->least_parts)
        buffer_printf(&wanted, " %s %zu",
                      provider->most_parts == provider->least_parts + 1 ? "or" : "to",
                      provider->most_parts);
    return error_hint(error_new("%s probe type requires %s arguments, found %zu",
                                probe_kind_name(provider->kind), buffer_string(&wanted),
                                search->count),
                      "its forms are: %s", provider->forms);
}

static struct error *search_with(struct probe_search *search, const struct provider *provider)
{
    /* These can fill in a binary or a group by themselves, and refuse what they cannot. */
    bool may_be_short = provider->is_in_user_space || provider->kind == PROBE_TRACEPOINT;

    search->provider = provider;
    if (search->is_listing && provider->list) {
        if (search->count)
            provider->list(search);
        return NULL;
    }
    if (search->count > provider->most_parts ||
        search->count < (may_be_short ? 1 : provider->least_parts))
        return search_wrong_form(search);
    return provider->expand(search);
}

static int compare_providers(const void *a, const void *b)
{
    return strcmp(probe_kind_name(*(const enum probe_kind *)a),
                  probe_kind_name(*(const enum probe_kind *)b));
}

/* With a wildcard for the provider, those that cannot make sense of the rest are passed over. */
static void search_with_each(struct probe_search *search, const char *name)
{
    const struct machine_options *options = search->machine->options;
    bool has_binary = (options->pid && !options->child_program) ||
                      (search->count > 1 && strchr(search->parts[0], '/'));
    enum probe_kind kinds[PROBE_KIND_COUNT];

    for (enum probe_kind kind = 0; kind < PROBE_KIND_COUNT; kind++)
        kinds[kind] = kind;
    qsort(kinds, PROBE_KIND_COUNT, sizeof(*kinds), compare_providers);
    for (size_t i = 0; i < PROBE_KIND_COUNT; i++) {
        const struct provider *provider = PROVIDERS[kinds[i]];
        bool is_in_scope =
            provider->is_in_user_space ? has_binary : !has_binary || search->is_listing;

        if (is_in_scope && provider->is_listed_by_default &&
            pattern_matches(name, probe_kind_name(kinds[i])))
            error_free(search_with(search, provider));
    }
}

static struct error *no_matches(const struct probe_search *search, const char *provider_name)
{
    SCOPED_BUFFER(rest);

    for (size_t i = 0; i < search->count; i++)
        buffer_printf(&rest, "%s%s", i ? ":" : "", search->parts[i]);

    struct error *error = error_new("No matches for %s %s.", provider_name, buffer_string(&rest));

    error->number = ENOENT;
    return search->suggestion ? error_hint(error, "did you mean %s?", search->suggestion) : error;
}

static struct error *run_search(struct probe_search *search, const char *name)
{
    const struct provider *provider;

    if (pattern_has_wildcard(name)) {
        if (!search->count) {
            search->parts = ARENA_NEW(search->arena, const char *, name);
            search->count = 1;
            name = "*";
        }
        search_with_each(search, name);
    } else {
        TRY(find_provider(name, &provider));
        TRY(search_with(search, provider));
        name = probe_kind_name(provider->kind);
    }
    return search->points.count || search->is_listing ? NULL : no_matches(search, name);
}

struct error *providers_expand(struct machine *machine, const struct probe_pattern *pattern,
                               bool is_listing, struct attach_points *points)
{
    struct probe_search search = {
        .machine = machine,
        .arena = machine->arena,
        .parts = pattern->parts + 1,
        .count = pattern->part_count - 1,
        .span = pattern->span,
        .is_listing = is_listing,
    };
    struct error *error = run_search(&search, pattern->parts[0]);

    VECTOR_EACH (point, &search.points) {
        if (pattern->label && !is_listing)
            point->name = pattern->label;
    }
    *points = (struct attach_points){ARENA_ITEMS(search.arena, &search.points),
                                     error ? 0 : search.points.count};
    VECTOR_FREE(&search.points);
    return error;
}

static void append_as_code(struct buffer *out, const char *words)
{
    buffer_append_byte(out, '`');
    for (; *words; words++) {
        if (*words == ' ')
            buffer_append_string(out, "`, `");
        else
            buffer_append_byte(out, (uint8_t)*words);
    }
    buffer_append_byte(out, '`');
}

void probe_append_reference(struct buffer *out)
{
    buffer_append_string(out, "| probe | also written | fires |\n|---|---|---|\n");
    for (enum probe_kind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        const struct provider *provider = PROVIDERS[kind];

        buffer_append_string(out, "| ");
        append_as_code(out, provider->forms);
        buffer_append_string(out, " | ");
        if (provider->short_name)
            buffer_printf(out, "`%s`%s", provider->short_name, provider->old_name ? ", " : "");
        if (provider->old_name)
            buffer_printf(out, "`%s`", provider->old_name);
        buffer_printf(out, " | %s |\n", provider->help);
    }
}

static enum address_space space_of(const struct attach_point *point)
{
    return provider_of(point->kind)->is_in_user_space ? SPACE_USER : SPACE_ANY;
}

struct error *find_register_argument(struct machine *machine, const struct attach_point *point,
                                     unsigned number, struct argument *argument)
{
    *argument = registers_argument(machine->arena, number, space_of(point));
    return NULL;
}

struct error *find_register_result(struct machine *machine, const struct attach_point *point,
                                   struct argument *argument)
{
    *argument = registers_result(machine->arena, space_of(point));
    return NULL;
}
