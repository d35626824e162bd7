#include "sys/event_kind.h"

#include "base/file.h"
#include "base/text.h"
#include "sys/perf_event.h"
#include "sys/tracefs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct named_event {
    const char *name;
    const char *alias;
    uint32_t type;
    uint64_t config;
};

/* clang-format off */
#define SOFTWARE(name, alias, id) {name, alias, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id}
#define HARDWARE(name, alias, id) {name, alias, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id}
#define CACHE_EVENT(name, id, operation, result)                                             \
    {name, NULL, PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##id |                              \
     PERF_COUNT_HW_CACHE_OP_##operation << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16}
#define CACHE(name, id)                                         \
    CACHE_EVENT(name "-loads", id, READ, ACCESS),               \
    CACHE_EVENT(name "-load-misses", id, READ, MISS),           \
    CACHE_EVENT(name "-stores", id, WRITE, ACCESS),             \
    CACHE_EVENT(name "-store-misses", id, WRITE, MISS),         \
    CACHE_EVENT(name "-prefetches", id, PREFETCH, ACCESS),      \
    CACHE_EVENT(name "-prefetch-misses", id, PREFETCH, MISS)
/* clang-format on */

static const struct named_event NAMED_EVENTS[] = {
    SOFTWARE("cpu-clock", NULL, CPU_CLOCK),
    SOFTWARE("task-clock", NULL, TASK_CLOCK),
    SOFTWARE("page-faults", "faults", PAGE_FAULTS),
    SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN),
    SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ),
    SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES),
    SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS),
    SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS),
    SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS),
    SOFTWARE("cgroup-switches", NULL, CGROUP_SWITCHES),
    HARDWARE("cycles", "cpu-cycles", CPU_CYCLES),
    HARDWARE("instructions", NULL, INSTRUCTIONS),
    HARDWARE("cache-references", NULL, CACHE_REFERENCES),
    HARDWARE("cache-misses", NULL, CACHE_MISSES),
    HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-misses", NULL, BRANCH_MISSES),
    HARDWARE("bus-cycles", NULL, BUS_CYCLES),
    HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES),
    HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
    HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND),
    CACHE("L1-dcache", L1D),
    CACHE("L1-icache", L1I),
    CACHE("LLC", LL),
    CACHE("dTLB", DTLB),
    CACHE("iTLB", ITLB),
    CACHE("branch", BPU),
    CACHE("node", NODE),
};

const char *event_kind_name(uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < COUNT_OF(NAMED_EVENTS); i++)
        if (NAMED_EVENTS[i].type == type && NAMED_EVENTS[i].config == config)
            return NAMED_EVENTS[i].name;
    return NULL;
}

static bool machine_has(const struct named_event *event)
{
    struct perf_event_attr attributes = {
        .type = event->type, .config = event->config, .disabled = 1, .exclude_kernel = 1};
    SCOPED_FD fd = perf_event_open(&attributes, (struct perf_scope){.cpu = -1});

    /* A refusal says nothing about the event, and sampling will explain it. */
    return fd >= 0 || errno == EACCES || errno == EPERM || errno == ENOSYS;
}

const char *event_kind_known(size_t index)
{
    return index < COUNT_OF(NAMED_EVENTS) ? NAMED_EVENTS[index].name : NULL;
}

void event_kind_list(bool hardware, struct buffer *names)
{
    for (const struct named_event *event = NAMED_EVENTS;
         event < NAMED_EVENTS + COUNT_OF(NAMED_EVENTS); event++)
        if ((event->type != PERF_TYPE_SOFTWARE) == hardware && machine_has(event))
            buffer_printf(names, "%s%s", names->size ? ", " : "", event->name);
}

static struct error *with_known_events(struct error *error)
{
    SCOPED_BUFFER(names);

    event_kind_list(false, &names);
    event_kind_list(true, &names);
    return error_hint(error, "one that this machine has: %s; or a tracepoint, as GROUP:NAME",
                      buffer_string(&names));
}

static bool is_called(const char *name, size_t length, const char *known)
{
    return known && strncasecmp(name, known, length) == 0 && known[length] == '\0';
}

struct error *event_kind_find(const char *name, struct event_kind *kind)
{
    *kind = (struct event_kind){.user_only = text_ends_with(name, ":u"),
                                .kernel_only = text_ends_with(name, ":k")};

    size_t length = strlen(name) - (kind->user_only || kind->kernel_only ? 2 : 0);

    for (const struct named_event *event = NAMED_EVENTS;
         event < NAMED_EVENTS + COUNT_OF(NAMED_EVENTS); event++) {
        if (!is_called(name, length, event->name) && !is_called(name, length, event->alias))
            continue;
        if (!machine_has(event))
            return with_known_events(error_new("this machine cannot count %s", event->name));
        snprintf(kind->name, sizeof(kind->name), "%s%s", event->name, name + length);
        kind->type = event->type;
        kind->config = event->config;
        return NULL;
    }
    if (!memchr(name, ':', length))
        return with_known_events(error_new("there is no event called '%s'", name));
    *kind = (struct event_kind){.type = PERF_TYPE_TRACEPOINT};
    snprintf(kind->name, sizeof(kind->name), "%s", name);
    return tracefs_find_tracepoint(name, &kind->config);
}

bool event_kind_is_clock(const struct event_kind *kind)
{
    return kind->type == PERF_TYPE_SOFTWARE &&
           (kind->config == PERF_COUNT_SW_CPU_CLOCK || kind->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_kind_needs_kernel(const struct event_kind *kind)
{
    return kind->kernel_only || kind->type == PERF_TYPE_TRACEPOINT ||
           (kind->type == PERF_TYPE_SOFTWARE && (kind->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 kind->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                 kind->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

struct perf_event_attr event_kind_attributes(const struct event_kind *kind)
{
    return (struct perf_event_attr){
        .type = kind->type,
        .config = kind->config,
        .exclude_kernel = kind->user_only,
        .exclude_user = kind->kernel_only,
        .disabled = 1,
    };
}
