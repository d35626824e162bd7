#include "profile/difference.h"

#include "profile/breakdown.h"
#include "profile/shown_location.h"

#include <math.h>

/* Squared shares add up to at most 1, and are summed as whole numbers of this size. */
static const double SQUARE_UNIT = 0x1p-62;

/* One tally's functions, by id. */
struct side {
    double whole;
    double squares; /* the sum of each sample's share, squared */
    struct function_row *weights;
    struct function_row *squared; /* NULL when all samples weigh the same */
};

static void side_deinit(struct side *side)
{
    free(side->weights);
    free(side->squared);
}

static struct function_row *rows_by_function(struct profile *profile, const struct tally *tally)
{
    CLEANUP(breakdown_deinit) struct breakdown breakdown;

    breakdown_init(&breakdown, profile, tally);

    struct function_row *rows = xcalloc(profile->functions.count, sizeof(*rows));

    VECTOR_EACH (row, &breakdown.functions)
        rows[row->function] = *row;
    return rows;
}

/* Of each sample's weight. */
static double squares_of(const struct tally *tally, const struct tally_entry *entry)
{
    return tally_sums_periods(tally) ? entry->squared_periods : (double)entry->samples;
}

/* Whether squares are in proportion to weights, as they are when all samples weigh the same. */
static bool is_even(const struct tally *tally)
{
    const struct tally_entry *first = tally->entries.items;

    VECTOR_EACH (entry, &tally->entries)
        if (!tally_weight_of(tally, first) ||
            squares_of(tally, entry) * (double)tally_weight_of(tally, first) !=
                squares_of(tally, first) * (double)tally_weight_of(tally, entry))
            return false;
    return true;
}

static struct function_row *squares_by_function(struct profile *profile, const struct tally *tally,
                                                double scale)
{
    CLEANUP(tally_deinit) struct tally squared;

    tally_init(&squared, profile, (struct selection){.weighting = WEIGHT_PERIOD});
    VECTOR_EACH (entry, &tally->entries)
        VECTOR_PUSH(&squared.entries,
                    (struct tally_entry){entry->stack, entry->thread,
                                         .period = (uint64_t)(squares_of(tally, entry) * scale)});
    return rows_by_function(profile, &squared);
}

static struct side measure_side(struct profile *profile, const struct tally *tally)
{
    struct side side = {(double)tally_weight(tally), .weights = rows_by_function(profile, tally)};

    VECTOR_EACH (entry, &tally->entries)
        side.squares += squares_of(tally, entry) / (side.whole * side.whole);
    if (!is_even(tally))
        side.squared =
            squares_by_function(profile, tally, 1 / (side.whole * side.whole * SQUARE_UNIT));
    return side;
}

/* Uneven periods make samples worth fewer, and fewer again for a function that has heavy ones. */
static struct observed_share observe(const struct side *side, uint64_t weight, uint64_t squared)
{
    double share = (double)weight / side->whole;
    double inside = side->squared ? (double)squared * SQUARE_UNIT : share * side->squares;
    double variance =
        inside * (1 - share) * (1 - share) + fmax(side->squares - inside, 0) * share * share;
    double samples = 1 / side->squares;

    if (share < 1 && variance > 0)
        samples = fmin(samples, share * (1 - share) / variance);
    return (struct observed_share){share, fmax(samples, 1)};
}

static struct observed_share observe_self(const struct side *side, uint32_t function)
{
    return observe(side, side->weights[function].self,
                   side->squared ? side->squared[function].self : 0);
}

static struct observed_share observe_total(const struct side *side, uint32_t function)
{
    return observe(side, side->weights[function].total,
                   side->squared ? side->squared[function].total : 0);
}

/* If nothing changed, heavy samples are as likely in the run that happened to have none. */
static struct share_pair pair_up(const struct difference *difference, struct observed_share before,
                                 struct observed_share after)
{
    double count_before = (double)difference->before->samples;
    double count_after = (double)difference->after->samples;
    double worth = fmin(before.samples / count_before, after.samples / count_after);

