/* What both samplers produce: one stream of records, in batches that are in order of time. */
#pragma once

#include "process/tracker.h"
#include "process/walk.h"
#include "profile/wait_state.h"

enum record_type {
    RECORD_SAMPLE,
    RECORD_MAP,
    RECORD_FORK,
    RECORD_EXEC,
    RECORD_RENAME,
    RECORD_EXIT,
    RECORD_CGROUP,       /* one was made */
    RECORD_HISTORY_LOST, /* some records of the six kinds above did not fit */
    RECORD_WAIT,         /* one that the BPF sampler timed */
    RECORD_SWITCH,       /* from the perf sampler; only its wait's state is set */
};

/* Some of a batch's bytes. */
struct span {
    uint32_t offset;
    uint32_t size;
};

struct sample_record {
    uint64_t period;
    /* Its id, if the request notes cgroups; else 0. Some kernels also write 0 here when they copy
     * the stack of a process that is exiting and has none left. */
    uint64_t cgroup;
    uint32_t event;
    bool has_user_part;
    bool is_in_exec;     /* so its registers may belong to a program that is gone */
    bool needs_walk;     /* from `state`, over `pieces` */
    enum cut_reason cut; /* with `needs_walk`: the reason if the pieces prove too few */
    struct span kernel_frames;
    struct span user_frames; /* already walked in the kernel */
    struct span state;
    struct span pieces;
    struct span pointer_chain; /* see `struct stack_copy` */
    bool holds_still;          /* the thread is blocked now as it was then */
    /* From a file. */
    bool has_given_frames; /* `user_frames` are to be taken as they are */
    uint64_t precise_pc;   /* if not 0: where the event was, which the registers have left behind */
    /* From the BPF sampler. */
    struct span python_frames;
    uint64_t exec_id;
    uint64_t version; /* of the list of mappings that the walk used */
};

struct wait_record {
    enum wait_state state;
    uint64_t since_ns;
    uint64_t woken_ns; /* from when it waited for a CPU; 0 if that was not seen */
    uint64_t until_ns;
    uint64_t weight_ns; /* if not 0: the time of all the waits that it stands for */
};

struct thread_state {
    struct task_id task;
    struct wait_record wait;
    uint64_t ran_ns; /* before that, and in no sample yet */
};

struct thread_states {
    VECTOR(struct thread_state) list;
};

struct task_ids {
    VECTOR(struct task_id) list;
};

void thread_states_deinit(struct thread_states *states);
void task_ids_deinit(struct task_ids *ids);

struct record {
    uint64_t time_ns; /* on the monotonic clock */
    uint32_t order;   /* of arrival, which settles ties */
    enum record_type type;
    struct task_id task;
    char name[THREAD_NAME_SIZE]; /* of the thread; empty for a sample that does not carry it */
    union {
        struct sample_record sample;
        struct wait_record wait;
        struct task_id parent;
        struct {
            struct code_range range; /* but for its path */
            struct span path;
            bool lacks_inode;
        } map;
        struct {
            uint64_t id;
            struct span path;
        } cgroup;
    };
};

/* All zeros is an empty batch. */
struct record_batch {
    VECTOR(struct record) records;
    struct buffer bytes;
};

void record_batch_deinit(struct record_batch *batch);
void record_batch_sort(struct record_batch *batch);
size_t record_batch_size(const struct record_batch *batch);

/* Copies bytes into the batch, aligned for any number. */
struct span record_batch_store(struct record_batch *batch, const void *data, size_t size);

static inline const void *record_batch_bytes(const struct record_batch *batch, struct span span)
{
    return span.size ? (const void *)(batch->bytes.data + span.offset) : "";
}
