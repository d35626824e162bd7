/* Runs the script of service/measure_calls.h on this machine, on a thread, and keeps its readings.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* From `from_ns` up to, but without, `to_ns`. */
struct latency_bucket {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t calls;
};

struct call_meter {
    VECTOR(uint64_t) rates;                /* the calls of each of the latest seconds */
    VECTOR(struct latency_bucket) buckets; /* of all that have returned, the quickest first */
    uint64_t timed;                        /* the sum of those */
    uint64_t lost_events;
    char *complaint; /* the script's latest, or NULL */
    bool is_attached;
    bool has_ended;
    struct error *error; /* that it ended with, or NULL */

    struct trace_worker *worker;
    struct buffer output; /* a line that has yet to end */
};

/* With a `pid` other than 0 it measures only that process, and ends with it. */
struct error *call_meter_start(const char *script, int pid, struct call_meter **meter) MUST_CHECK;
/* Removes the probes. Accepts NULL. */
void call_meter_free(struct call_meter *meter);

/* Readable when `call_meter_work` has something to take in. */
int call_meter_fd(const struct call_meter *meter);
void call_meter_work(struct call_meter *meter);

/* The end of the bucket within which this share of the timed calls lie, or 0 if there are none. */
uint64_t call_meter_bound_ns(const struct call_meter *meter, double share);
