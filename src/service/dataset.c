#include "service/dataset.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum {
    VIEWS_AT_ONCE = 2
};

struct event_totals {
    uint64_t samples;
    uint64_t period;
    uint64_t first_period;
    bool periods_differ;
};

struct dataset {
    atomic_size_t references;
    pthread_mutex_t lock;
    sem_t turns;
    struct profile profile;
    struct import_outcome outcome;
    struct sample_store store;
    VECTOR(struct event_totals) events;
    uint64_t samples;
};

struct dataset *dataset_new(void)
{
    struct dataset *dataset = xcalloc(1, sizeof(*dataset));

    atomic_init(&dataset->references, 1);
    pthread_mutex_init(&dataset->lock, NULL);
    sem_init(&dataset->turns, 0, VIEWS_AT_ONCE);
    profile_init(&dataset->profile);
    dataset->outcome = (struct import_outcome){.is_complete = true, .has_times = true};
    return dataset;
}

/* The largest indexes serve only to add rows, and come back if that happens. */
static void drop_indexes(struct dataset *dataset)
{
    row_index_deinit(&dataset->profile.stack_index);
    row_index_deinit(&dataset->store.key_index);
}

struct error *dataset_open(const char *path, const struct import_options *options,
                           struct dataset **dataset)
{
    struct dataset *opened = dataset_new();
    struct error *error =
        import_profile(path, options, &opened->profile, dataset_add, opened, &opened->outcome);

    if (error) {
        dataset_release(opened);
        return error;
    }
    drop_indexes(opened);
    *dataset = opened;
    return NULL;
}

struct dataset *dataset_retain(struct dataset *dataset)
{
    atomic_fetch_add(&dataset->references, 1);
    return dataset;
}

void dataset_release(struct dataset *dataset)
{
    if (!dataset || atomic_fetch_sub(&dataset->references, 1) > 1)
        return;
    VECTOR_FREE(&dataset->events);
    sample_store_deinit(&dataset->store);
    profile_deinit(&dataset->profile);
    sem_destroy(&dataset->turns);
    pthread_mutex_destroy(&dataset->lock);
    free(dataset);
}

void dataset_lock(struct dataset *dataset)
{
    pthread_mutex_lock(&dataset->lock);
}

void dataset_unlock(struct dataset *dataset)
{
    pthread_mutex_unlock(&dataset->lock);
}

void dataset_await_turn(struct dataset *dataset)
{
    while (sem_wait(&dataset->turns) != 0 && errno == EINTR)
        continue;
}

void dataset_end_turn(struct dataset *dataset)
{
    sem_post(&dataset->turns);
}

struct profile *dataset_profile(struct dataset *dataset)
{
    return &dataset->profile;
}

static struct error *count_in_event(struct dataset *dataset, const struct sample *sample)
{
    struct event_totals *totals = &dataset->events.items[sample->event];
    uint64_t count = sample->repeats + 1;

    if (sample->period > INT64_MAX - totals->period ||
        sample->repeats >= INT64_MAX - dataset->samples)
        return error_new("the samples' periods add up to more than 63 bits hold");
    if (totals->samples == 0)
        totals->first_period = sample->period / count;
    totals->periods_differ |= sample->period != totals->first_period * count;
    totals->samples += count;
    totals->period += sample->period;
    dataset->samples += count;
    return NULL;
}

struct error *dataset_add(void *context, const struct sample *samples, size_t count)
{
    struct dataset *dataset = context;

    VECTOR_RESIZE(&dataset->events, dataset->profile.events.count);
    for (size_t i = 0; i < count; i++) {
        TRY(count_in_event(dataset, &samples[i]));
        sample_store_add(&dataset->store, &samples[i]);
    }
    return NULL;
}

struct error *dataset_take_sums(struct dataset *dataset)
{
    struct profile *profile = &dataset->profile;

    dataset->outcome.has_times = false;
    TRY(dataset_add(dataset, profile->new_samples.items, profile->new_samples.count));
    VECTOR_FREE(&profile->new_samples);
    drop_indexes(dataset);
    return NULL;
}

#define BYTES_OF(vector) ((vector).capacity * sizeof(*(vector).items))

