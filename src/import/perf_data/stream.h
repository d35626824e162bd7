/* The records of a perf.data as they lie in it, with those of `perf record -z` unpacked. */
#pragma once

#include "import/perf_data/replay.h"

/* Reads `size` bytes from where the input is; UINT64_MAX for all of them. Damage ends it, with a
 * notice. */
struct error *perf_stream_read(struct perf_run *run, struct replay *replay, bool big_endian,
                               uint64_t size) MUST_CHECK;
