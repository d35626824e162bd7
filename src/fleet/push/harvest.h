/* Samples the whole system, and cuts a batch at each multiple of an interval on the wall clock. */
#pragma once

#include "capture/capture.h"
#include "fleet/batch.h"

struct harvest_options {
    struct capture_options capture; /* but for the target, the events and the observer */
    const struct series *labels;    /* of every series */
    uint64_t interval_ns;
    /* Gets each batch, oldest first, and owns it. */
    void (*deliver)(void *context, struct batch *batch);
    void *context;
};

struct harvest;

/* What `options` points to must outlive the harvest. Sampling waits for `harvest_start`. */
struct error *harvest_open(const struct harvest_options *options,
                           struct harvest **harvest) MUST_CHECK;
/* Accepts NULL. */
void harvest_close(struct harvest *harvest);

struct sampler_facts harvest_describe(const struct harvest *harvest);
void harvest_start(struct harvest *harvest);

/* Call `harvest_work` when the descriptor is readable, or that time on the monotonic clock comes.
 */
int harvest_fd(const struct harvest *harvest);
uint64_t harvest_due_ns(const struct harvest *harvest);
void harvest_work(struct harvest *harvest);

/* Ends sampling, and delivers all that is left. */
void harvest_finish(struct harvest *harvest);
