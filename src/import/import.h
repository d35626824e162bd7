/* The one way to open a profile: any format, known by its content, plain or compressed, from a file
 * or a pipe. Samples are streamed, so memory follows distinct stacks. See docs/formats.md. */
#pragma once

#include "profile/sample_stream.h"

struct debuginfod;

/* Where the files of the recorded machine may be. */
struct symbol_places {
    const char *sysroot; /* NULL to look for binaries at their own paths */
    const char *const *debug_dirs;
    size_t debug_dir_count;
    struct debuginfod *debuginfod; /* may be NULL */
};

struct import_progress {
    /* Called often. `total` is 0 when the input's size is not known. */
    void (*report)(void *context, uint64_t bytes, uint64_t total);
    void *context;
};

/* All zeros will do. */
struct import_options {
    struct symbol_places places;
    struct import_progress progress;
    const char *format; /* NULL to tell it by the content */
    /* The sink may be spared samples outside this. It is all of time when `to_ns` is 0. */
    struct time_range wanted;
    /* Tells frames of `perf script` apart by their offsets in their symbols, from which a renamer
     * finds lines. It takes more time and memory. */
    bool keeps_symbol_offsets;
};

struct import_outcome {
    bool is_complete;
    bool has_times;
    bool has_used_places; /* so there is nothing more to be found in them */
    uint32_t default_event;
};

/* Fills `profile`, which must be newly initialised, from `path`, which may be "-". Its tables grow
 * between calls to `sink`, and frames may be named last. What could not be read is in its notices.
 */
struct error *import_profile(const char *path, const struct import_options *options,
                             struct profile *profile, sample_sink *sink, void *context,
                             struct import_outcome *outcome) MUST_CHECK;