    return (struct share_pair){{before.share, worth * count_before},
                               {after.share, worth * count_after}};
}

static struct share_change judge(struct share_pair pair, struct spread spread, double deviations)
{
    return (struct share_change){pair.before.share, pair.after.share,
                                 deviations * noise_of_change(pair, spread)};
}

struct share_change difference_judge(const struct difference *difference, uint64_t before,
                                     uint64_t after, double deviations)
{
    struct observed_share earlier = {(double)before / (double)tally_weight(difference->before),
                                     difference->samples_before};
    struct observed_share later = {(double)after / (double)tally_weight(difference->after),
                                   difference->samples_after};

    return judge(pair_up(difference, earlier, later), difference->spread, deviations);
}

unsigned tone_of_change(struct share_change share)
{
    if (!is_beyond_noise(share))
        return TONE_STEPS;

    double part = fabs(change_of(share)) / fmax(share.before, share.after);
    unsigned steps = (unsigned)fmin(ceil(part * TONE_STEPS), TONE_STEPS);

    return change_of(share) > 0 ? TONE_STEPS + steps : TONE_STEPS - steps;
}

static int rank_of(const struct function_change *row)
{
    return is_beyond_noise(row->self) ? 0 : is_beyond_noise(row->total) ? 1 : 2;
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left;
    const struct function_change *b = right;
    int by_self = COMPARE(fabs(change_of(b->self)), fabs(change_of(a->self)));
    int by_total = COMPARE(fabs(change_of(b->total)), fabs(change_of(a->total)));

    if (rank_of(a) != rank_of(b))
        return COMPARE(rank_of(a), rank_of(b));
    if (by_total && (!by_self || rank_of(a) == 1))
        return by_total;
    return by_self ? by_self : COMPARE(a->function, b->function);
}

static void judge_functions(struct difference *difference, const struct side *before,
                            const struct side *after)
{
    /* Each function is tested twice: for self and for total. */
    double deviations = noise_deviations(2 * difference->functions.count);
    SCOPED_VECTOR(struct share_pair) selves = {0};

    VECTOR_EACH (row, &difference->functions)
        VECTOR_PUSH(&selves, pair_up(difference, observe_self(before, row->function),
                                     observe_self(after, row->function)));
    difference->spread.seen = noise_estimate_spread(selves.items, selves.count);
    for (size_t i = 0; i < selves.count; i++) {
        struct function_change *row = &difference->functions.items[i];
        struct share_pair total = pair_up(difference, observe_total(before, row->function),
                                          observe_total(after, row->function));

        row->self = judge(selves.items[i], difference->spread, deviations);
        row->total = judge(total, difference->spread, deviations);
    }
}

void difference_init(struct difference *difference, struct profile *profile,
                     const struct tally *before, const struct tally *after, double least_spread)
{
    /* A breakdown would add these functions, and both sides must have rows for them all. */
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        if (profile->frames.items[frame].kind != FRAME_CUT)
            shown_location(profile, frame);

    CLEANUP(side_deinit) struct side earlier = measure_side(profile, before);
    CLEANUP(side_deinit) struct side later = measure_side(profile, after);

    *difference = (struct difference){profile,
                                      before,
                                      after,
                                      1 / earlier.squares,
                                      1 / later.squares,
                                      .spread.least = least_spread};
    for (uint32_t id = 0; id < profile->functions.count; id++)
        if (earlier.weights[id].total || later.weights[id].total)
            VECTOR_PUSH(&difference->functions,
                        (struct function_change){id, .is_kernel = earlier.weights[id].is_kernel ||
                                                                  later.weights[id].is_kernel});
    judge_functions(difference, &earlier, &later);
    VECTOR_SORT(&difference->functions, compare_changes);
}

void difference_deinit(struct difference *difference)
{
    VECTOR_FREE(&difference->functions);
}
