/* The newest lines of a run's output, numbered from 0. All zeros is empty. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

enum {
    /* Of all that are held, and of one. */
    RECORDS_SIZE_LIMIT = 8 << 20,
};

struct trace_records {
    struct buffer lines; /* from `start` on, each with its newline */
    size_t start;
    uint64_t first; /* the number of the oldest that is held */
    uint64_t count; /* of all there have been */
    struct buffer partial;
    bool is_partial_too_long;
};

void trace_records_deinit(struct trace_records *records);
/* `text` may start and end anywhere in a line. */
void trace_records_add_output(struct trace_records *records, const char *text, size_t size);
/* Makes a record of the type "message". */
void trace_records_add_message(struct trace_records *records, const char *text, size_t size);

struct record_batch {
    struct buffer lines;
    uint64_t next;
    uint64_t dropped;
};

/* Copies those from the number `after` on, up to about a megabyte. `batch` starts as zeros. */
void trace_records_read(const struct trace_records *records, uint64_t after,
                        struct record_batch *batch);
/* As a JSON array. Lines that are no records are counted as dropped. */
void record_batch_append_json(struct record_batch *batch, struct buffer *out);

/* Made printable, except for its line breaks, and without the last of those. */
struct json_t *trace_text_value(const char *text, size_t size);
