/* A profile and all its samples, kept so that a view of any thread or time is quick. It may grow
 * while it is looked at. Threads share it by reference, and hold its lock for all else. */
#pragma once

#include "import/import.h"
#include "profile/sample_store.h"
#include "profile/tally.h"

struct dataset;

struct dataset *dataset_new(void);
/* From a file in any format. A recording keeps the names that it has. */
struct error *dataset_open(const char *path, const struct import_options *options,
                           struct dataset **dataset) MUST_CHECK;
struct dataset *dataset_retain(struct dataset *dataset);
/* Accepts NULL. */
void dataset_release(struct dataset *dataset);

void dataset_lock(struct dataset *dataset);
void dataset_unlock(struct dataset *dataset);

struct profile *dataset_profile(struct dataset *dataset);
/* A `sample_sink`, whose context is the dataset. */
struct error *dataset_add(void *context, const struct sample *samples, size_t count) MUST_CHECK;

/* Takes its profile's `new_samples`, which are sums with no times, as all that it will hold. */
struct error *dataset_take_sums(struct dataset *dataset) MUST_CHECK;

/* Roughly, the bytes of its memory. */
size_t dataset_size(const struct dataset *dataset);
uint64_t dataset_sample_count(const struct dataset *dataset);
/* Gives `sink` the samples within `range`, in batches. */
struct error *dataset_read(struct dataset *dataset, struct time_range range, sample_sink *sink,
                           void *context) MUST_CHECK;

/* Over the whole capture. */
uint64_t dataset_samples_of_event(const struct dataset *dataset, uint32_t event);
/* What the import found. One that is being captured is complete so far, and has times. */
struct import_outcome dataset_outcome(const struct dataset *dataset);
const struct sample_store *dataset_store(const struct dataset *dataset);

struct tally_request {
    const bool *is_event_wanted;
    /* A stack's entries may be made one, under any of its threads, where that saves much. */
    bool merges_threads;
    uint64_t *thread_weights; /* by thread; they are added to */
};

/* Fills a new tally with what its selection takes, but of the wanted events. Whether periods differ
 * is judged over the whole capture, so that no filter changes the unit. */
struct error *dataset_tally(const struct dataset *dataset, const struct tally_request *request,
                            struct tally *tally) MUST_CHECK;

/* A view needs memory in proportion to the dataset, so only a few are worked out at once. These two
 * are called without the lock. */
void dataset_await_turn(struct dataset *dataset);
void dataset_end_turn(struct dataset *dataset);
