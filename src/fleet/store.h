/* Asks a fleet's store what was sampled, by time and labels. The store does the adding up. */
#pragma once

#include "fleet/batch.h"
#include "fleet/endpoint.h"

/* A label that a series lacks has the empty value. */
enum label_test {
    LABEL_IS,
    LABEL_IS_NOT,
    LABEL_MATCHES, /* the whole value, by an RE2 expression */
    LABEL_DOES_NOT_MATCH,
};

struct label_matcher {
    struct label label;
    enum label_test test;
};

struct store_selection {
    uint64_t from_unix_s; /* a batch belongs to the second in which it began */
    uint64_t to_unix_s;   /* not included */
    const struct label_matcher *matchers;
    size_t matcher_count;
};

/* Threads may share one, and each call blocks. */
struct store;

/* Reaches nothing: the store may be down. */
struct error *store_open(const struct endpoint_options *options, struct store **store) MUST_CHECK;
/* Accepts NULL. */
void store_close(struct store *store);
/* Its URL without credentials. */
const char *store_shown(const struct store *store);

/* Makes the tables if they are missing, rolls up closed hours, and drops what is older than
 * `retention_s`, unless that is 0. To be called every few minutes. */
struct error *store_maintain(struct store *store, uint64_t now_unix_s,
                             uint64_t retention_s) MUST_CHECK;

/* Fills a new profile, with one sum in `new_samples` for each thread name and stack, and with the
 * losses and notices of the selection. */
struct error *store_read_profile(struct store *store, const struct store_selection *selection,
                                 struct profile *profile) MUST_CHECK;

struct store_tally {
    VECTOR(struct store_total {
        const char *text;
        uint64_t unix_s;
        uint64_t samples;
        double cpu_ns; /* a large fleet's outgrows 64 bits within days */
    }) totals;
    bool has_more; /* than the limit allowed */
    struct string_table strings;
};

void store_tally_deinit(struct store_tally *tally);

/* These fill a zeroed tally. Names and values are in `text`, with the most samples first. The
 * empty value stands for the series that lack the label. */
struct error *store_label_names(struct store *store, const struct store_selection *selection,
                                struct store_tally *names) MUST_CHECK;
struct error *store_label_values(struct store *store, const struct store_selection *selection,
                                 const char *name, size_t limit,
                                 struct store_tally *values) MUST_CHECK;
/* One total for each step that has samples, in order of `unix_s`, a multiple of `step_s`. */
struct error *store_timeline(struct store *store, const struct store_selection *selection,
                             uint64_t step_s, struct store_tally *steps) MUST_CHECK;
