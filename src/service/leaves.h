/* The entries of one or two tallies in the order of an outline, so that the weight below any row is
 * a subtraction. */
#pragma once

#include "service/outline.h"

enum side {
    SIDE_NOW,
    SIDE_BASELINE,
    SIDE_COUNT,
};

enum leaf_order {
    BY_ROW, /* threads are not told apart */
    BY_THREAD_THEN_ROW,
    BY_ROW_THEN_THREAD,
};

struct leaf {
    uint32_t thread_name; /* 0 when threads are not told apart */
    uint32_t row;
};

struct leaves {
    VECTOR(struct leaf) list;     /* distinct, and in order */
    uint64_t *before[SIDE_COUNT]; /* the weight before each, and then the whole; or NULL */
};

/* The baseline may be NULL. */
void leaves_init(struct leaves *leaves, const struct outline *outline,
                 const struct tally *const tallies[SIDE_COUNT], enum leaf_order order);
void leaves_deinit(struct leaves *leaves);

static inline uint64_t leaves_weight(const struct leaves *leaves, enum side side, uint32_t first,
                                     uint32_t end)
{
    return leaves->before[side] ? leaves->before[side][end] - leaves->before[side][first] : 0;
}
