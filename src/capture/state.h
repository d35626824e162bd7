/* What the files that make up a capture share. */
#pragma once

#include "capture/capture.h"
#include "capture/stack_builder.h"
#include "capture/waits.h"
#include "runtime/runtime.h"

/* The samples of one clock, to tell how much time went unsampled. */
struct clock_account {
    bool is_kept;
    uint32_t event;
    uint64_t period_ns;
    uint64_t sampled_ns; /* that samples stand for, lost ones too */
    uint64_t lost;
    uint32_t thread; /* the target's main one, as we cannot tell whose time it was */
};

struct capture {
    struct sample_request request;
    struct capture_observer observer;
    struct profile *profile;
    struct sampler *sampler;
    struct tracker *tracker;
    struct namer *namer;
    struct runtimes *runtimes;
    struct stack_builder builder;
    struct waits *waits; /* NULL unless the mode has them */
    struct record_batch batch;
    size_t applied;                       /* how many of its records */
    uint32_t events[SAMPLED_EVENT_LIMIT]; /* the profile's ids */
    VECTOR(uint32_t) stale_pids;          /* whose mappings the sampler needs to be told again */
    struct clock_account clock;
    struct capture_totals totals;
    size_t sample_limit;
    uint64_t dropped[SAMPLED_EVENT_LIMIT]; /* for want of room */
    uint64_t forks;
    uint64_t started_ns; /* 0 until then */
    uint64_t stopped_ns;
    bool awaits_exec;
    bool is_behind; /* the last batch left records in the rings */
};

uint32_t capture_thread_of(struct capture *capture, struct process *process, uint32_t tid,
                           const char *name);
/* If the profile has none for another sample, that is counted as lost. */
bool capture_has_room(struct capture *capture, uint32_t event);
/* Applies every record up to now. */
void capture_take_records(struct capture *capture);
/* Does that too, and brings counters, losses and unsampled time up to date. */
void capture_update_totals(struct capture *capture);
