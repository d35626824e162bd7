/* Where `hotline push` sends its batches. Each kind of store is one descriptor. */
#pragma once

#include "fleet/batch.h"
#include "fleet/endpoint.h"

struct destination_kind {
    const char *scheme;
    uint16_t default_port;
    uint16_t default_tls_port;
    bool needs_samples; /* its format has no place for a batch that tells only of a loss */
    /* Checks the URL, and reaches nothing: the store may be down. */
    struct error *(*open)(const struct endpoint *endpoint, void **state);
    /* Succeeds once the store has the batch. After an error the same batch is sent again, also by
     * a later run, unless `*is_refused` says that the store will never take it. */
    struct error *(*send)(void *state, const struct batch *batch, bool *is_refused);
    void (*close)(void *state);

    /* These are for a store that takes a batch in parts, and may be NULL. */
    /* Before the first batch: the folder where it may note which parts were taken. */
    struct error *(*keep_notes_in)(void *state, const char *folder);
    /* How many samples of the batch that was just refused are known to have been taken. */
    uint64_t (*samples_taken)(void *state);
};

/* By the URL's scheme. */
struct error *destination_kind_of(const char *url, const struct destination_kind **kind) MUST_CHECK;

extern const struct destination_kind destination_clickhouse;
extern const struct destination_kind destination_pyroscope;
extern const struct destination_kind destination_otlp;
