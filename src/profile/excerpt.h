/* Saves chosen samples of a profile as a recording of their own, with only the rows that they
 * refer to. The file takes its place when it is whole. */
#pragma once

#include "profile/recording_writer.h"
#include "profile/sample_stream.h"

struct excerpt;

/* Times in the new recording count from the start of `range`, and samples outside it are left out.
 * `source` must outlive the excerpt, and not change meanwhile. */
struct error *excerpt_open(const struct profile *source, struct time_range range,
                           const struct recording_options *options,
                           struct excerpt **excerpt) MUST_CHECK;
/* A `sample_sink`, whose context is the excerpt. */
struct error *excerpt_add(void *context, const struct sample *samples, size_t count) MUST_CHECK;
struct error *excerpt_finish(struct excerpt *excerpt, uint64_t *file_size) MUST_CHECK;
/* Accepts NULL. */
void excerpt_close(struct excerpt *excerpt);
