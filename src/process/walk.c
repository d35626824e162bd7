#include "process/walk.h"

#include "unwind/step.h"

#include <sys/uio.h>

struct walk {
    struct unwind_cache *cache;
    struct address_space *space;
    const struct stack_copy *copy;
    struct user_stack *stack;
    struct unwind_state state;
    /* Once the walk has left the copy for the thread's live memory: how many frames it had. */
    size_t frames_from_copy;
    uint64_t first_fp;
};

void stack_piece_append(struct buffer *pieces, uint64_t address, const void *data, size_t size)
{
    struct stack_piece piece = {address, size - size % sizeof(uint64_t)};

    buffer_append(pieces, &piece, sizeof(piece));
    buffer_append(pieces, data, piece.size);
}

static __u64 word_at(const void *bytes)
{
    uintptr_t word;

    _Static_assert(sizeof(word) == ARCH_WORD, "stacks are those of this build's architecture");
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static bool read_from_copy(const struct stack_copy *copy, uint64_t address, __u64 *word)
{
    for (const uint8_t *at = copy->pieces; at < copy->pieces + copy->size;) {
        const struct stack_piece *piece = (const void *)at;
        uint64_t offset = address - piece->address;

        at += sizeof(*piece);
        if (offset < piece->size && piece->size - offset >= ARCH_WORD) {
            *word = word_at(at + offset);
            return true;
        }
        at += piece->size;
    }
    return false;
}

static int unwind_read(void *memory, __u64 address, __u64 *word)
{
    const struct walk *walk = memory;
    struct iovec ours = {word, ARCH_WORD};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec theirs = {(void *)(uintptr_t)address, ARCH_WORD};

    if (read_from_copy(walk->copy, address, word))
        return true;
    if (!walk->frames_from_copy ||
        process_vm_readv((pid_t)walk->copy->live_tid, &ours, 1, &theirs, 1, 0) != ARCH_WORD)
        return false;
    *word = word_at(word);
    return true;
}

/* perf copies one stack, and a handler on an alternate stack interrupted code on another. That one
 * stays as it is while the handler runs, so it is read from the thread. As the handler may have
 * returned since, each frame from there has to prove itself. */
static void leave_copy_if_needed(struct walk *walk)
{
    __u64 word;

    if (walk->copy->live_tid && !walk->frames_from_copy &&
        !read_from_copy(walk->copy, walk->state.registers[ARCH_SP], &word))
        walk->frames_from_copy = walk->stack->frames.count + 1;
}

static bool is_proven(const struct walk *walk, struct mapping *mapping,
                      const struct unwind_rule *rule)
{
    size_t count = walk->stack->frames.count;

    if (!walk->frames_from_copy || count < walk->frames_from_copy ||
        !walk->state.follows_instruction || rule->kind == RULE_SIGNAL || !mapping->object)
        return true;

    /* The interrupted function is certain, so its caller can be held to more. A call through a
     * pointer or into another file could have been made since, and proves nothing. */
    uint64_t callee = VECTOR_LAST(&walk->stack->frames);
    bool checks_callee = count == walk->frames_from_copy;

    if (checks_callee && (callee < mapping->start || callee >= mapping->end))
        return false;
    return unwind_source_has_call(&mapping->object->unwind, walk->state.pc - mapping->bias,
                                  checks_callee ? callee - mapping->bias : 0);
}

static struct unwind_rule rule_without_file(const struct mapping *mapping)
{
    if (mapping->kernel_page == PAGE_OF_SIGNAL_RETURNS)
        return (struct unwind_rule){.kind = RULE_SIGNAL};
    if (mapping->kernel_page == PAGE_OF_LEAVES)
        return (struct unwind_rule){.kind = RULE_PLAIN,
                                    .cfa_register = ARCH_SP,
                                    .saved[SAVED_PC] = {LOCATION_IN_REGISTER, ARCH_LINK, 0}};
    return (struct unwind_rule){.kind = RULE_GENERATED};
}

static enum cut_reason find_rule(struct walk *walk, struct mapping *mapping,
                                 struct unwind_rule *rule)
{
    struct code_object *object = mapping->object;

    if (mapping->kind == MAPPING_UPROBES)
        return CUT_URETPROBE;
    if (object && object->state != OBJECT_IS_ELF)
        return CUT_OBJECT_UNREADABLE;
    if (object && object->file->machine != ARCH_ELF_MACHINE)
        return CUT_FOREIGN_ABI;
    *rule = object ? unwind_cache_find(walk->cache, &object->unwind,
                                       unwind_address(&walk->state) - mapping->bias,
                                       walk->state.follows_instruction)
                   : rule_without_file(mapping);
    walk->space->wanted_changed |= !mapping->is_wanted;
    mapping->is_wanted = true;
    return CUT_NONE;
}

/* A uretprobe swaps a return address for its trampoline. The BPF sampler's copy has the original.
 */
static struct mapping *find_mapping(struct walk *walk)
{
    struct unwind_state *state = &walk->state;
    struct mapping *mapping = address_space_find(walk->space, unwind_address(state));

    if (mapping && mapping->kind != MAPPING_UPROBES)
        return mapping;

    struct mapping *probes = address_space_find(walk->space, state->pc);
    __u64 original;

    if (!probes || probes->kind != MAPPING_UPROBES)
        return mapping;
    if (!walk->stack->frames.count ||
        !read_from_copy(walk->copy, state->registers[ARCH_SP] - ARCH_WORD, &original) ||
        original == state->pc)
        return probes;
    state->pc = original;
    return address_space_find(walk->space, unwind_address(state));
}

/* Whether the frame pointer is the frame's own, and so leads to its very caller. */
static bool keeps_frame_record(const struct mapping *mapping, uint64_t address,
                               const struct unwind_rule *rule)
{
    const struct saved_location *fp = &rule->saved[SAVED_FP];

    return fp->kind == LOCATION_AT_CFA && fp->offset == -2 * ARCH_WORD &&
           (rule->cfa_register == ARCH_FP ||
            unwind_source_is_go(&mapping->object->unwind, address - mapping->bias));
}

/* Where the current frame's caller is in the kernel's chain, or 0. */
static size_t find_caller_in_chain(struct walk *walk)
{
    __u64 fp = walk->first_fp;
    __u64 wanted;

    if (get_register(&walk->state, walk, ARCH_FP, &wanted) != STEP_MOVED)
        return 0;
    for (size_t i = 1; i < walk->copy->chain_count; i++) {
        if (fp == wanted)
            return i;
        if (!read_from_copy(walk->copy, fp, &fp))
            break;
    }
    return 0;
}

/* Before Go 1.21 the functions that change stacks have no frame, so the chain skips their caller.
 */
static bool add_skipped_caller(struct walk *walk, const struct mapping *mapping, uint64_t address,
                               uint64_t next)
{
    uint64_t offset =
        next >= mapping->start && next < mapping->end
            ? unwind_source_find_go_between(&mapping->object->unwind, next + 1 - mapping->bias,
                                            address - mapping->bias)
            : 0;

    if (offset)
        VECTOR_PUSH(&walk->stack->frames, (offset + mapping->bias) | walk->stack->return_mark);
    return offset;
}

/* Goes on in Go's other stack, which perf did not copy, for as long as no caller can be skipped. */
static int follow_chain(struct walk *walk, size_t first)
{
    for (size_t i = first; i < walk->copy->chain_count; i++) {
        uint64_t address = walk->copy->chain[i];
        struct mapping *mapping = address_space_find(walk->space, address);
        struct unwind_rule rule;

        walk->state.pc = address + 1;
        walk->state.follows_instruction = 1;
        if (!mapping || !mapping->object || find_rule(walk, mapping, &rule))
            break;
        VECTOR_PUSH(&walk->stack->frames, address | walk->stack->return_mark);
        if (rule.kind == RULE_ROOT)
            return STEP_AT_ROOT;
        if (!keeps_frame_record(mapping, address, &rule))
            break;
    }
    return CUT_OTHER_STACK;
}

static int cross_by_chain(struct walk *walk, const struct mapping *mapping, uint64_t address,
                          const struct unwind_rule *rule)
{
    size_t first = find_caller_in_chain(walk);

    if (!first || (!keeps_frame_record(mapping, address, rule) &&
                   !add_skipped_caller(walk, mapping, address, walk->copy->chain[first])))
        return CUT_OTHER_STACK;
    return follow_chain(walk, first);
}

static int visit_frame(struct walk *walk)
{
    size_t depth = walk->stack->frames.count;
    struct unwind_rule rule = {0};

    if (depth >= UNWIND_DEPTH_LIMIT)
        return CUT_DEPTH_LIMIT;

    struct mapping *mapping = find_mapping(walk);

    /* Only the first address is sure to be code. */
    if (!mapping && depth > 0)
        return walk->state.has_guessed ? CUT_NO_UNWIND_INFO : CUT_UNMAPPED_CODE;

    enum cut_reason reason = mapping ? find_rule(walk, mapping, &rule) : CUT_UNMAPPED_CODE;

    if (rule.kind == RULE_FALSE_RETURN)
        return CUT_NO_UNWIND_INFO;
    if (!reason && !is_proven(walk, mapping, &rule))
        return CUT_OTHER_STACK;

    uint64_t address = unwind_frame_address(&walk->state, &rule, (__u32)depth);

    VECTOR_PUSH(&walk->stack->frames,
                address == walk->state.pc ? address : address | walk->stack->return_mark);
    if (reason)
        return (int)reason;

    int outcome = unwind_step(&walk->state, walk, &rule);

    if (outcome == STEP_MOVED && rule.kind == RULE_SIGNAL)
        leave_copy_if_needed(walk);
    if (outcome != STEP_MOVED && (rule.kind == RULE_GO_SWITCHED || rule.kind == RULE_GO_CALLS_C ||
                                  rule.kind == RULE_GO_SYSTEM_STACK))
        return cross_by_chain(walk, mapping, address, &rule);
    return outcome;
}

enum cut_reason walk_stack(struct unwind_cache *cache, struct address_space *space,
                           struct unwind_state state, const struct stack_copy *copy,
                           struct user_stack *stack)
{
    struct walk walk = {cache, space, copy, stack, state, 0, state.registers[ARCH_FP]};
    int outcome;

    do
        outcome = visit_frame(&walk);
    while (outcome == STEP_MOVED);

    if (outcome != STEP_AT_ROOT && walk.frames_from_copy) {
        if (stack->frames.count > walk.frames_from_copy)
            stack->frames.count = walk.frames_from_copy;
        return CUT_OTHER_STACK;
    }
    return outcome == CUT_STACK_UNREADABLE ? copy->beyond : (enum cut_reason)outcome;
}
