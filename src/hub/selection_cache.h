/* The selections that were loaded lately, so that a zoom or a search does not ask the store again.
 * Threads may share it. */
#pragma once

#include "service/dataset.h"

#include <jansson.h>

struct selection_cache;

struct selection_cache *selection_cache_new(void);
void selection_cache_free(struct selection_cache *cache);

struct selection_source {
    const char *key;
    uint64_t life_ns; /* from when it has been loaded; a slow load may earn more */
    /* Called with no lock held. It fills a new dataset. */
    struct error *(*load)(void *context, struct dataset *dataset, json_t **facts);
    void *context;
};

/* Those who ask for one key at once share one load, and its failure. The caller releases `*dataset`
 * and `*facts`. */
struct error *selection_cache_get(struct selection_cache *cache,
                                  const struct selection_source *source, struct dataset **dataset,
                                  json_t **facts) MUST_CHECK;
/* Frees those whose life is over. */
void selection_cache_sweep(struct selection_cache *cache);
