/* Samples a target with the best means that work, and delivers batches of records. */
#pragma once

#include "sample/counters.h"

struct sampler;

/* From here on the target's history is recorded. What `request` points to must outlive it. */
struct error *sampler_open(const struct sample_request *request, const struct procfs *procfs,
                           struct sampler **sampler) MUST_CHECK;
void sampler_close(struct sampler *sampler);

struct sampler_facts {
    const char *name;
    const char *why_not_bpf; /* when that was tried first; else NULL */
    bool sees_kernel;
    bool reports_only_target; /* or else the history of every process */
    bool may_miss_threads;    /* they were being created too fast to be sure of all */
    bool lacks_counters;
    bool follows_tasks; /* with events of their own, rather than each CPU's */
    bool copies_one_stack;
    struct unwind_tables *tables;
    uint32_t row_capacity;
};

struct sampler_facts sampler_describe(const struct sampler *sampler);

void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

/* Readable when there is a batch to take. */
int sampler_fd(const struct sampler *sampler);
/* With `up_to_now`, the batch also has what would have come with the next one. */
void sampler_take(struct sampler *sampler, bool up_to_now, struct batch *batch);

/* Tells the kernel half which mappings the process's stacks pass through, or that it is gone. */
void sampler_publish(struct sampler *sampler, struct process *process);
void sampler_withdraw(struct sampler *sampler, struct process *process);

struct sampler_totals {
    uint64_t lost[SAMPLED_EVENT_LIMIT];
    uint64_t throttles;
    struct counter_total counters[COUNTER_COUNT];
};

void sampler_read_totals(struct sampler *sampler, struct sampler_totals *totals);
