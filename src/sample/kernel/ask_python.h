/* Python's frames are read by a program of python.bpf.c, which user space adds once it meets an
 * interpreter. So nobody else waits for the kernel to verify it. */
#pragma once

#include "sample/kernel/maps.h"

/* A program can call only one of its own type, so each type has a map. */
struct python_reader {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
};

struct python_reader python_sample SEC(".maps");
struct python_reader python_event SEC(".maps");
struct python_reader python_wait SEC(".maps");

/* A tail call ends only the function that makes it, so this returns either way. */
static __noinline int call_reader(void *context, struct python_reader *reader)
{
    int outcome = 0;

    bpf_tail_call(context, reader, 0);
    OPAQUE(outcome);
    return outcome;
}

/* Returns whether to ask for frames to go after a message of `size` bytes. */
__noinline int prepare_python(__u32 slot, __u64 size)
{
    const struct bpf_shared *shared = entry_of(&shared_map, 0);
    const struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!shared || !shared->has_python || !scratch || !(scratch->sample.flags & SAMPLE_HAS_USER))
        return 0;
    scratch->python.thread_mark = task->thread.ARCH_THREAD_POINTER;
    scratch->python.first = (size - sizeof(struct bpf_sample)) / sizeof(__u64);
    scratch->python_parent = task->real_parent->self_exec_id == task->self_exec_id
                                 ? visible_pid((__u64)BPF_CORE_READ(task, real_parent))
                                 : 0;
    return 1;
}

/* Returns the message's new size. A tail call passes only the context, so that marks the scratch.
 */
SHARED_INLINE __u64 ask_python(void *context, struct python_reader *reader, struct scratch *scratch,
                               __u64 size)
{
    if (size && prepare_python(scratch->sample.slot, size)) {
        scratch->python_asker = (__u64)context;
        call_reader(context, reader);
        scratch->python_asker = 0;
    }
    return size + scratch->sample.python_count * sizeof(__u64);
}
