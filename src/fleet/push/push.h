/* `hotline push`: samples the whole system, and passes batches through the spool to a store. */
#pragma once

#include "capture/capture.h"
#include "fleet/batch.h"
#include "fleet/endpoint.h"
#include "fleet/push/log.h"
#include "fleet/push/spool.h"

struct push_plan {
    struct capture_options capture; /* see `struct harvest_options` */
    struct endpoint_options endpoint;
    struct spool_options spool; /* but for its destination */
    const struct series *labels;
    uint64_t interval_ns;
    uint64_t duration_ns; /* 0 for no end */
    int stop_fd;          /* a signalfd: one signal ends sampling, and another the last sending */
    struct push_log log;
};

/* A run that ends by its duration fails if it leaves batches in the spool. */
struct error *push_run(const struct push_plan *plan) MUST_CHECK;
