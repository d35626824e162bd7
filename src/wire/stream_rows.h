/* The decoder's reading of references and definitions, with the limits on what a stream may make a
 * profile hold. After a fault, every function gives row 0 and changes nothing. */
#pragma once

#include "base/reader.h"
#include "wire/stream_format.h"

struct row_reader {
    struct profile *profile;
    struct stream_models models;
    struct reader text;
    size_t steps;      /* in this batch */
    const char *fault; /* the first, or NULL */

    struct {
        VECTOR(uint32_t) ids; /* in the profile, by number in the stream */
    } tables[STREAM_TABLE_COUNT];
    VECTOR(uint32_t) given_locations; /* by the number of a frame: the last from this stream */
    uint64_t address;                 /* of the frame that is being named */

    uint64_t own_memory;
    uint64_t text_size;      /* of the profile's strings, */
    size_t measured_strings; /* up to this one */
    VECTOR(uint32_t) uses;   /* by the id of a frame: the stacks that end in it */
    int64_t inlined_frames;  /* in all stacks */
};

void row_reader_init(struct row_reader *reader, struct profile *profile);
void row_reader_deinit(struct row_reader *reader);

/* Returns 0. */
uint32_t rows_refuse(struct row_reader *reader, const char *fault);
/* Counts memory that the stream takes. Returns false at the limit, and after any fault. */
bool rows_afford(struct row_reader *reader, size_t size);
/* Counts an item or a frame. Returns false at the limit, and after any fault. */
bool rows_step(struct row_reader *reader);
uint64_t rows_number(struct row_reader *reader, enum stream_field field, uint64_t limit);

/* Each reads a reference, and returns an id in the profile. */
uint32_t rows_string(struct row_reader *reader, enum stream_field field);
uint32_t rows_object(struct row_reader *reader, enum stream_field field);
uint32_t rows_thread(struct row_reader *reader, enum stream_field field);
uint32_t rows_event(struct row_reader *reader, enum stream_field field);
uint32_t rows_stack(struct row_reader *reader);
/* Reads a new location for the frame with this number, or the definition of the next frame. */
void rows_rename(struct row_reader *reader, uint64_t number);
