#include "profile/noise.h"

#include "base/vector.h"

#include <math.h>

static const double FALSE_ALARM_CHANCE = 0.01;
/* Half of a normal distribution lies within this many standard deviations. */
static const double MEDIAN_DEVIATION = 0.6745;
/* Interrupts and page faults come in bursts, so even the smallest share varies as one of this size.
 */
static const double BURST_SHARE = 0.04;
/* The spread that is seen is mostly that of small functions. A share larger than this is taken to
 * be made of such parts, each varying by itself. */
static const double PART_SHARE = 0.08;

enum {
    LEAST_WITNESSES = 8,
    LEAST_WITNESS_SAMPLES = 20,
    BISECTION_STEPS = 40,
    MOST_DEVIATIONS = 10,
};

double noise_deviations(size_t tests)
{
    double chance = FALSE_ALARM_CHANCE / (double)(tests ? tests : 1);
    double low = 0;
    double high = MOST_DEVIATIONS;

    for (int step = 0; step < BISECTION_STEPS; step++) {
        double middle = (low + high) / 2;

        *(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
    }
    return high;
}

static double surprise(double seen, double expected)
{
    return seen > 0 && expected > 0 ? seen * log(seen / expected) : 0;
}

static double deviance(struct observed_share observed, double expected)
{
    return 2 * observed.samples *
           (surprise(observed.share, expected) + surprise(1 - observed.share, 1 - expected));
}

/* From the likelihood ratio. The usual p(1-p)/n takes one sample of a short run for a finding. */
static double sampling_variance(struct share_pair pair)
{
    struct observed_share a = pair.before;
    struct observed_share b = pair.after;
    double pooled = (a.share * a.samples + b.share * b.samples) / (a.samples + b.samples);
    double ratio = deviance(a, pooled) + deviance(b, pooled);

    if (ratio < 1e-3)
        return fmax(pooled * (1 - pooled), 0) * (1 / a.samples + 1 / b.samples);
    return (b.share - a.share) * (b.share - a.share) / ratio;
}

double noise_of_change(struct share_pair pair, struct spread spread)
{
    double mean = (pair.before.share + pair.after.share) / 2;
    /* A cost that grows by a small fraction f moves its share p by f p (1 - p). */
    double leverage = fmax(mean * (1 - mean), BURST_SHARE);
    double per_run =
        fmax(spread.least * leverage, spread.seen * sqrt(leverage * fmin(leverage, PART_SHARE)));

    return sqrt(sampling_variance(pair) + 2 * per_run * per_run);
}

/* A function with enough samples in both runs to say how much they differ. */
struct witness {
    double log_ratio;
    double variance; /* of that, from sampling */
};

static int compare_witnesses(const void *left, const void *right)
{
    return COMPARE(((const struct witness *)left)->log_ratio,
                   ((const struct witness *)right)->log_ratio);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

double noise_estimate_spread(const struct share_pair *pairs, size_t count)
{
    SCOPED_VECTOR(struct witness) witnesses = {0};

    for (const struct share_pair *pair = pairs; pair < pairs + count; pair++) {
        double before = pair->before.share * pair->before.samples;
        double after = pair->after.share * pair->after.samples;

        if (before >= LEAST_WITNESS_SAMPLES && after >= LEAST_WITNESS_SAMPLES)
            VECTOR_PUSH(&witnesses, (struct witness){log(pair->after.share / pair->before.share),
                                                     1 / before + 1 / after});
    }
    if (witnesses.count < LEAST_WITNESSES)
        return 0;
    VECTOR_SORT(&witnesses, compare_witnesses);

    /* One real change moves all other shares by the same factor, which is no spread. */
    double centre = witnesses.items[witnesses.count / 2].log_ratio;
    SCOPED_FREE double *excesses = xcalloc(witnesses.count, sizeof(*excesses));

    for (size_t i = 0; i < witnesses.count; i++)
        excesses[i] = pow((witnesses.items[i].log_ratio - centre) / MEDIAN_DEVIATION, 2) -
                      witnesses.items[i].variance;
    qsort(excesses, witnesses.count, sizeof(*excesses), compare_numbers);
    return sqrt(fmax(excesses[witnesses.count / 2], 0) / 2);
}
