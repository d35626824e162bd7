/* The programs that answer `ask_python`. SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "sample/kernel/python.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A process that user space has yet to hear of may be a fork, with its parent's interpreter. */
__noinline int add_python_frames(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    const struct python_interpreter *interpreter = entry_of(&python_map, scratch->sample.pid);

    if (!interpreter)
        interpreter = entry_of(&python_map, scratch->python_parent);
    if (!interpreter)
        return 0;
    scratch->python.interpreter = *interpreter;
    scratch->python.room = MESSAGE_WORDS - scratch->python.first;
    scratch->sample.python_count = walk_python(slot, scratch);
    return 0;
}

SHARED_INLINE int answer(void *context)
{
    __u32 slot = 0;

    for (; slot < SCRATCH_SLOT_LIMIT; slot++) {
        const struct scratch *scratch = entry_of(&scratch_map, slot);

        if (!scratch || scratch->python_asker == (__u64)context)
            break;
    }
    return add_python_frames(slot) & 1;
}

SEC("perf_event")
int python_sample(void *context)
{
    return answer(context);
}

SEC("tracepoint")
int python_event(void *context)
{
    return answer(context);
}

SEC("raw_tp")
int python_wait(void *context)
{
    return answer(context);
}
