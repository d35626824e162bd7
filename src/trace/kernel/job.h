/* One stack in the making, and the way to user space. */
#pragma once

#include "sample/kernel/maps.h"
#include "trace/kernel/shared.h"

#define ENTRY_POINT static __noinline __attribute__((used))

const volatile struct stack_settings stack_settings SEC(".rodata.stacks") = {0};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct stack_state));
} state_map SEC(".maps");

struct address_range {
    __u64 start;
    __u64 end;
};

/* It lies in the scratch where a sample has its kernel frames, so the walk's follow the message. */
struct job {
    __u64 is_busy;
    __u64 hash;
    __u64 is_python;
    struct address_range page;     /* what the piece holds of the stack, during a walk */
    struct address_range parts[2]; /* of the stack: the second is a signal's, or Go's other */
    struct address_range program;
    struct address_range heap;
    struct stack_message message;
};

enum {
    JOB_WORDS = sizeof(struct job) / sizeof(__u64),
    NO_SLOT = SCRATCH_SLOT_LIMIT
};

_Static_assert(JOB_WORDS + 2 * STACK_DEPTH_LIMIT <= MESSAGE_WORDS, "the frames must fit");

SHARED_INLINE struct job *job_of(struct scratch *scratch)
{
    return (struct job *)scratch->frames;
}

SHARED_INLINE __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static long hash_frame(__u32 index, const __u32 *slot)
{
    struct scratch *scratch = entry_of(&scratch_map, *slot);

    if (scratch)
        job_of(scratch)->hash = mix(job_of(scratch)->hash,
                                    scratch->frames[JOB_WORDS + index % (2 * STACK_DEPTH_LIMIT)]);
    return 0;
}

SHARED_INLINE __u64 make_id(__u64 hash, __u64 depth)
{
    return mix(hash, depth) << STACK_DEPTH_BITS | depth;
}

/* Probes interrupt and preempt one another, so each takes a scratch of its own. */
__noinline int claim_slot(__u64 limit)
{
#pragma nounroll
    for (__u32 slot = 0; slot < SCRATCH_SLOT_LIMIT; slot++) {
        struct scratch *scratch = entry_of(&scratch_map, slot);

        if (!scratch || __sync_lock_test_and_set(&job_of(scratch)->is_busy, 1))
            continue;

        struct job *job = job_of(scratch);

        scratch->sample.slot = slot;
        scratch->sample.kernel_count = JOB_WORDS;
        job->hash = job->is_python = job->message.process = job->message.python_count = 0;
        job->message.count = job->message.cut = job->message.has_pieces = 0;
        job->message.limit = limit < STACK_DEPTH_LIMIT ? limit : STACK_DEPTH_LIMIT;
        job->message.asked_limit = job->message.limit;
        return (int)slot;
    }

    struct stack_state *state = entry_of(&state_map, 0);

    if (state)
        __sync_fetch_and_add(&state->skipped, 1);
    return NO_SLOT;
}

SHARED_INLINE __u64 release_slot(struct job *job, __u64 result)
{
    OPAQUE(result);
    barrier();
    *(volatile __u64 *)&job->is_busy = 0;
    return result;
}

SHARED_INLINE __u16 shared_slot(const struct scratch *scratch)
{
    return bpf_get_smp_processor_id() * SCRATCH_SLOT_LIMIT + scratch->sample.slot;
}

SHARED_INLINE int is_seen(__u64 word)
{
    struct stack_state *state = entry_of(&state_map, 0);

    if (!state)
        return 0;

    const __u64 *bucket = seen_bucket(state, word);

    return bucket[0] == word || bucket[1] == word || bucket[2] == word || bucket[3] == word;
}

/* Sends the message, and only then marks its id as seen. One that did not fit, or that lacks its
 * copy of the stack, is sent again the next time. */
__noinline int announce(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);
    struct stack_state *state = entry_of(&state_map, 0);

    if (!scratch || !state)
        return 0;

    struct stack_message *message = &job_of(scratch)->message;
    __u64 count = (__u64)message->count + message->python_count;

    OPAQUE(count);
    if (count > 2ULL * STACK_DEPTH_LIMIT)
        return 0;
    message->slot = shared_slot(scratch);
    message->time = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&ring_map, message, sizeof(*message) + count * sizeof(__u64), 0) != 0 ||
        message->cut == CUT_NO_ROOM)
        return 0;

    __u64 *bucket = seen_bucket(state, message->id);

    for (int way = SEEN_WAYS - 1; way > 0; way--)
        bucket[way] = bucket[way - 1];
    bucket[0] = message->id;
    return 1;
}
