/* One step of unwinding. It does no I/O and allocates nothing, and is built both into BPF programs
 * and into user space. The file that includes it defines `unwind_read`. */
#pragma once

#include "profile/cut_reason.h"
#include "unwind/state.h"

/* Reads a word of the thread's stack. Returns 0 on failure. */
static int unwind_read(void *memory, __u64 address, __u64 *word);

/* Takes any signature off a return address. */
#ifndef UNWIND_SIGNATURE_BITS
#define UNWIND_SIGNATURE_BITS arch_signature_bits()
#endif

/* A step's outcome is one of these, or an `enum cut_reason`. */
enum {
    STEP_AT_ROOT = CUT_NONE,
    STEP_MOVED = 0x100
};

/* A frame pointer further than this from the stack pointer is some other number. */
#define FRAME_SIZE_LIMIT (8 << 20)

/* Returns STEP_MOVED, or why the register is not to be had. */
SHARED_INLINE int get_register(struct unwind_state *state, void *memory, __u32 number, __u64 *value)
{
    number &= ARCH_REGISTER_COUNT - 1;
    if (!(state->known >> number & 1))
        return CUT_UNSUPPORTED_RULE;
    *value = state->registers[number];
    if (state->in_memory >> number & 1 && !unwind_read(memory, *value, value))
        return CUT_STACK_UNREADABLE;
    return STEP_MOVED;
}

#define STEP_TRY(call)                  \
    do {                                \
        int step_outcome = (call);      \
        if (step_outcome != STEP_MOVED) \
            return step_outcome;        \
    } while (0)

/* A register's value in the caller, or the address of that value. */
struct recovered {
    __u64 value;
    __u32 known;
    __u32 in_memory;
};

SHARED_INLINE struct recovered recover(struct unwind_state *state, void *memory,
                                       const struct saved_location *saved, __u64 cfa, __u32 number)
{
    struct recovered current = {state->registers[number], state->known >> number & 1,
                                state->in_memory >> number & 1};
    struct recovered result = {cfa, 1, saved->kind != LOCATION_IN_REGISTER};

    if (saved->kind == LOCATION_SAME)
        return current;
    if (saved->kind != LOCATION_AT_CFA)
        result.known = saved->kind != LOCATION_UNKNOWN &&
                       get_register(state, memory, saved->base, &result.value) == STEP_MOVED;
    result.value += saved->offset;
    /* In an epilogue, tables still name the slot of a register that has been popped. */
    if (result.in_memory && saved->kind == LOCATION_AT_CFA &&
        result.value < state->registers[ARCH_SP]) {
        result.in_memory = 0;
        return unwind_read(memory, result.value, &result.value) ? result : current;
    }
    return result;
}

SHARED_INLINE int read_saved(struct unwind_state *state, void *memory,
                             const struct saved_location *saved, __u64 cfa, __u64 *value)
{
    *value = cfa;
    if (saved->kind == LOCATION_UNKNOWN)
        return CUT_UNSUPPORTED_RULE;
    if (saved->kind == LOCATION_AT_REGISTER || saved->kind == LOCATION_IN_REGISTER)
        STEP_TRY(get_register(state, memory, saved->base, value));
    *value += saved->offset;
    if (saved->kind == LOCATION_SAME || saved->kind == LOCATION_IN_REGISTER)
        return STEP_MOVED;
    return unwind_read(memory, *value, value) ? STEP_MOVED : CUT_STACK_UNREADABLE;
}

SHARED_INLINE void enter_caller(struct unwind_state *state, __u64 pc, __u64 sp, struct recovered fp,
                                struct recovered spare)
{
    state->pc = pc;
    state->registers[ARCH_SP] = sp;
    state->registers[ARCH_FP] = fp.value;
    state->registers[ARCH_SPARE] = spare.value;
    state->known = 1U << ARCH_SP | fp.known << ARCH_FP | spare.known << ARCH_SPARE;
    state->in_memory = fp.in_memory << ARCH_FP | spare.in_memory << ARCH_SPARE;
    state->follows_instruction = 1;
}

