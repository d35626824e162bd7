/* A tally divided by function, by object, by thread and by the reason for a cut stack. */
#pragma once

#include "profile/tally.h"

/* An inlined function has its own row, and the self weight of its code. */
struct function_row {
    uint32_t function;
    bool is_kernel;
    uint64_t self;
    uint64_t total; /* a stack counts once, however often it holds the function */
    /* The line with the most self weight or, failing that, the heaviest call. 0 when unknown. */
    uint32_t file;
    uint32_t line;
};

struct object_row {
    uint32_t object;
    bool is_kernel;
    uint64_t self;
    uint64_t unnamed; /* the part of `self` in functions with no name */
};

struct thread_row {
    uint32_t thread;
    uint64_t weight;
};

/* Rows are sorted heaviest first. */
struct breakdown {
    VECTOR(struct function_row) functions;
    VECTOR(struct object_row) objects;
    VECTOR(struct thread_row) threads;
    uint64_t truncated; /* samples, as are the next */
    uint64_t truncated_by_reason[CUT_REASON_COUNT];
};

/* Takes time in proportion to the profile's stacks. `profile` is the tally's: it gains rows for
 * frames with no name. */
void breakdown_init(struct breakdown *breakdown, struct profile *profile,
                    const struct tally *tally);
void breakdown_deinit(struct breakdown *breakdown);

/* Returns how many samples have a cut stack, and adds them to `by_reason`. */
uint64_t count_truncated(const struct tally *tally, uint64_t by_reason[CUT_REASON_COUNT]);
