/* A short cut for the rules that nearly every frame has: the CFA is the stack or frame pointer plus
 * an offset, and saved registers lie just below it. It leaves the state as `unwind_step` would.
 *
 * A probe may fire millions of times a second, with warm caches, so what counts here is the number
 * of calls. The stack is read up to the end of its page, into the buffer that pieces use. */
#pragma once

#include "sample/kernel/frame.h"
#include "trace/kernel/job.h"

SHARED_INLINE int read_through_page(struct scratch *scratch, __u64 address, __u64 *word)
{
    struct address_range *page = &job_of(scratch)->page;

    if (address % ARCH_WORD)
        return 0;
    if (address < page->start || address >= page->end) {
        __u64 size = PIECE_SIZE - address % PIECE_SIZE;

        if (!read_user(scratch->piece.data, size, address))
            return 0;
        *page = (struct address_range){address, address + size};
    }

    __u64 offset = address - page->start;

    OPAQUE(offset);
    *word = ((const __u64 *)scratch->piece.data)[offset / ARCH_WORD % (PIECE_SIZE / ARCH_WORD)];
    return 1;
}

/* Other rules are rare, and inlining their many reads would only make loading slow. */
static __always_inline int unwind_read(void *memory, __u64 address, __u64 *word)
{
    struct scratch *scratch = memory;
    int is_read = read_user(scratch->window, sizeof(*word), address);

    *word = scratch->window[0];
    return is_read;
}

SHARED_INLINE int read_return_address(struct scratch *scratch, __u64 address, __u64 *pc)
{
    if (!read_through_page(scratch, address, pc))
        return 0;
    *pc &= ~UNWIND_SIGNATURE_BITS;
    return *pc != 0;
}

SHARED_INLINE int is_kept_or_pushed(const struct saved_location *saved, __u64 cfa, __u64 sp)
{
    return saved->kind == LOCATION_SAME ||
           (saved->kind == LOCATION_AT_CFA && cfa + saved->offset >= sp);
}

SHARED_INLINE int read_frame_pointer(struct scratch *scratch, __u64 *fp)
{
    const struct unwind_state *state = &scratch->state;

    *fp = state->registers[ARCH_FP];
    return state->known >> ARCH_FP & 1 &&
           (!(state->in_memory >> ARCH_FP & 1) || read_through_page(scratch, *fp, fp));
}

SHARED_INLINE void note_if_pushed(struct unwind_state *state, const struct saved_location *saved,
                                  __u64 cfa, __u32 number)
{
    if (saved->kind == LOCATION_SAME)
        return;
    state->registers[number] = cfa + saved->offset;
    state->known |= 1U << number;
    state->in_memory |= 1U << number;
}

SHARED_INLINE int is_by_frame_pointer(const struct unwind_rule *rule)
{
    return rule->kind == RULE_GENERATED || rule->kind == RULE_GUESSED ||
           rule->kind == RULE_FRAME_LIST;
}

SHARED_INLINE int step_along_list(struct scratch *scratch, __u64 fp)
{
    __u64 pc;

    if (fp - scratch->state.registers[ARCH_SP] > FRAME_SIZE_LIMIT ||
        !read_return_address(scratch, fp + ARCH_WORD, &pc))
        return 0;
    scratch->state.has_guessed = 1;
    enter_caller(&scratch->state, pc, fp + ARCH_WORD + ARCH_WORD, (struct recovered){fp, 1, 1},
                 (struct recovered){0, 0, 0});
    if (ARCH_FRAME_RECORD == FRAME_RECORD_ANYWHERE)
        scratch->state.known &= ~(1U << ARCH_SP);
    return 1;
}

SHARED_INLINE int step_plainly(struct scratch *scratch, const struct unwind_rule *rule, __u64 cfa)
{
    struct unwind_state *state = &scratch->state;
    __u64 pc;

    if (rule->kind != RULE_PLAIN || rule->saved[SAVED_PC].kind != LOCATION_AT_CFA ||
        rule->saved[SAVED_SP].kind != LOCATION_SAME || rule->saved[SAVED_SP].offset ||
        cfa <= state->registers[ARCH_SP] ||
        !is_kept_or_pushed(&rule->saved[SAVED_FP], cfa, state->registers[ARCH_SP]) ||
        !is_kept_or_pushed(&rule->saved[SAVED_SPARE], cfa, state->registers[ARCH_SP]) ||
        !read_return_address(scratch, cfa + rule->saved[SAVED_PC].offset, &pc))
        return 0;
    state->pc = pc;
    state->registers[ARCH_SP] = cfa;
    state->known &= 1U << ARCH_SP | 1U << ARCH_FP | 1U << ARCH_SPARE;
    state->in_memory &= 1U << ARCH_FP | 1U << ARCH_SPARE;
    note_if_pushed(state, &rule->saved[SAVED_FP], cfa, ARCH_FP);
    note_if_pushed(state, &rule->saved[SAVED_SPARE], cfa, ARCH_SPARE);
    state->follows_instruction = 1;
    state->has_guessed |= rule->is_inferred;
    return 1;
}

/* Returns 0, with the state as it was, if the rule or the frame is of any other kind. */
SHARED_INLINE int step_quickly(struct scratch *scratch, const struct unwind_rule *rule)
{
    __u64 base = scratch->state.registers[ARCH_SP];

    if (ARCH_FRAME_RECORD == FRAME_RECORD_ANYWHERE && !(scratch->state.known >> ARCH_SP & 1))
        return 0;
    if (is_by_frame_pointer(rule) || rule->cfa_register == ARCH_FP) {
        if (!read_frame_pointer(scratch, &base))
            return 0;
    } else if (rule->cfa_register != ARCH_SP) {
        return 0;
    }
    return is_by_frame_pointer(rule) ? step_along_list(scratch, base)
                                     : step_plainly(scratch, rule, base + rule->cfa_offset);
}
