/* A device's health over time. Frames are kept as lines of JSON that begin with their time, by
 * type: compressed in memory for a device, and in files for a recording. */
#pragma once

#include "hub/hub.h"

#include <pthread.h>

enum {
    HEALTH_TYPE_COUNT = 5,
    HEALTH_FRAME_SIZE_LIMIT = 256 << 10,
};

struct health_frame {
    size_t type;
    json_t *value;
    struct buffer line;
};

/* False for what is no frame of a known type, or too large. It is to be released all the same. */
bool health_frame_init(struct health_frame *frame, json_t *value);
void health_frame_deinit(struct health_frame *frame);

/* The latest hour or so. Threads may share it. */
struct health_history;

struct health_history *health_history_new(void);
struct health_history *health_history_retain(struct health_history *history);
void health_history_release(struct health_history *history);
void health_history_add(struct health_history *history, const struct health_frame *frame);
/* `history` may be NULL. */
json_t *health_history_select(struct health_history *history, struct health_query query);

/* `path` is a recording's folder. Fails with EFBIG once its file is full. */
struct error *health_files_add(const char *path, const struct health_frame *frame) MUST_CHECK;
/* Also reads the metrics.json of PerfLens. */
json_t *health_files_select(const char *path, struct health_query query);
/* From one recording's folder to another's. */
struct error *health_files_copy(const char *from, const char *to) MUST_CHECK;

struct health_gauge {
    uint64_t count;
    double sum;
    double highest;
};

/* All zeros is empty. */
struct health_summary {
    uint64_t count;
    double first_time;
    double last_time;
    struct health_gauge cpu, memory, temperature;
};

void health_summary_add(struct health_summary *summary, const json_t *frame);
/* Every frame in a recording's folder, where a selection would thin them. */
void health_summary_add_files(struct health_summary *summary, const char *path);
/* PerfLens's `metrics_summary`, or NULL when there was no frame. */
json_t *health_summary_value(const struct health_summary *summary);
