/* Where a walk up a stack has got to. BPF code includes this too, and can hand a walk over to user
 * space at any frame. */
#pragma once

#include "unwind/rule.h"

enum {
    UNWIND_DEPTH_LIMIT = 2048
};

#define ALL_REGISTERS ((__u32)((1ULL << ARCH_REGISTER_COUNT) - 1))

struct unwind_state {
    __u64 pc;
    __u64 registers[ARCH_REGISTER_COUNT];
    __u32 known;               /* a bit for each register */
    __u32 in_memory;           /* these hold the address of their value, which few frames need */
    __u32 follows_instruction; /* the pc is just past the call or system call being made */
    __u32 has_guessed;         /* some step so far did not come from tables */
};

/* Call once `pc` and `registers` are those of an interrupted thread. */
SHARED_INLINE void unwind_begin(struct unwind_state *state)
{
    state->known = ALL_REGISTERS;
    state->in_memory = 0;
    state->follows_instruction = (__u32)arch_is_in_syscall(state->pc, state->registers);
    state->has_guessed = 0;
}

/* How far back from a return address its call is looked up. Two keeps the Thumb bit. */
#define RETURN_STEP (1U + ARCH_HAS_THUMB)

/* An address inside the frame's current instruction. A call may be a function's last one. */
SHARED_INLINE __u64 unwind_address(const struct unwind_state *state)
{
    return state->pc - (__u64)state->follows_instruction * RETURN_STEP;
}

/* The address that names the frame. A signal handler or a coroutine returns to the very start of
 * its trampoline. */
SHARED_INLINE __u64 unwind_frame_address(const struct unwind_state *state,
                                         const struct unwind_rule *rule, __u32 depth)
{
    int is_planted = rule->kind == RULE_SIGNAL || (rule->kind == RULE_ROOT && rule->is_inferred);
    __u64 pc = state->pc & ~(__u64)ARCH_HAS_THUMB;

    return is_planted && depth > 0 ? pc : pc - state->follows_instruction;
}
