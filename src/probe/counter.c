/* software and hardware: probes that fire each time a counter has gone up by so much. */
#include "base/suggestion.h"
#include "probe/link.h"

#include <errno.h>
#include <inttypes.h>

struct event {
    enum probe_kind kind;
    const char *name;
    const char *alias;
    uint64_t config;
    uint64_t default_period;
};

/* clang-format off */
#define SOFTWARE(name, alias, id, period) {PROBE_SOFTWARE, name, alias, PERF_COUNT_SW_##id, period}
#define HARDWARE(name, alias, id, period) {PROBE_HARDWARE, name, alias, PERF_COUNT_HW_##id, period}
/* clang-format on */

static const struct event EVENTS[] = {
    SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS, 1),
    SOFTWARE("bpf-output", NULL, BPF_OUTPUT, 1),
    SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES, 1000),
    SOFTWARE("cpu-clock", "cpu", CPU_CLOCK, 1000000),
    SOFTWARE("cpu-migrations", NULL, CPU_MIGRATIONS, 1),
    SOFTWARE("dummy", NULL, DUMMY, 1),
    SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS, 1),
    SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ, 1),
    SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN, 100),
    SOFTWARE("page-faults", "faults", PAGE_FAULTS, 100),
    SOFTWARE("task-clock", NULL, TASK_CLOCK, 1),
    HARDWARE("backend-stalls", NULL, STALLED_CYCLES_BACKEND, 1000000),
    HARDWARE("branch-instructions", "branches", BRANCH_INSTRUCTIONS, 100000),
    HARDWARE("branch-misses", NULL, BRANCH_MISSES, 100000),
    HARDWARE("bus-cycles", NULL, BUS_CYCLES, 100000),
    HARDWARE("cache-misses", NULL, CACHE_MISSES, 1000000),
    HARDWARE("cache-references", NULL, CACHE_REFERENCES, 1000000),
    HARDWARE("cpu-cycles", "cycles", CPU_CYCLES, 1000000),
    HARDWARE("frontend-stalls", NULL, STALLED_CYCLES_FRONTEND, 1000000),
    HARDWARE("instructions", NULL, INSTRUCTIONS, 1000000),
    HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES, 1000000),
};

struct counter {
    struct site site;
    const struct event *event;
    uint64_t period;
};

static struct error *find_event(enum probe_kind kind, const char *name, const struct event **event)
{
    struct suggestion suggestion = {.typed = name};

    if (pattern_has_wildcard(name))
        return error_new("wildcards are not allowed for %s probe type", probe_kind_name(kind));
    for (*event = EVENTS; *event < EVENTS + COUNT_OF(EVENTS); ++*event) {
        if ((*event)->kind != kind)
            continue;
        if (strcmp(name, (*event)->name) == 0 ||
            ((*event)->alias && strcmp(name, (*event)->alias) == 0))
            return NULL;
        suggestion_consider(&suggestion, (*event)->name);
    }

    struct error *error = error_new("%s is not a %s probe", name, probe_kind_name(kind));

    return suggestion.best ? error_hint(error, "did you mean %s?", suggestion.best)
                           : error_hint(error, "list them with -l '%s:*'", probe_kind_name(kind));
}

static struct error *expand_counter(struct probe_search *search)
{
    struct counter *counter = arena_alloc(search->arena, sizeof(*counter));
    const char *name = search->parts[0];
    const char *period = search->count == 2 ? search->parts[1] : "";

    TRY(find_event(search->provider->kind, name, &counter->event));
    if (*period && strcmp(period, "*") != 0 && !pattern_parse_number(period, &counter->period))
        return error_new("Invalid count for %s probe: '%s' is not a number",
                         probe_kind_name(search->provider->kind), period);
    if (counter->period) {
        search_add(search, counter, "%s:%" PRIu64, name, counter->period)->function = name;
    } else {
        counter->period = counter->event->default_period;
        search_add(search, counter, "%s", name)->function = name;
    }
    return NULL;
}

static void list_events(struct probe_search *search)
{
    size_t first = search->points.count;

    for (const struct event *event = EVENTS; event < EVENTS + COUNT_OF(EVENTS); event++) {
        if (event->kind != search->provider->kind)
            continue;
        search_list_event(search, event->name);
        if (event->alias)
            search_list_event(search, event->alias);
    }
    search_sort_from(search, first);
}

static struct error *attach_counter(struct machine *machine, const struct loaded_program *loaded,
                                    size_t index)
{
    const struct counter *counter = program_point(loaded, index)->detail;
    bool is_hardware = counter->event->kind == PROBE_HARDWARE;
    struct perf_event_attr attributes = {
        .type = is_hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
        .config = counter->event->config,
        .sample_period = counter->period,
    };
    struct error *error = link_event_everywhere(machine, loaded, index, attributes);

    if (!error || !is_hardware || (error->number != ENOENT && error->number != EOPNOTSUPP))
        return error;
    error_free(error);
    return error_hint(error_new("This machine has no hardware counter for %s; few virtual machines "
                                "have any",
                                counter->event->name),
                      "sample by time instead, with profile:hz:99");
}

/* Clocks expire in the order in which they were started. Other events go down a list. */
static enum attach_order order_of_software(const struct loaded_program *loaded)
{
    const struct counter *counter = program_point(loaded, 0)->detail;
    uint64_t config = counter->event->config;

    return config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK
               ? OLDEST_RUNS_FIRST
               : NEWEST_RUNS_FIRST;
}

const struct provider provider_software = {
    .kind = PROBE_SOFTWARE,
    .short_name = "s",
    .forms = "software:EVENT[:COUNT]",
    .help = "Once in so many of the kernel's own events, such as page faults",
    .least_parts = 1,
    .most_parts = 2,
    .is_listed_by_default = true,
    .order_of = order_of_software,
    .expand = expand_counter,
    .list = list_events,
    .program_type = BPF_PROG_TYPE_PERF_EVENT,
    .attach_point = attach_counter,
};

const struct provider provider_hardware = {
    .kind = PROBE_HARDWARE,
    .short_name = "h",
    .forms = "hardware:EVENT[:COUNT]",
    .help = "Once in so many of the processor's events, such as cache misses",
    .least_parts = 1,
    .most_parts = 2,
    .is_listed_by_default = true,
    .expand = expand_counter,
    .list = list_events,
    .program_type = BPF_PROG_TYPE_PERF_EVENT,
    .attach_point = attach_counter,
};
