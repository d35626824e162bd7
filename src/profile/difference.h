/* What changed between two tallies of one profile, function by function. */
#pragma once

#include "profile/noise.h"
#include "profile/tally.h"

/* Shares run from 0 to 1. */
struct share_change {
    double before;
    double after;
    double noise; /* a change of up to this much may be chance */
};

static inline double change_of(struct share_change share)
{
    return share.after - share.before;
}

static inline bool is_beyond_noise(struct share_change share)
{
    return change_of(share) > share.noise || change_of(share) < -share.noise;
}

static inline bool grew_beyond(struct share_change share, double limit)
{
    return change_of(share) > limit && is_beyond_noise(share);
}

enum {
    TONE_STEPS = 3 /* of blue, and of red. The tone between them is for noise. */
};

/* From 0, the deepest blue, to the deepest red. */
unsigned tone_of_change(struct share_change share);

struct function_change {
    uint32_t function;
    bool is_kernel;
    struct share_change self;
    struct share_change total;
};

struct difference {
    struct profile *profile;
    const struct tally *before;
    const struct tally *after;
    /* How many samples of equal weight each is worth. */
    double samples_before;
    double samples_after;
    struct spread spread;
    /* Changes of self beyond noise, then those of total, then the rest: each largest first. */
    VECTOR(struct function_change) functions;
};

/* Both tallies are of `profile`, and have some weight. */
void difference_init(struct difference *difference, struct profile *profile,
                     const struct tally *before, const struct tally *after, double least_spread);
void difference_deinit(struct difference *difference);

/* For any other pair of weights. `deviations` is from `noise_deviations`. */
struct share_change difference_judge(const struct difference *difference, uint64_t before,
                                     uint64_t after, double deviations);

/* The total of a function that is new does not count: a wrapper has a large one and costs nothing.
 */
static inline bool function_grew_beyond(const struct function_change *row, double limit)
{
    return grew_beyond(row->self, limit) ||
           (row->total.before > 0 && grew_beyond(row->total, limit));
}
