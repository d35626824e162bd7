/* Walks a user stack in the kernel, as far as the tables reach. The functions that are not static
 * are verified once each, on their own, which keeps loading quick. */
#pragma once

#include "sample/kernel/frame.h"

/* Moves the window to start at `address`, and keeps it within that page. */
__noinline int move_window(__u32 slot, __u64 address)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);
    __u64 size = PIECE_SIZE - address % PIECE_SIZE;

    if (!scratch)
        return 0;
    size = size < sizeof(__u64) ? sizeof(__u64) : size;
    OPAQUE(size);
    if (size > WINDOW_SIZE)
        size = WINDOW_SIZE;
    scratch->window_address = address;
    scratch->window_size = read_user(scratch->window, size, address) ? size : 0;
    return scratch->window_size != 0;
}

static __always_inline int unwind_read(void *memory, __u64 address, __u64 *word)
{
    const volatile struct scratch *scratch = memory;
    __u64 offset = address - scratch->window_address;

    if ((offset >= scratch->window_size / sizeof(*word) * sizeof(*word) ||
         offset % sizeof(*word)) &&
        !move_window(scratch->sample.slot, address))
        return 0;
    offset = (address - scratch->window_address) / sizeof(*word);
    OPAQUE(offset);
    *word = scratch->window[offset % (WINDOW_SIZE / sizeof(*word))];
    return 1;
}

/* Returns whether the walk is over. */
__noinline int visit_frame(__u32 slot)
{
    struct unwind_tables *tables = entry_of(&tables_map, 0);
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!tables || !scratch)
        return 1;

    int rule = find_rule(tables, scratch);

    scratch->outcome = rule == RULE_MISSING ? WALK_NEEDS_HELP : apply_rule(slot, rule);
    return scratch->outcome != STEP_MOVED;
}

static long visit_frame_in_loop(__u32 index, void *slot)
{
    (void)index;
    return visit_frame(*(const __u32 *)slot) ? 1 : 0;
}

/* Fills the scratch's user frames from its task registers. Returns a step's last outcome, or
 * WALK_NEEDS_HELP with the scratch's state at the frame that has no rule yet. */
__noinline int walk_user_stack(__u32 slot)
{
    const struct unwind_tables *tables = entry_of(&tables_map, 0);
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!tables || !scratch)
        return CUT_DEPTH_LIMIT;

    const volatile __u64 *epoch = &tables->epoch;

    scratch->epoch = *epoch;
    begin_walk(scratch);
    bpf_loop(UNWIND_DEPTH_LIMIT, visit_frame_in_loop, &slot, 0);
    if (scratch->epoch & 1 || *epoch != scratch->epoch) {
        begin_walk(scratch);
        return WALK_NEEDS_HELP;
    }
    return scratch->outcome == STEP_MOVED ? CUT_DEPTH_LIMIT : scratch->outcome;
}
