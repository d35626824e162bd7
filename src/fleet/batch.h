/* What one host sampled in one interval: counts of named stacks, under sets of labels. A batch
 * stands alone, so it can wait on disk and be sent again. */
#pragma once

#include "profile/profile.h"

/* The labels that `hotline push` sets itself. One that does not apply is left out. */
#define LABEL_HOST "host"
#define LABEL_EXECUTABLE "exe"
#define LABEL_CONTAINER "container"
#define LABEL_UNIT "unit"

enum {
    BATCH_ID_SIZE = 16,
    LABEL_COUNT_LIMIT = 64, /* of one series */
};

struct label {
    const char *name; /* a letter or '_', then those and digits */
    const char *value;
};

/* The samples of processes whose labels are all equal. */
struct series {
    VECTOR(struct label) labels; /* sorted by name; their text is in the profile's strings */
};

struct batch_count {
    uint32_t series;
    uint32_t thread_name; /* a string of the profile */
    uint32_t stack;
    uint64_t samples;
};

struct batch {
    uint8_t id[BATCH_ID_SIZE]; /* random, and the same each time that it is sent */
    uint64_t period_ns;        /* the CPU time that a sample stands for */
    uint64_t lost;             /* samples lost since the batch before, in dropped batches too */
    /* Its times, and the tables that the counts refer to. Every frame is named. */
    struct profile profile;
    struct series host; /* the labels that every series has too */
    VECTOR(struct series) series;
    VECTOR(struct batch_count) counts; /* no two have the same series, thread name and stack */
};

void batch_init(struct batch *batch);
void batch_deinit(struct batch *batch);
struct batch *batch_new(void);
/* Accepts NULL. */
void batch_free(struct batch *batch);

bool label_name_is_valid(const char *name);

/* Copies the text into the batch, and replaces a label of the same name. */
void batch_set_label(struct batch *batch, struct series *series, struct label label);
/* NULL if it has none. */
const char *series_label(const struct series *series, const char *name);
uint64_t batch_samples(const struct batch *batch);