SHARED_INLINE int find_cfa(struct unwind_state *state, void *memory, const struct unwind_rule *rule,
                           __u64 *cfa)
{
    __u64 index = 0;

    /* A step by frame pointer has lost the stack pointer. The rule says where the record is. */
    if (ARCH_FRAME_RECORD == FRAME_RECORD_ANYWHERE && rule->cfa_register == ARCH_SP &&
        !(state->known >> ARCH_SP & 1) && rule->saved[SAVED_FP].kind == LOCATION_AT_CFA) {
        STEP_TRY(get_register(state, memory, ARCH_FP, cfa));
        *cfa -= rule->saved[SAVED_FP].offset;
        return STEP_MOVED;
    }
    STEP_TRY(get_register(state, memory, rule->cfa_register, cfa));
    *cfa += rule->cfa_offset;
    if (rule->kind == RULE_PLT && (state->pc & 15) >= (__u64)rule->cfa_addend)
        *cfa += ARCH_WORD;
    if (rule->kind != RULE_INDIRECT)
        return STEP_MOVED;
    if (rule->cfa_index)
        STEP_TRY(get_register(state, memory, rule->cfa_index - 1U, &index));
    if (!unwind_read(memory, *cfa + index * ARCH_WORD, cfa))
        return CUT_STACK_UNREADABLE;
    *cfa += rule->cfa_addend;
    return STEP_MOVED;
}

/* musl's 64-bit Arm programs start with a jump, so their first frame record is two zeros. */
SHARED_INLINE int has_last_record(struct unwind_state *state, void *memory,
                                  const struct unwind_rule *rule, __u64 cfa)
{
    if (ARCH_FRAME_RECORD != FRAME_RECORD_ANYWHERE || state->known == ALL_REGISTERS)
        return 0;

    struct recovered fp = recover(state, memory, &rule->saved[SAVED_FP], cfa, ARCH_FP);

    return fp.known && (!fp.in_memory || unwind_read(memory, fp.value, &fp.value)) && !fp.value;
}

SHARED_INLINE int step_by_rule(struct unwind_state *state, void *memory,
                               const struct unwind_rule *rule)
{
    __u64 cfa;
    __u64 pc;
    __u64 sp;

    STEP_TRY(find_cfa(state, memory, rule, &cfa));
    STEP_TRY(read_saved(state, memory, &rule->saved[SAVED_PC], cfa, &pc));
    STEP_TRY(read_saved(state, memory, &rule->saved[SAVED_SP], cfa, &sp));
    pc &= ~UNWIND_SIGNATURE_BITS;
    state->has_guessed |= rule->is_inferred;
    if (pc == 0 && has_last_record(state, memory, rule, cfa))
        return STEP_AT_ROOT;
    /* A zero return address ends a stack by convention, if we can trust that it is one. The
     * innermost frame may be halfway through a switch of stacks. */
    if (pc == 0)
        return state->has_guessed || state->known == ALL_REGISTERS ? CUT_NO_UNWIND_INFO
                                                                   : STEP_AT_ROOT;
    if (pc == state->pc && sp == state->registers[ARCH_SP])
        return CUT_UNSUPPORTED_RULE;

    struct recovered fp = recover(state, memory, &rule->saved[SAVED_FP], cfa, ARCH_FP);
    struct recovered spare = recover(state, memory, &rule->saved[SAVED_SPARE], cfa, ARCH_SPARE);

    enter_caller(state, pc, sp, fp, spare);
    state->follows_instruction = rule->kind != RULE_INTERRUPTION;
    return STEP_MOVED;
}

