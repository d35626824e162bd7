/* Samples a target with the best means that work, and delivers batches of records. */
#pragma once

#include "runtime/python.h"
#include "sample/counters.h"

struct sampler;

bool sampler_may_see_kernel(void);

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
    bool times_waits;       /* itself, rather than report each switch */
    bool lacks_user_stacks; /* so the kernel walks them, by frame pointer */
    struct python_connector python;
    struct unwind_tables *tables;
    uint32_t row_capacity;
};

struct sampler_facts sampler_describe(const struct sampler *sampler);

void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

void sampler_list_threads(const struct sampler *sampler, const struct tracker *tracker,
                          struct task_ids *threads);
/* Of a target that is a cgroup. Returns false for any other, or if the list is not whole. */
bool sampler_list_members(const struct sampler *sampler, struct proc_tasks *processes);
/* Starts a request for waits. `threads` are taken to have been as they are from `since_ns` on. */
void sampler_start_waits(struct sampler *sampler, const struct task_ids *threads,
                         uint64_t since_ns);
/* What each thread is doing now, if the sampler times waits itself. */
void sampler_read_waits(struct sampler *sampler, struct thread_states *states);
/* For a thread that is gone without an exit. */
void sampler_forget_waiter(struct sampler *sampler, uint32_t tid);
/* Call after each batch, with how many stacks of waits it had. The perf sampler takes them at every
 * switch or at none, so it is turned off for a while when they come too fast. */
void sampler_ration_stacks(struct sampler *sampler, size_t taken);
bool sampler_has_thinned_waits(const struct sampler *sampler);
/* Whether waits may now begin and end without a stack, unless their threads are looked at. */
bool sampler_misses_stacks(const struct sampler *sampler);

/* A change of rate takes new events, as the kernel passes none on to those that were inherited, and
 * would go on giving a clock's samples the old period. The first call opens them, on `threads` if
 * the sampler follows tasks, in place of any that wait already. The second changes over. */
struct error *sampler_prepare_frequency(struct sampler *sampler, uint64_t frequency,
                                        const struct proc_tasks *threads) MUST_CHECK;
void sampler_change_frequency(struct sampler *sampler);

/* Readable when there is a batch to take. */
int sampler_fd(const struct sampler *sampler);
/* With `up_to_now`, the batch also has what would have come with the next one. False if
 * there was no room for all of that, which only a frugal request meets. */
bool sampler_take(struct sampler *sampler, bool up_to_now, struct record_batch *batch);

/* Tells the kernel half which mappings the process's stacks pass through, or that it is gone. */
void sampler_publish(struct sampler *sampler, struct process *process);
void sampler_withdraw(struct sampler *sampler, struct process *process);

struct sampler_totals {
    uint64_t lost[SAMPLED_EVENT_LIMIT];
    uint64_t throttles;
    struct counter_total counters[COUNTER_COUNT];
};

void sampler_read_totals(struct sampler *sampler, struct sampler_totals *totals);
