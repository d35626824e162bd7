/* Adds the current thread's Python frames to a scratch, for the sampler and for the tracer. */
#pragma once

#include "sample/kernel/maps.h"

/* By pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PYTHON_PROCESS_LIMIT);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct python_interpreter));
} python_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct python_state));
} python_state_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PYTHON_RING_SIZE);
} python_ring_map SEC(".maps");

/* A scratch's slot. */
typedef __u32 python_handle;

#define PYTHON_FUNCTION __noinline

SHARED_INLINE struct python_walk *python_walk_of(__u32 slot)
{
    _Static_assert(__builtin_offsetof(struct scratch, python) == 0, "so that NULL stays NULL");
    return entry_of(&scratch_map, slot);
}

SHARED_INLINE struct python_state *python_state_of(__u32 slot)
{
    (void)slot;
    return entry_of(&python_state_map, 0);
}

SHARED_INLINE int python_read(__u32 slot, void *data, __u64 size, __u64 address)
{
    (void)slot;
    return read_user(data, size, address);
}

SHARED_INLINE void python_keep(__u32 slot, struct python_walk *walk, __u64 index, __u64 word)
{
    (void)slot;
    OPAQUE(index);
    if (index < MESSAGE_WORDS)
        ((struct scratch *)walk)->frames[index] = word;
}

/* User space looks when it meets an id that it does not know. */
SHARED_INLINE int python_send(__u32 slot, struct python_chunk *chunk, __u64 size)
{
    (void)slot;
    return bpf_ringbuf_output(&python_ring_map, chunk, size, BPF_RB_NO_WAKEUP) == 0;
}

#include "runtime/python/steps.h"

static long python_step_in_loop(__u32 index, const __u32 *slot)
{
    const struct python_walk *walk = python_walk_of(*slot);

    (void)index;
    return !walk || python_step(*slot, walk) ? 1 : 0;
}

/* The walk's `thread_mark` is the thread pointer, and its `interpreter`, `first` and `room` are
 * set. Returns how many words it put among the scratch's frames. */
SHARED_INLINE __u32 walk_python(__u32 slot, struct scratch *scratch)
{
    struct python_walk *walk = &scratch->python;

    /* On Arm, the C library's structure lies just below the thread pointer. */
    walk->thread_slack = ARCH_HAS_LINK_REGISTER ? PIECE_SIZE : 0;
    if (python_begin(slot, walk))
        bpf_loop(PYTHON_STEP_LIMIT, python_step_in_loop, &slot, 0);
    return walk->count;
}
