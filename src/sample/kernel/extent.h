/* What user space needs of a stack to finish its walk. */
#pragma once

#include "sample/kernel/maps.h"

enum {
    /* For a stack whose top we do not know, such as a coroutine's. */
    BLIND_COPY_SIZE = 64 * 1024,
    STACK_SIZE_LIMIT = 256 * 1024 * 1024,
    RED_ZONE = 128,
    SIGNAL_FRAME_TRIES = 1024,
    URETPROBE_LIMIT = 64,
};

/* The main stack ends at the program's arguments, and a thread's at its thread-local storage. */
SHARED_INLINE __u64 find_top(__u64 sp, __u64 arguments, __u64 storage)
{
    __u64 to_arguments = arguments - sp;
    __u64 to_storage = storage - sp;

    if (to_storage < STACK_SIZE_LIMIT / 4 && to_storage < to_arguments)
        return sp + to_storage;
    return sp + (to_arguments < STACK_SIZE_LIMIT ? to_arguments + 1 : BLIND_COPY_SIZE);
}

/* The first signal frame is near the top of the alternate stack, and names that stack's base.
 * Returns whether this try found it. */
SHARED_INLINE int try_signal_frame(__u64 base, __u64 size, __u32 try, __u64 *interrupted_sp)
{
    __u64 context = ((base + size) & ~15ULL) - (__u64)try * 16;
    __u64 named_base;

    return read_user(&named_base, sizeof(named_base),
                     context + (__u64)ARCH_SIGNAL_STACK_BASE * ARCH_WORD) &&
           named_base == base &&
           read_user(interrupted_sp, sizeof(*interrupted_sp),
                     context + (__u64)ARCH_SIGNAL_SP * ARCH_WORD) &&
           *interrupted_sp - base > size;
}

static long load_saved_register(__u32 index, const __u32 *slot)
{
    struct scratch *scratch = entry_of(&scratch_map, *slot);
    __u64 number = index & (ARCH_REGISTER_COUNT - 1);
    __u64 value;

    if (scratch && scratch->state.in_memory >> number & 1 &&
        read_user(&value, sizeof(value), scratch->state.registers[number])) {
        scratch->state.registers[number] = value;
        scratch->state.in_memory &= ~(1U << number);
    }
    return 0;
}

/* They lie in frames that the walk has left, and the copy starts above those. */
SHARED_INLINE void load_saved_registers(__u32 slot)
{
    bpf_loop(ARCH_REGISTER_COUNT, load_saved_register, &slot, 0);
}
