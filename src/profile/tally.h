/* The samples that a selection takes, summed by thread and stack. Every view is made from a tally.
 * It holds raw stacks, so it stays right when frames are named later, and more samples may be added
 * at any time. */
#pragma once

#include "profile/sample_stream.h"

enum weighting {
    WEIGHT_AUTO, /* samples when all have one period, and periods otherwise */
    WEIGHT_SAMPLES,
    WEIGHT_PERIOD,
};

struct selection {
    uint32_t event;
    const char *thread; /* a name or a thread id; NULL for all. Borrowed. */
    struct time_range time;
    enum weighting weighting;
};

struct tally_entry {
    uint32_t stack;
    uint32_t thread;
    uint64_t samples;
    uint64_t period;
    double squared_periods; /* their sum, which says how far `period` can be trusted */
};

struct tally {
    const struct profile *profile;
    struct selection selection;
    VECTOR(struct tally_entry) entries;
    uint64_t samples;
    uint64_t period;
    uint64_t first_period;
    bool periods_differ;
    VECTOR(uint64_t) samples_by_event; /* also of the events that were not selected */

    struct row_index index;
    VECTOR(bool) is_thread_selected;
};

void tally_init(struct tally *tally, const struct profile *profile, struct selection selection);
void tally_deinit(struct tally *tally);

/* A `sample_sink`, whose context is the tally. Fails when the periods add up to over 63 bits. */
struct error *tally_add(void *context, const struct sample *samples, size_t count) MUST_CHECK;

/* Takes in the profile's new threads and events, as `tally_add` does. */
void tally_catch_up(struct tally *tally);

bool thread_matches(const struct profile *profile, const struct thread *thread,
                    const char *name_or_id);

/* Whether a sample that was added is of the selected time and thread. */
static inline bool tally_passes(const struct tally *tally, const struct sample *sample)
{
    return sample->time_ns >= tally->selection.time.from_ns &&
           sample->time_ns < tally->selection.time.to_ns &&
           tally->is_thread_selected.items[sample->thread];
}

static inline bool tally_sums_periods(const struct tally *tally)
{
    return tally->selection.weighting == WEIGHT_PERIOD ||
           (tally->selection.weighting == WEIGHT_AUTO && tally->periods_differ);
}

static inline uint64_t tally_weight_of(const struct tally *tally, const struct tally_entry *entry)
{
    return tally_sums_periods(tally) ? entry->period : entry->samples;
}

static inline uint64_t tally_weight(const struct tally *tally)
{
    return tally_sums_periods(tally) ? tally->period : tally->samples;
}

/* Of the weights: "samples", or the event's own. */
const char *tally_unit(const struct tally *tally);
/* Whether its weights are the microseconds of `--mode off-cpu` or `--mode wall`. */
bool tally_times_waits(const struct tally *tally);
/* How long the unit of the event's periods is, or 0 if they are not times. */
uint64_t tally_unit_ns(const struct tally *tally);
/* The selected event, or an empty one when the profile has none. */
struct event tally_event(const struct tally *tally);
uint64_t tally_samples_of_event(const struct tally *tally, size_t event);
