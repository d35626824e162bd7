#include "fleet/push/draft.h"

#include "format/export.h"
#include "profile/stack_copier.h"

/* Strings of the batch's profile. */
struct series_key {
    uint32_t program;
    uint32_t container;
    uint32_t unit;
};

struct draft {
    struct batch *batch;
    VECTOR(struct series_key) keys; /* one for each of the batch's series */
    struct row_index key_index;
    VECTOR(struct batch_count) waiting; /* their stacks are the source's */
    struct row_index waiting_index;
    struct row_index count_index;
};

static const size_t COUNT_KEY_SIZE = offsetof(struct batch_count, stack) + sizeof(uint32_t);

struct draft *draft_new(const struct series *host)
{
    struct draft *draft = xcalloc(1, sizeof(*draft));

    draft->batch = batch_new();
    VECTOR_EACH (label, &host->labels)
        batch_set_label(draft->batch, &draft->batch->host, *label);
    return draft;
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    batch_free(draft->batch);
    VECTOR_FREE(&draft->keys);
    VECTOR_FREE(&draft->waiting);
    row_index_deinit(&draft->key_index);
    row_index_deinit(&draft->waiting_index);
    row_index_deinit(&draft->count_index);
    free(draft);
}

static void add_series(struct batch *batch, struct origin origin)
{
    const struct label own[] = {
        {LABEL_EXECUTABLE, origin.program},
        {LABEL_CONTAINER, origin.container},
        {LABEL_UNIT, origin.unit},
    };
    struct series series = {0};

    VECTOR_COPY(&series.labels, &batch->host.labels);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i].value)
            batch_set_label(batch, &series, own[i]);
    VECTOR_PUSH(&batch->series, series);
}

static uint32_t series_of(struct draft *draft, struct origin origin)
{
    struct profile *profile = &draft->batch->profile;
    struct series_key key = {
        profile_string(profile, origin.program),
        origin.container ? profile_string(profile, origin.container) : 0,
        origin.unit ? profile_string(profile, origin.unit) : 0,
    };
    uint32_t id = INTERN_ROW(&draft->key_index, &draft->keys, sizeof(key), &key);

    if (id == draft->batch->series.count)
        add_series(draft->batch, origin);
    return id;
}

void draft_count(struct draft *draft, struct origin origin, const char *thread_name, uint32_t stack)
{
    struct batch_count count = {.series = series_of(draft, origin), .stack = stack};

    count.thread_name = profile_string(&draft->batch->profile, thread_name);

    uint32_t row = INTERN_ROW(&draft->waiting_index, &draft->waiting, COUNT_KEY_SIZE, &count);

    draft->waiting.items[row].samples++;
}

void draft_take_stacks(struct draft *draft, const struct profile *source)
{
    struct batch *batch = draft->batch;
    CLEANUP(stack_copier_deinit) struct stack_copier copier;

    stack_copier_init(&copier, source, &batch->profile);
    VECTOR_EACH (waiting, &draft->waiting) {
        struct batch_count count = {waiting->series, waiting->thread_name,
                                    stack_copier_copy(&copier, waiting->stack), 0};
        uint32_t row = INTERN_ROW(&draft->count_index, &batch->counts, COUNT_KEY_SIZE, &count);

        batch->counts.items[row].samples += waiting->samples;
    }
    VECTOR_FREE(&draft->waiting);
    row_index_deinit(&draft->waiting_index);
}

struct batch *draft_finish(struct draft *draft, const struct profile *source)
{
    struct profile *profile = &draft->batch->profile;

    draft_take_stacks(draft, source);
    for (uint32_t frame = 1; frame < profile->frames.count; frame++)
        profile->frames.items[frame].location = exported_location(profile, frame);
    profile_copy_facts(profile, source);
    VECTOR_EACH (event, &profile->events)
        event->lost = 0;

    struct batch *batch = TAKE(draft->batch);

    draft_free(draft);
    return batch;
}
