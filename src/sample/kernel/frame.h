/* The parts of a walk in the kernel: finding a frame's rule, and applying it. The file that
 * includes this defines `unwind_read`, whose memory is the scratch. */
#pragma once

#include "sample/kernel/maps.h"

#ifdef __TARGET_ARCH_aarch64
#define UNWIND_SIGNATURE_BITS settings.signature_bits
#endif
#include "unwind/step.h"

enum {
    WALK_NEEDS_HELP = STEP_MOVED + 1
};

SHARED_INLINE void begin_walk(struct scratch *scratch)
{
#define COPY_REGISTER(number, word) \
    scratch->state.registers[number] = scratch->task_registers[word];
    ARCH_TASK_REGISTERS(COPY_REGISTER)
#undef COPY_REGISTER
    scratch->state.pc = scratch->task_registers[ARCH_TASK_PC];
    unwind_begin(&scratch->state);
    scratch->mapping.end = scratch->previous_mapping.end = 0;
    scratch->window_size = 0;
    scratch->sample.user_count = 0;
}

/* Copies the mapping that holds `address` to the scratch. Returns 0 if there is none. */
__noinline int load_mapping(__u32 slot, __u64 address)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    struct bpf_mapping previous = scratch->previous_mapping;

    /* Stacks go back and forth between a program and its C library. */
    scratch->previous_mapping = scratch->mapping;
    if (address >= previous.start && address < previous.end) {
        scratch->mapping = previous;
        return 1;
    }

    const struct bpf_process *process = entry_of(&processes_map, scratch->sample.pid);

    if (!process || process->exec_id != scratch->sample.exec_id)
        return 0;

    __u64 first = 0;
    __u64 count = process->count;

    for (int i = 0; i < MAPPING_BITS && count > 1; i++) {
        __u64 half = count / 2;
        __u64 middle = (first + half) & (MAPPING_LIMIT - 1);

        first += half & all_ones_if_at_most(process->mappings[middle].start, address);
        count -= half;
    }

    const struct bpf_mapping *mapping = &process->mappings[first & (MAPPING_LIMIT - 1)];
    __u32 proof;

    if (address < mapping->start || address >= mapping->end)
        return 0;
    /* A page that is not in memory proves nothing. User space checks again. */
    if (mapping->proof_address && read_user(&proof, sizeof(proof), mapping->proof_address) &&
        proof != mapping->proof)
        return 0;
    scratch->mapping = *mapping;
    scratch->sample.version = process->version;
    return 1;
}

__noinline int find_slot(__u64 key)
{
    const struct unwind_tables *tables = entry_of(&tables_map, 0);

    return tables ? unwind_find_slot(tables, key) : RULE_MISSING;
}

__noinline int search_block(__u32 slot, __u64 offset)
{
    const struct unwind_tables *tables = entry_of(&tables_map, 0);

    return tables ? unwind_search_block(tables, settings.row_mask, slot, offset) : RULE_MISSING;
}

__noinline int search_rule(__u32 object, __u64 offset, __u32 follows_instruction)
{
    const struct unwind_tables *tables = entry_of(&tables_map, 0);
    int slot = find_slot(unwind_block_key(object, offset));

    if (!tables || slot == RULE_MISSING)
        return RULE_MISSING;

    int rule = search_block(slot, offset);

    if (rule != RULE_ID_NO_INFO)
        return rule;
    slot = find_slot(unwind_address_key(object, offset, follows_instruction));
    if (slot == RULE_MISSING)
        return RULE_MISSING;
    return (int)tables->slots[slot & (SLOT_COUNT - 1)].first_row_or_rule;
}

SHARED_INLINE int find_rule(struct unwind_tables *tables, struct scratch *scratch)
{
    const struct bpf_mapping *mapping = &scratch->mapping;
    __u64 address = unwind_address(&scratch->state);
    __u32 follows = scratch->state.follows_instruction;

    if ((address < mapping->start || address >= mapping->end) &&
        !load_mapping(scratch->sample.slot, address))
        return RULE_MISSING;
    if (!mapping->object)
        return RULE_ID_GENERATED;

    __u64 offset = address - mapping->bias;
    __u64 hash =
        unwind_recent_hash(unwind_address_key(mapping->object, offset, follows), scratch->epoch);
    int rule = unwind_recall(tables, hash);

    if (rule != RULE_MISSING)
        return rule;
    rule = search_rule(mapping->object, offset, follows);
    if (rule != RULE_MISSING)
        unwind_remember(tables, hash, rule);
    return rule;
}

__noinline int apply_rule(__u32 slot, __u32 id)
{
    const struct unwind_tables *tables = entry_of(&tables_map, 0);
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!tables || !scratch)
        return CUT_DEPTH_LIMIT;

    const struct unwind_rule *rule = &tables->rules[id & (RULE_LIMIT - 1)];
    __u32 depth = scratch->sample.user_count;
    __u64 index = (__u64)scratch->sample.kernel_count + depth;

    if (ARCH_HAS_LINK_REGISTER && rule->kind == RULE_FALSE_RETURN)
        return CUT_NO_UNWIND_INFO;
    OPAQUE(index);
    if (index >= FRAME_CAPACITY)
        return CUT_DEPTH_LIMIT;
    scratch->frames[index] = unwind_frame_address(&scratch->state, rule, depth);
    scratch->sample.user_count++;
    return unwind_step(&scratch->state, scratch, rule);
}
