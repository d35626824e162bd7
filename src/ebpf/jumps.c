/* Jump offsets have 16 bits, and the kernel lengthens code as it inlines helpers. So a long jump
 * goes by way of islands: groups of relaying jumps that the code around them skips. */
#include "ebpf/machine.h"

enum {
    ISLAND_SPACING = 6000,
    LONG_JUMP = 2 * ISLAND_SPACING,
};

static bool needs_relay(size_t from, size_t to, size_t island)
{
    return (from < island) != (to < island) && (from < to ? to - from : from - to) > LONG_JUMP;
}

static bool falls_through(const struct bpf_insn *instruction)
{
    return instruction->code != (BPF_JMP | BPF_JA) && instruction->code != (BPF_JMP | BPF_EXIT);
}

static struct machine_instruction jump_to(uint32_t label, uint32_t origin)
{
    return (struct machine_instruction){{.code = BPF_JMP | BPF_JA}, REFERS_TO_LABEL, label, origin};
}

static uint32_t label_at(struct machine_function *function, size_t position)
{
    VECTOR_PUSH(&function->labels, position);
    return function->labels.count - 1;
}

/* Puts an island before the instruction at `at`, if any jump needs one. Returns its length. */
static size_t insert_island(struct machine_function *function, size_t at)
{
    size_t old_labels = function->labels.count, old_count = function->instructions.count;
    SCOPED_FREE uint32_t *relays = xcalloc(old_labels, sizeof(*relays));
    SCOPED_VECTOR(struct machine_instruction) island = {0};
    bool must_skip = falls_through(&function->instructions.items[at - 1].encoded);

    VECTOR_RESIZE(&island, must_skip);
    for (size_t from = 0; from < old_count; from++) {
        struct machine_instruction *jump = &function->instructions.items[from];

        if (jump->reference != REFERS_TO_LABEL ||
            !needs_relay(from, function->labels.items[jump->target], at))
            continue;
        if (!relays[jump->target]) {
            relays[jump->target] = label_at(function, at + island.count);
            VECTOR_PUSH(&island, jump_to(jump->target, jump->origin));
        }
        jump->target = relays[jump->target];
    }
    if (island.count == must_skip)
        return 0;
    if (must_skip)
        island.items[0] = jump_to(label_at(function, at + island.count), 0);
    for (size_t label = 0; label < old_labels; label++)
        if (function->labels.items[label] >= at)
            function->labels.items[label] += island.count;
    VECTOR_RESIZE(&function->instructions, old_count + island.count);

    struct machine_instruction *place = function->instructions.items + at;

    memmove(place + island.count, place, (old_count - at) * sizeof(*place));
    memcpy(place, island.items, island.count * sizeof(*place));
    return island.count;
}

struct error *machine_resolve_jumps(struct machine_function *function)
{
    for (size_t at = ISLAND_SPACING; at < function->instructions.count; at += ISLAND_SPACING) {
        /* A code of 0 is the second half of a wide instruction. */
        at -= function->instructions.items[at].encoded.code == 0;
        at += insert_island(function, at);
    }
    for (size_t from = 0; from < function->instructions.count; from++) {
        struct machine_instruction *jump = &function->instructions.items[from];

        if (jump->reference != REFERS_TO_LABEL)
            continue;

        int64_t offset = (int64_t)function->labels.items[jump->target] - (int64_t)from - 1;

        if (offset != (int16_t)offset)
            return error_hint(error_new("the program has too many long jumps for BPF"),
                              "split the probe, or unroll less");
        jump->encoded.off = (int16_t)offset;
    }
    return NULL;
}
