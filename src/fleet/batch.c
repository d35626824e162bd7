#include "fleet/batch.h"

#include <ctype.h>

void batch_init(struct batch *batch)
{
    *batch = (struct batch){0};
    profile_init(&batch->profile);
}

void batch_deinit(struct batch *batch)
{
    VECTOR_EACH (series, &batch->series)
        VECTOR_FREE(&series->labels);
    VECTOR_FREE(&batch->host.labels);
    VECTOR_FREE(&batch->series);
    VECTOR_FREE(&batch->counts);
    profile_deinit(&batch->profile);
}

struct batch *batch_new(void)
{
    struct batch *batch = xmalloc(sizeof(*batch));

    batch_init(batch);
    return batch;
}

void batch_free(struct batch *batch)
{
    if (batch)
        batch_deinit(batch);
    free(batch);
}

bool label_name_is_valid(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return *name && !isdigit((unsigned char)*name);
}

static const char *kept_text(struct batch *batch, const char *text)
{
    return profile_text(&batch->profile, profile_string(&batch->profile, text));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct label *)left)->name, ((const struct label *)right)->name);
}

void batch_set_label(struct batch *batch, struct series *series, struct label label)
{
    struct label kept = {kept_text(batch, label.name), kept_text(batch, label.value)};

    VECTOR_EACH (other, &series->labels) {
        if (compare_names(other, &kept) == 0) {
            *other = kept;
            return;
        }
    }
    VECTOR_PUSH(&series->labels, kept);
    VECTOR_SORT(&series->labels, compare_names);
}

const char *series_label(const struct series *series, const char *name)
{
    VECTOR_EACH (label, &series->labels) {
        if (strcmp(label->name, name) == 0)
            return label->value;
    }
    return NULL;
}

uint64_t batch_samples(const struct batch *batch)
{
    uint64_t samples = 0;

    VECTOR_EACH (count, &batch->counts)
        samples += count->samples;
    return samples;
}
