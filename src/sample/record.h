/* What both samplers produce: one stream of records, in batches that are in order of time. */
#pragma once

#include "process/tracker.h"
#include "process/walk.h"

enum record_type {
    RECORD_SAMPLE,
    RECORD_MAP,
    RECORD_FORK,
    RECORD_EXEC,
    RECORD_RENAME,
    RECORD_EXIT,
    RECORD_HISTORY_LOST, /* some records of the five kinds above did not fit */
};

/* Some of a batch's bytes. */
struct span {
    uint32_t offset;
    uint32_t size;
};

struct sample_record {
    uint64_t period;
    uint32_t event;
    bool has_user_part;
    bool is_in_exec;     /* so its registers may belong to a program that is gone */
    bool needs_walk;     /* from `state`, over `pieces` */
    enum cut_reason cut; /* with `needs_walk`: the reason if the pieces prove too few */
    struct span kernel_frames;
    struct span user_frames; /* already walked in the kernel */
    struct span state;
    struct span pieces;
    /* From a file. */
    bool has_given_frames; /* `user_frames` are to be taken as they are */
    uint64_t precise_pc;   /* if not 0: where the event was, which the registers have left behind */
    /* From the BPF sampler. */
    uint64_t exec_id;
    uint64_t version; /* of the list of mappings that the walk used */
};

struct record {
    uint64_t time_ns; /* on the monotonic clock */
    uint32_t order;   /* of arrival, which settles ties */
    enum record_type type;
    struct task_id task;
    char name[THREAD_NAME_SIZE]; /* of the thread; empty for a sample that does not carry it */
    union {
        struct sample_record sample;
        struct task_id parent;
        struct {
            struct code_range range; /* but for its path */
            struct span path;
        } map;
    };
};

/* All zeros is an empty batch. */
struct batch {
    VECTOR(struct record) records;
    struct buffer bytes;
};

void batch_deinit(struct batch *batch);
void batch_sort(struct batch *batch);
size_t batch_size(const struct batch *batch);

/* Copies bytes into the batch, aligned for any number. */
struct span batch_store(struct batch *batch, const void *data, size_t size);

static inline const void *batch_bytes(const struct batch *batch, struct span span)
{
    return span.size ? (const void *)(batch->bytes.data + span.offset) : "";
}
