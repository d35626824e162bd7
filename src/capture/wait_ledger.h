/* What the files that account for waits share. */
#pragma once

#include "capture/state.h"
#include "capture/wait_stacks.h"

struct waiter {
    struct task_id task;
    uint32_t folder;                 /* in /proc; 0 if not known yet */
    struct wait_record wait;         /* the present state, as far as it is known */
    struct wait_stack stack;         /* the latest seen */
    struct wait_stack earlier_stack; /* which a look replaced, maybe before its wait was counted */
    uint64_t counted_ns;
    uint64_t ran_ns;      /* before the present state, and in no sample yet */
    uint64_t first_ticks; /* its CPU time when sampling began */
    uint32_t running_stack;
    uint64_t unseen_ns[WAIT_CPU + 1]; /* by state: of short waits that had no stack */
};

struct waits {
    struct capture *capture;
    struct procfs procfs;
    struct sampler_facts facts;
    struct wait_stacks stacks;
    struct map waiters; /* by tid */
    struct thread_states states;
    struct map members; /* of a target that is a cgroup, by pid, at `prepared_ns` */
    bool knows_members;
    uint64_t begun_ns;
    uint64_t prepared_ns;
    uint64_t ended_ns;      /* UINT64_MAX while it samples */
    uint64_t looks_paid_ns; /* when the looks so far will have had only their share */
    size_t new_stacks;      /* from the sampler, in this batch */
    bool is_closed;         /* all is counted up to `ended_ns` */
};

/* For a stack that a look has read. Looks are ahead of the records that end waits. */
void waiter_replace_stack(struct waiter *waiter, struct wait_stack stack);

/* Counts what is new of a wait up to its `until_ns`. `seen_by_ns` is the latest that its stack can
 * have been seen. */
void ledger_count_wait(struct waits *waits, struct waiter *waiter, struct wait_record wait,
                       uint64_t seen_by_ns);
/* Counts the running time and the short waits that are still without a stack. */
void ledger_settle(struct waits *waits, struct waiter *waiter, uint64_t time_ns);

static inline bool wait_stack_was_seen(struct wait_stack stack, uint64_t from_ns, uint64_t to_ns)
{
    return stack.seen_ns && stack.seen_ns >= from_ns && stack.seen_ns <= to_ns;
}

static inline bool waiter_has_stack(const struct waiter *waiter, uint64_t since_ns)
{
    return wait_stack_was_seen(waiter->stack, since_ns, UINT64_MAX);
}
