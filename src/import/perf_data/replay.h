/* Goes through the kernel's records in order of time as a live capture would: history to the
 * tracker, and samples to the stack builder. */
#pragma once

#include "import/perf_data/run.h"

struct replay;

/* Close it also after a failure. */
struct error *replay_open(struct perf_run *run, struct replay **replay) MUST_CHECK;
void replay_close(struct replay *replay);

/* A `record_sink`, whose context is the replay. */
struct error *replay_record(void *context, struct perf_record record, uint64_t time_ns) MUST_CHECK;
/* Names the frames, and accounts for what was lost. */
struct error *replay_finish(struct replay *replay) MUST_CHECK;
