/* Puts records in order of time. perf empties one CPU's buffer after another, and ends each round
 * of that with a mark. After a mark, nothing is older than the newest of the round before. */
#pragma once

#include "import/perf_data/run.h"

typedef struct error *record_sink(void *context, struct perf_record record, uint64_t time_ns);

struct held_record {
    uint64_t time_ns;
    uint64_t arrival;
    struct perf_record record; /* owns its body */
};

/* All zeros but for the sink is ready. */
struct record_order {
    record_sink *sink;
    void *context;
    VECTOR(struct held_record) held;
    size_t held_size;
    uint64_t arrivals;
    uint64_t newest_ns;
    uint64_t safe_ns;
    uint64_t forced_ns; /* the newest that was let go early, for lack of room */
    uint64_t misplaced; /* records other than samples that came after that, and are older */
};

void record_order_deinit(struct record_order *order);

struct error *record_order_add(struct record_order *order, struct perf_record record,
                               uint64_t time_ns) MUST_CHECK;
struct error *record_order_end_round(struct record_order *order) MUST_CHECK;
struct error *record_order_finish(struct record_order *order) MUST_CHECK;
