/* A thread of Go's has a stack of its own and a goroutine's, and a walk may cross from either to
 * the other. This finds the one that the walk is not on. See "unwind/go_step.h". */
#pragma once

#include "sample/kernel/extent.h"
#include "unwind/go_layout.h"

SHARED_INLINE __u64 user_word(__u64 address)
{
    __u64 word;

    return read_user(&word, sizeof(word), address) ? word : 0;
}

SHARED_INLINE __u64 g_of_thread(__u64 thread, __u64 offset)
{
    __u64 g = thread ? user_word(thread + offset) : 0;

    return g && user_word(g + GO_G_THREAD) == thread ? g : 0;
}

/* C may have reused the register that holds the current `g`, but a program's thread-local storage
 * mostly ends with it too. Returns 0 for a thread that is not Go's. */
__noinline int find_go_stacks(__u32 slot, __u64 storage)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    const struct unwind_state *state = &scratch->state;
    struct go_stacks *go = &scratch->go;

    go->thread = user_word(state->registers[GO_G_REGISTER] + GO_G_THREAD);
    go->own = g_of_thread(go->thread, 0);
    if (!go->own) {
        __u64 current = user_word(storage - ARCH_WORD);

        go->thread = current ? user_word(current + GO_G_THREAD) : 0;
        go->own = g_of_thread(go->thread, 0);
    }
    if (!go->own)
        return 0;
    go->goroutine = g_of_thread(go->thread, GO_M_GOROUTINE);
    if (!go->goroutine)
        go->goroutine = g_of_thread(go->thread, GO_M_GOROUTINE_1_25);

    __u64 sp = state->registers[ARCH_SP];
    __u64 other = sp >= user_word(go->goroutine) && sp < user_word(go->goroutine + GO_G_STACK_TOP)
                      ? go->own
                      : go->goroutine;
    __u64 bottom = user_word(other);
    __u64 top = user_word(other + GO_G_STACK_TOP);
    /* A call of the vDSO leaves the goroutine's stack without saving its pointer there. */
    __u64 start = other == go->goroutine && top - bottom <= BLIND_COPY_SIZE / 2
                      ? bottom
                      : user_word(other + GO_G_SAVED_SP);

    /* Go only estimates the top of a stack that C made. */
    top = top - start < BLIND_COPY_SIZE ? top + PIECE_SIZE : start + BLIND_COPY_SIZE;
    go->other_start = go->goroutine ? start : 0;
    go->other_end = go->goroutine ? top : 0;
    return 1;
}

enum {
    GO_RECORD_COUNT = 3
};

/* The addresses of the runtime's records that a step between the stacks reads. */
SHARED_INLINE __u64 go_record(const struct go_stacks *go, __u32 index)
{
    return index == 0 ? go->thread : index == 1 ? go->own : go->goroutine;
}
