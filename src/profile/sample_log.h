/* Every sample of a profile that is being looked at, compressed in a temporary file with no name,
 * so that memory stays flat however long it runs. */
#pragma once

#include "profile/sample_stream.h"

struct sample_log;

/* `profile` must outlive the log. */
struct sample_log *sample_log_new(const struct profile *profile);
void sample_log_free(struct sample_log *log);

/* A `sample_sink`, whose context is the log. What the file cannot take stays in memory. */
struct error *sample_log_add(void *context, const struct sample *samples, size_t count) MUST_CHECK;

/* Gives `sink` batches that hold every sample in `range`, and others near it. */
struct error *sample_log_read(struct sample_log *log, struct time_range range, sample_sink *sink,
                              void *context) MUST_CHECK;
