/* Restates where a sample of perf's was as a record of our own samplers. */
#pragma once

#include "import/perf_data/sample.h"
#include "sample/record.h"

/* All zeros is ready. `batch` holds the bytes of the last record that was made. */
struct frame_gatherer {
    struct record_batch batch;
    VECTOR(uint64_t) kernel;
    VECTOR(uint64_t) user;
};

void frame_gatherer_deinit(struct frame_gatherer *gatherer);
/* `misc` is from the sample's header. */
struct sample_record frame_gatherer_take(struct frame_gatherer *gatherer,
                                         const struct perf_run *run,
                                         const struct perf_sample *sample, uint16_t misc);