size_t dataset_size(const struct dataset *dataset)
{
    const struct profile *profile = &dataset->profile;

    return profile->strings.arena.size + BYTES_OF(profile->strings.texts) +
           BYTES_OF(profile->functions) + BYTES_OF(profile->locations) + BYTES_OF(profile->frames) +
           BYTES_OF(profile->stacks) + BYTES_OF(dataset->store.keys) +
           BYTES_OF(dataset->store.sums);
}

uint64_t dataset_sample_count(const struct dataset *dataset)
{
    return dataset->samples;
}

static struct event_totals totals_of(const struct dataset *dataset, uint32_t event)
{
    return event < dataset->events.count ? dataset->events.items[event] : (struct event_totals){0};
}

uint64_t dataset_samples_of_event(const struct dataset *dataset, uint32_t event)
{
    return totals_of(dataset, event).samples;
}

struct import_outcome dataset_outcome(const struct dataset *dataset)
{
    return dataset->outcome;
}

const struct sample_store *dataset_store(const struct dataset *dataset)
{
    return &dataset->store;
}

struct error *dataset_read(struct dataset *dataset, struct time_range range, sample_sink *sink,
                           void *context)
{
    SCOPED_VECTOR(struct sample) samples = {0};
    SCOPED_BUFFER(room);
    struct sample_batch batch;

    for (size_t next = 0;; samples.count = 0) {
        TRY(sample_store_read(&dataset->store, range, &next, &room, &batch));
        if (batch.count == 0)
            return NULL;
        for (size_t i = 0; i < batch.count; i++)
            if (range_holds(range, sample_batch_time_ns(&batch, i)))
                VECTOR_PUSH(&samples, sample_batch_sample(&batch, i, dataset->store.keys.items));
        if (samples.count)
            TRY(sink(context, samples.items, samples.count));
    }
}

/* `entry_of_stack` holds ids plus one, and is NULL when no entries are merged. */
static void add_to_tally(struct tally *tally, uint32_t *entry_of_stack, struct tally_entry added)
{
    tally->samples += added.samples;
    tally->period += added.period;
    if (entry_of_stack && entry_of_stack[added.stack]) {
        struct tally_entry *entry = &tally->entries.items[entry_of_stack[added.stack] - 1];

        entry->samples += added.samples;
        entry->period += added.period;
        entry->squared_periods += added.squared_periods;
        return;
    }
    VECTOR_PUSH(&tally->entries, added);
    if (entry_of_stack)
        entry_of_stack[added.stack] = (uint32_t)tally->entries.count;
}

static void fill_tally(const struct sample_store *store, const struct key_sums *sums,
                       const struct tally_request *request, struct tally *tally)
{
    size_t stack_count = tally->profile->stacks.count;
    bool is_merging = request->merges_threads && store->keys.count > stack_count;
    SCOPED_FREE uint32_t *entry_of_stack =
        is_merging ? xcalloc(stack_count, sizeof(uint32_t)) : NULL;

    VECTOR_RESERVE(&tally->entries, is_merging ? stack_count : store->keys.count);
    for (size_t id = 0; id < store->keys.count; id++) {
        const struct sample_key *key = &store->keys.items[id];
        /* A difference of rounded sums may fall just below 0. */
        double squares = sums[id].squared_periods > 0 ? sums[id].squared_periods : 0;
        struct tally_entry entry = {key->stack, key->thread, sums[id].samples, sums[id].period,
                                    squares};

        if (!entry.samples || !tally->is_thread_selected.items[key->thread])
            continue;
        tally->samples_by_event.items[key->event] += entry.samples;
        if (!request->is_event_wanted[key->event])
            continue;
        request->thread_weights[key->thread] += tally_weight_of(tally, &entry);
        add_to_tally(tally, entry_of_stack, entry);
    }
}

struct error *dataset_tally(const struct dataset *dataset, const struct tally_request *request,
                            struct tally *tally)
{
    const struct sample_store *store = &dataset->store;
    struct event_totals totals = totals_of(dataset, tally->selection.event);
    SCOPED_FREE struct key_sums *in_range = NULL;

    tally_catch_up(tally);
    tally->first_period = totals.first_period;
    tally->periods_differ = totals.periods_differ || tally_event(tally).is_weighed;
    if (!sample_store_lies_within(store, tally->selection.time)) {
        in_range = xcalloc(store->keys.count, sizeof(*in_range));
        TRY(sample_store_sum(store, tally->selection.time, in_range));
    }
    fill_tally(store, in_range ? in_range : store->sums.items, request, tally);
    return NULL;
}
