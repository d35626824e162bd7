/* The stacks of waiting threads: from a sample taken in the scheduler, or read from outside. */
#pragma once

#include "capture/stack_builder.h"
#include "symbol/kernel_symbols.h"

struct wait_stack {
    uint32_t stack;
    bool is_cut;
    bool is_rough;    /* reading it from outside may give more */
    bool is_in_io;    /* to judge by its kernel frames */
    uint64_t seen_ns; /* 0 for no stack */
};

/* All zeros but for `builder` is ready. */
struct wait_stacks {
    struct stack_builder *builder;
    struct kernel_symbols *kernel;
    struct map roles; /* of kernel addresses */
    struct record_batch batch;
    bool was_refused; /* a look at a blocked thread */
};

void wait_stacks_deinit(struct wait_stacks *stacks);

/* Without the frames of the tracepoint that took it. */
struct wait_stack wait_stack_of_sample(struct wait_stacks *stacks, struct process *process,
                                       const struct record_batch *batch,
                                       const struct record *record);
/* Returns false, and leaves `stack` alone, unless the thread stayed blocked meanwhile. */
bool wait_stack_read(struct wait_stacks *stacks, struct process *process, struct proc_task thread,
                     struct wait_stack *stack);
/* For a wait whose own was not taken. */
struct wait_stack wait_stack_missing(struct profile *profile);

/* Adds the frame that says what the thread is doing. */
uint32_t wait_stack_end(struct profile *profile, uint32_t stack, enum wait_state state);