SHARED_INLINE int step_by_frame_pointer(struct unwind_state *state, void *memory, __u8 kind)
{
    int reason = kind == RULE_GENERATED ? CUT_NO_FRAME_POINTER : CUT_NO_UNWIND_INFO;
    __u64 fp;
    __u64 pc;

    if (ARCH_FRAME_RECORD == FRAME_RECORD_NONE ||
        get_register(state, memory, ARCH_FP, &fp) != STEP_MOVED)
        return reason;
    if (fp == 0 && kind == RULE_FRAME_LIST)
        return STEP_AT_ROOT;
    if (fp % ARCH_WORD || fp - state->registers[ARCH_SP] > FRAME_SIZE_LIMIT)
        return reason;
    if (!unwind_read(memory, fp + ARCH_WORD, &pc))
        return CUT_STACK_UNREADABLE;
    pc &= ~UNWIND_SIGNATURE_BITS;
    if (pc == 0)
        return reason;
    state->has_guessed = 1;
    enter_caller(state, pc, fp + ARCH_WORD + ARCH_WORD, (struct recovered){fp, 1, 1},
                 (struct recovered){0, 0, 0});
    if (ARCH_FRAME_RECORD == FRAME_RECORD_ANYWHERE)
        state->known &= ~(1U << ARCH_SP); /* what it holds is only a lower bound */
    return STEP_MOVED;
}

SHARED_INLINE int step_out_of_signal(struct unwind_state *state, void *memory)
{
    __u64 context = state->registers[ARCH_SP];
    __u64 pc;
    __u64 sp;
    __u64 first;

    if (ARCH_FRAME_RECORD == FRAME_RECORD_ANYWHERE && !(state->known >> ARCH_SP & 1))
        return CUT_NO_UNWIND_INFO;
    /* siginfo_t starts with the signal's number, and ucontext_t with flags that are no such. */
    if (ARCH_SIGNAL_OPTIONAL_WORDS != 0 && unwind_read(memory, context, &first) && first - 1 < 64)
        context += (__u64)ARCH_SIGNAL_OPTIONAL_WORDS * ARCH_WORD;
    if (!unwind_read(memory, context + (__u64)ARCH_SIGNAL_PC * ARCH_WORD, &pc) ||
        !unwind_read(memory, context + (__u64)ARCH_SIGNAL_SP * ARCH_WORD, &sp))
        return CUT_STACK_UNREADABLE;
#define POINT_AT_SLOT(number, word) state->registers[number] = context + (__u64)(word)*ARCH_WORD;
    ARCH_SIGNAL_REGISTERS(POINT_AT_SLOT)
#undef POINT_AT_SLOT
    state->pc = pc;
    state->registers[ARCH_SP] = sp;
    state->known = ALL_REGISTERS;
    state->in_memory = ALL_REGISTERS & ~(1U << ARCH_SP);
    state->follows_instruction = 0;
    return STEP_MOVED;
}

#include "unwind/go_step.h"

/* Moves `state` to the caller's frame. */
SHARED_INLINE int unwind_step(struct unwind_state *state, void *memory,
                              const struct unwind_rule *rule)
{
    __u64 result;

    switch (rule->kind) {
    case RULE_ROOT:
        return rule->is_inferred && state->has_guessed ? CUT_NO_UNWIND_INFO : STEP_AT_ROOT;
    case RULE_CLONE:
        if (get_register(state, memory, ARCH_RESULT, &result) == STEP_MOVED && result == 0)
            return STEP_AT_ROOT;
        break;
    case RULE_PLAIN:
    case RULE_INDIRECT:
    case RULE_PLT:
    case RULE_INTERRUPTION:
    case RULE_GO_SWITCHED:
        break;
    case RULE_GO_CALLS_C:
    case RULE_GO_SYSTEM_STACK:
    case RULE_GO_MORE_STACK:
        return step_to_goroutine(state, memory, rule);
    case RULE_SIGNAL:
        return step_out_of_signal(state, memory);
    case RULE_GENERATED:
    case RULE_GUESSED:
    case RULE_FRAME_LIST:
        return step_by_frame_pointer(state, memory, rule->kind);
    default:
        return CUT_UNSUPPORTED_RULE;
    }
    return step_by_rule(state, memory, rule);
}
