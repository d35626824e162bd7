/* What the writer and the reader of recordings share: the schema, and the three kinds of block.
 * docs/recording-format.md is the specification. */
#pragma once

#include "profile/block.h"
#include "profile/profile.h"

#define RECORDING_APPLICATION_ID 0x686f746c /* "hotl" */
#define RECORDING_VERSION 1

#define SUMMARY_SCHEMA "CREATE TABLE summary(id INTEGER PRIMARY KEY,data BLOB)"
#define DEFINITIONS_SCHEMA "CREATE TABLE definitions(id INTEGER PRIMARY KEY,data BLOB)"
#define CHUNKS_SCHEMA                                                                  \
    "CREATE TABLE chunks(id INTEGER PRIMARY KEY,first_us INT,last_us INT,samples INT," \
    "data BLOB)"

enum {
    CHUNK_SAMPLE_LIMIT = 16384,
    EVENT_LIMIT = 4096,
    COUNTER_LIMIT = 4096,
};

/* A block of definitions appends rows to the profile's tables, and names earlier frames. */
extern const struct block_layout definitions_layout;

/* How much of each table is stored. Row 0 never is. */
struct stored_rows {
    size_t strings, objects, functions, locations, frames, stacks, threads;
    size_t newly_named;
};
#define NO_STORED_ROWS ((struct stored_rows){1, 1, 1, 1, 1, 1, 1, 0})

bool definitions_are_pending(const struct profile *profile, const struct stored_rows *stored);
/* Encodes as many of the pending rows as suit one block, and counts them as stored. */
void definitions_encode(const struct profile *profile, struct stored_rows *stored,
                        struct block_writer *block);
/* The ids in the new rows are not checked: see `profile_check`. */
struct error *definitions_decode(struct block_reader *block, struct profile *profile) MUST_CHECK;

/* A chunk is a run of samples. */
extern const struct block_layout chunk_layout;

struct chunk_range {
    uint64_t first_us;
    uint64_t last_us;
};

struct chunk_range chunk_encode(const struct sample *samples, size_t count,
                                struct block_writer *block);
struct error *chunk_decode(struct block_reader *block, const struct profile *profile,
                           struct chunk_range range, struct sample *samples,
                           size_t count) MUST_CHECK;

/* The summary is everything that changes in place, and is replaced by each commit. */
extern const struct block_layout summary_layout;

struct recording_state {
    bool is_complete;
    uint64_t origin_ns; /* samples before this time were given up */
    uint64_t definition_blocks;
    uint64_t samples; /* in all chunks */
};

void summary_encode(const struct profile *profile, const struct recording_state *state,
                    struct block_writer *block);
struct error *summary_decode(struct block_reader *block, struct profile *profile,
                             struct recording_state *state) MUST_CHECK;
