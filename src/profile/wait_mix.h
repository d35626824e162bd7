/* How the time in and below a frame divides between running and the kinds of waiting. Pictures
 * colour a frame by that, since the frame that names a wait may be far below. */
#pragma once

#include "profile/call_tree.h"

struct wait_mix {
    uint64_t running;
    uint64_t waiting[LABEL_CPU_WAIT - LABEL_SLEEP + 1];
};

/* Adds a frame's self weight. */
static inline void wait_mix_add(struct wait_mix *mix, enum label_style style, uint64_t self)
{
    *(label_is_wait(style) ? &mix->waiting[style - LABEL_SLEEP] : &mix->running) += self;
}

static inline void wait_mix_merge(struct wait_mix *mix, const struct wait_mix *callee)
{
    mix->running += callee->running;
    for (size_t i = 0; i < COUNT_OF(mix->waiting); i++)
        mix->waiting[i] += callee->waiting[i];
}

static inline uint64_t wait_mix_waiting(const struct wait_mix *mix)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < COUNT_OF(mix->waiting); i++)
        sum += mix->waiting[i];
    return sum;
}

/* The longest kind of wait if most of the time is waiting, or else LABEL_NATIVE. */
static inline enum label_style wait_mix_lead(const struct wait_mix *mix)
{
    size_t longest = 0;

    for (size_t i = 1; i < COUNT_OF(mix->waiting); i++)
        if (mix->waiting[i] > mix->waiting[longest])
            longest = i;
    return wait_mix_waiting(mix) > mix->running ? (enum label_style)(LABEL_SLEEP + longest)
                                                : LABEL_NATIVE;
}

/* The others keep their own colours. */
static inline bool label_shows_waiting(enum label_style style)
{
    return style != LABEL_THREAD && style != LABEL_CUT && style != LABEL_KERNEL &&
           !label_is_wait(style);
}
