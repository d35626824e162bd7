/* Every sample of a profile, kept so that those of any stretch of time are summed quickly.
 *
 * Memory holds a row for each distinct stack, thread and event. Samples refer to those rows, and
 * lie in a temporary file with no name. They take 8 bytes each and are not compressed, as they are
 * in a `sample_log`, so that millions are read in milliseconds. Now and then the sums so far are
 * saved beside them, so a long stretch costs only its two ends. Times are kept to the microsecond.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "profile/sample_stream.h"

struct sample_key {
    uint32_t stack;
    uint32_t thread;
    uint32_t event;
};

struct key_sums {
    uint64_t samples;
    uint64_t period;
    double squared_periods;
};

/* Samples in columns. */
struct sample_batch {
    size_t count;
    const uint32_t *keys;
    const uint32_t *offsets_us; /* from `base_us` */
    const uint64_t *periods;    /* NULL when all have `period` */
    const uint64_t *repeats;    /* NULL when none has any */
    uint64_t base_us;
    uint64_t period;
};

static inline uint64_t sample_batch_time_ns(const struct sample_batch *batch, size_t i)
{
    return (batch->base_us + batch->offsets_us[i]) * NS_PER_US;
}

static inline uint64_t sample_batch_period(const struct sample_batch *batch, size_t i)
{
    return batch->periods ? batch->periods[i] : batch->period;
}

static inline uint64_t sample_batch_samples(const struct sample_batch *batch, size_t i)
{
    return batch->repeats ? batch->repeats[i] + 1 : 1;
}

/* `keys` are the store's. */
static inline struct sample sample_batch_sample(const struct sample_batch *batch, size_t i,
                                                const struct sample_key *keys)
{
    struct sample_key key = keys[batch->keys[i]];

    return (struct sample){sample_batch_time_ns(batch, i),
                           sample_batch_period(batch, i),
                           key.stack,
                           key.thread,
                           key.event,
                           sample_batch_samples(batch, i) - 1};
}

static inline bool range_holds(struct time_range range, uint64_t time_ns)
{
    return time_ns >= range.from_ns && time_ns < range.to_ns;
}

struct stored_block;
struct stored_span;

/* All zeros is empty. */
struct sample_store {
    VECTOR(struct sample_key) keys;
    VECTOR(struct key_sums) sums; /* by key, over all time */
    uint64_t last_ns;

    struct row_index key_index;
    VECTOR(struct stored_block) blocks; /* the last is still being filled */
    VECTOR(struct stored_span) spans;   /* so is this one's last */
    VECTOR(uint32_t) open_keys;
    VECTOR(uint32_t) open_offsets;
    VECTOR(uint64_t) open_periods;
    VECTOR(uint64_t) open_repeats;
    bool has_file;
    int fd;
    uint64_t file_size;
};

void sample_store_deinit(struct sample_store *store);

/* What the file cannot take stays in memory. */
void sample_store_add(struct sample_store *store, const struct sample *sample);

/* Adds the samples within `range` to `sums`, which has a row for each key. */
struct error *sample_store_sum(const struct sample_store *store, struct time_range range,
                               struct key_sums *sums) MUST_CHECK;
bool sample_store_lies_within(const struct sample_store *store, struct time_range range);

/* Reads the next block from `*next` on that has samples within `range`, and perhaps others, into
 * `room`. The batch is empty when there is none. */
struct error *sample_store_read(const struct sample_store *store, struct time_range range,
                                size_t *next, struct buffer *room,
                                struct sample_batch *batch) MUST_CHECK;
