/* How far a share may move between two runs of one program, by chance alone.
 *
 * There are two causes. Sampling is one, and more samples shrink it. The other is that real runs
 * differ, through caches, addresses and neighbours, and no number of samples shrinks that. */
#pragma once

#include <stddef.h>

struct observed_share {
    double share;   /* from 0 to 1 */
    double samples; /* how many of equal weight would have measured it as well */
};

struct share_pair {
    struct observed_share before;
    struct observed_share after;
};

/* The standard deviation of a function's cost from run to run, as a fraction of the cost. */
struct spread {
    double least; /* assumed, since two runs may agree by chance */
    double seen;
};

static inline double spread_size(struct spread spread)
{
    return spread.seen > spread.least ? spread.seen : spread.least;
}

/* How many standard deviations leave a 1% chance that any of `tests` shares is wrongly marked. */
double noise_deviations(size_t tests);

/* The standard deviation of the change in a share. */
double noise_of_change(struct share_pair pair, struct spread spread);

/* The spread that most of these functions show, so that a few real changes do not raise it. 0 when
 * too few of them have enough samples to tell. */
double noise_estimate_spread(const struct share_pair *pairs, size_t count);
