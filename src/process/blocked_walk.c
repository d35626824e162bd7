#include "process/blocked_walk.h"

enum {
    GUESS_LIMIT = 256
};

struct trial {
    struct unwind_cache *cache;
    struct address_space *space;
    const struct stack_copy *copy;
    struct user_stack stack;
};

static enum cut_reason try_walk(struct trial *trial, struct unwind_state state)
{
    trial->stack.frames.count = 0;
    return walk_stack(trial->cache, trial->space, state, trial->copy, &trial->stack);
}

static struct unwind_state with_register(struct unwind_state state, unsigned number, uint64_t value)
{
    state.registers[number] = value;
    state.known |= 1U << number;
    return state;
}

/* Whether the call in the frame at `depth` can have led to the frame inside it. Stacks hold the
 * frame records of calls that have returned, too. */
static bool is_caller(const struct trial *trial, size_t depth)
{
    if (depth == 0 || depth >= trial->stack.frames.count)
        return false;

    uint64_t callee = trial->stack.frames.items[depth - 1];
    uint64_t call = trial->stack.frames.items[depth];
    const struct mapping *mapping = address_space_find(trial->space, call);

    if (!mapping || !mapping->object || mapping->object->state != OBJECT_IS_ELF)
        return mapping != NULL;
    return unwind_source_has_call(
        &mapping->object->unwind, call + 1 - mapping->bias,
        callee >= mapping->start && callee < mapping->end ? callee - mapping->bias : 0);
}

/* A frame pointer is the address of the word before a return address. The first that reaches the
 * root from a proven call is taken. Failing that, the first that reaches it at all leaves out at
 * most a frame that had no record of its own. */
static bool find_frame_pointer(struct trial *trial, struct unwind_state *state)
{
    const struct stack_piece *piece = (const void *)trial->copy->pieces;
    const uintptr_t *words = (const void *)(piece + 1);
    size_t depth = trial->stack.frames.count;
    const struct unwind_state start = *state;
    bool is_found = false;

    for (size_t i = 1, guesses = 0; i < piece->size / ARCH_WORD && guesses < GUESS_LIMIT; i++) {
        if (!address_space_find(trial->space, words[i] & ~arch_signature_bits()))
            continue;

        struct unwind_state guess =
            with_register(start, ARCH_FP, piece->address + (i - 1) * ARCH_WORD);

        guesses++;
        if (try_walk(trial, guess) != CUT_NONE)
            continue;
        if (is_caller(trial, depth)) {
            *state = guess;
            return true;
        }
        if (!is_found)
            *state = guess;
        is_found = true;
    }
    return is_found;
}

struct unwind_state blocked_walk_state(struct unwind_cache *cache, struct address_space *space,
                                       const struct blocked_place *place,
                                       const struct stack_copy *copy, enum cut_reason *cut)
{
    struct trial trial = {.cache = cache, .space = space, .copy = copy};
    struct unwind_state state = with_register(
        (struct unwind_state){.pc = place->pc, .follows_instruction = place->is_in_syscall != 0},
        ARCH_SP, place->sp);

    *cut = try_walk(&trial, state);
    if (*cut != CUT_NONE && *cut != copy->beyond && find_frame_pointer(&trial, &state))
        *cut = CUT_NONE;
    VECTOR_FREE(&trial.stack.frames);
    return state;
}
