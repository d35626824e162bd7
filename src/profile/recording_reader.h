/* Reads a recording: its tables at once, and its samples as a stream, so that memory follows
 * distinct stacks and never samples. The file may be hostile, unfinished, or still being written.
 */
#pragma once

#include "profile/sample_stream.h"

struct recording_reader;

/* Fills `profile`, which must be newly initialised and outlive the reader. Borrows `fd`, a regular
 * file. `name` is for messages. A recorder that is still running holds its commits back until the
 * reader is closed. */
struct error *recording_reader_open(int fd, const char *name, struct profile *profile,
                                    struct recording_reader **reader) MUST_CHECK;
/* Accepts NULL. */
void recording_reader_close(struct recording_reader *reader);

/* False when the recorder was killed, failed, or is still running. */
bool recording_reader_is_complete(const struct recording_reader *reader);

/* Gives `sink` the samples within `range`, in batches. Their ids have been checked. */
struct error *recording_reader_samples(struct recording_reader *reader, struct time_range range,
                                       sample_sink *sink, void *context) MUST_CHECK;

static inline void recording_reader_release(struct recording_reader **reader)
{
    recording_reader_close(*reader);
}
#define SCOPED_RECORDING_READER(name) \
    CLEANUP(recording_reader_release) struct recording_reader *name = NULL
