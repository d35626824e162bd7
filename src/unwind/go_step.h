/* Steps from a thread's own stack, where Go runs C and much of its runtime, to the goroutine that
 * it works for. A part of "unwind/step.h", for x86-64. */
#pragma once

#include "unwind/go_layout.h"

SHARED_INLINE __u64 word_or_zero(void *memory, __u64 address)
{
    __u64 word;

    return unwind_read(memory, address, &word) ? word : 0;
}

/* Steps do not follow the register, but neither do they overwrite what it held in the sample. */
SHARED_INLINE __u64 find_go_thread(const struct unwind_state *state, void *memory)
{
    __u64 own = state->registers[GO_G_REGISTER];
    __u64 thread = word_or_zero(memory, own + GO_G_THREAD);

    return thread && word_or_zero(memory, thread) == own &&
                   word_or_zero(memory, own + GO_G_SAVED_SP) == state->registers[ARCH_SP]
               ? thread
               : 0;
}

SHARED_INLINE __u64 goroutine_at(void *memory, __u64 thread, __u64 offset)
{
    __u64 goroutine = word_or_zero(memory, thread + offset);

    return goroutine && word_or_zero(memory, goroutine + GO_G_THREAD) == thread ? goroutine : 0;
}

/* The stack may move during a call back into Go, so asmcgocall keeps a depth and no pointer. With
 * no goroutine it was on the thread's stack already. */
SHARED_INLINE __u64 find_sp_before_c(const struct unwind_state *state, void *memory, __u64 slot)
{
    __u64 at = state->registers[ARCH_SP] + slot;
    __u64 goroutine;

    /* The slots are filled only for the length of the call. */
    if (!state->follows_instruction || !unwind_read(memory, at, &goroutine))
        return 0;

    __u64 depth = word_or_zero(memory, at - ARCH_WORD);
    __u64 top = goroutine ? word_or_zero(memory, goroutine + GO_G_STACK_TOP) : 0;

    return !goroutine ? depth : top > depth ? top - depth : 0;
}

SHARED_INLINE int step_to_goroutine(struct unwind_state *state, void *memory,
                                    const struct unwind_rule *rule)
{
    struct recovered lost = {0, 0, 0};
    __u64 goroutine = 0;
    __u64 sp;

    if (ARCH_HAS_LINK_REGISTER)
        return CUT_OTHER_STACK;
    /* morestack also preempts, and then runs the scheduler for no goroutine, or for another. The
     * scheduler's rules drop the spare register to say so. */
    if (rule->kind == RULE_GO_MORE_STACK && !(state->known >> ARCH_SPARE & 1))
        return STEP_AT_ROOT;
    if (rule->kind == RULE_GO_CALLS_C) {
        sp = find_sp_before_c(state, memory, (__u64)rule->cfa_addend);
    } else {
        __u64 thread = find_go_thread(state, memory);

        if (!thread)
            return CUT_OTHER_STACK;
        goroutine = goroutine_at(memory, thread, GO_M_GOROUTINE);
        if (!goroutine)
            goroutine = goroutine_at(memory, thread, GO_M_GOROUTINE_1_25);
        if (!goroutine)
            return rule->kind == RULE_GO_MORE_STACK ? STEP_AT_ROOT : CUT_OTHER_STACK;
        sp = word_or_zero(memory, goroutine + GO_G_SAVED_SP);
    }
    if (!sp)
        return CUT_OTHER_STACK;
    if (rule->kind != RULE_GO_MORE_STACK)
        sp += rule->kind == RULE_GO_CALLS_C ? (__u64)rule->cfa_offset : ARCH_WORD;

    __u64 pc = word_or_zero(memory, rule->kind == RULE_GO_MORE_STACK ? goroutine + GO_G_SAVED_PC
                                                                     : sp - ARCH_WORD);

    if (!pc)
        return CUT_OTHER_STACK;
    enter_caller(state, pc, sp, lost, lost);
    return STEP_MOVED;
}
