#include "sample/counters.h"

#include <unistd.h>

static const struct event_kind KINDS[COUNTER_COUNT] = {
#define COUNTER(label, kind, id)                                           \
    {                                                                      \
        .name = label, .type = PERF_TYPE_##kind, .config = PERF_COUNT_##id \
    }
    [COUNTER_TASK_CLOCK] = COUNTER("task-clock", SOFTWARE, SW_TASK_CLOCK),
    [COUNTER_SWITCHES] = COUNTER("context-switches", SOFTWARE, SW_CONTEXT_SWITCHES),
    [COUNTER_MIGRATIONS] = COUNTER("cpu-migrations", SOFTWARE, SW_CPU_MIGRATIONS),
    [COUNTER_FAULTS] = COUNTER("page-faults", SOFTWARE, SW_PAGE_FAULTS),
    [COUNTER_CYCLES] = COUNTER("cycles", HARDWARE, HW_CPU_CYCLES),
    [COUNTER_INSTRUCTIONS] = COUNTER("instructions", HARDWARE, HW_INSTRUCTIONS),
    [COUNTER_BRANCHES] = COUNTER("branches", HARDWARE, HW_BRANCH_INSTRUCTIONS),
    [COUNTER_BRANCH_MISSES] = COUNTER("branch-misses", HARDWARE, HW_BRANCH_MISSES),
#undef COUNTER
};

static void open_in_scope(struct session *session, struct perf_scope scope)
{
    for (uint32_t index = 0; index < COUNTER_COUNT; index++) {
        struct perf_event_attr attributes = event_kind_attributes(&KINDS[index]);

        attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        if (session->sees_kernel || !event_kind_needs_kernel(&KINDS[index]))
            session_add_event(session, attributes, scope, NULL,
                              (struct open_event){.role = ROLE_COUNTER, .index = index});
    }
}

void counters_open(struct session *session, int tid)
{
    /* They would slow each switch by more than timing it does, or keep the processor's few counters
     * from everyone else for good. */
    if (session->request.mode != MODE_CPU || session->request.is_lasting)
        return;
    if (tid >= 0) {
        open_in_scope(session, session_scope(session, tid, -1));
        return;
    }
    VECTOR_EACH (cpu, &session->cpus.online)
        open_in_scope(session, session_scope(session, -1, *cpu));
}

void counters_read(struct session *session, struct counter_total totals[COUNTER_COUNT])
{
    memset(totals, 0, COUNTER_COUNT * sizeof(*totals));
    VECTOR_EACH (event, &session->events) {
        struct {
            uint64_t value, enabled_ns, running_ns;
        } count;

        if (event->role != ROLE_COUNTER || read(event->fd, &count, sizeof(count)) != sizeof(count))
            continue;
        /* Hardware counters take turns when there are too few. */
        if (KINDS[event->index].type == PERF_TYPE_HARDWARE && count.running_ns)
            count.value = (uint64_t)((double)count.value * (double)count.enabled_ns /
                                     (double)count.running_ns);
        totals[event->index].name = KINDS[event->index].name;
        totals[event->index].value += count.value;
    }
    if (session->records_switches)
        totals[COUNTER_SWITCHES] =
            (struct counter_total){KINDS[COUNTER_SWITCHES].name, session->switches};
}
