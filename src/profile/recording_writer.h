/* Writes a profile to a recording as it grows. docs/recording-format.md describes the file. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <sys/types.h>

struct recording_options {
    /* "-", a pipe or a device receives the whole file when it is finished. */
    const char *path;
    uid_t owner; /* -1 for ourselves */
    gid_t group;
    uint64_t keep_ns;        /* hold only the latest stretch of samples; 0 holds all */
    bool only_when_finished; /* what is at the path stays until then, not just the first commit */
};

struct recording_writer;

/* Checks that the file can be written. What is at the path stays until the first commit. */
struct error *recording_writer_open(const struct recording_options *options,
                                    struct recording_writer **writer) MUST_CHECK;

/* Stores all that is new, and empties the profile's `new_samples` and `newly_named`. After a
 * failure or a crash, the file holds what the last successful commit left. */
struct error *recording_writer_commit(struct recording_writer *writer,
                                      struct profile *profile) MUST_CHECK;

/* False while a reader holds the last commit back. */
bool recording_writer_is_flushed(const struct recording_writer *writer);
/* Ends `only_when_finished`: the file takes its place now, and may go on growing. */
struct error *recording_writer_publish(struct recording_writer *writer) MUST_CHECK;

/* Commits, and marks the recording as complete. */
struct error *recording_writer_finish(struct recording_writer *writer, struct profile *profile,
                                      uint64_t *file_size) MUST_CHECK;

/* Leaves no temporary file. Accepts NULL. */
void recording_writer_close(struct recording_writer *writer);
