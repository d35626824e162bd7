/* Moves many values at once: on edges between blocks, and around calls. */
#include "ebpf/registers.h"

static bool is_source(const int *sources, int number)
{
    for (int to = 0; to < REGISTER_COUNT; to++)
        if (sources[to] == number && to != number)
            return true;
    return false;
}

/* Makes each move that overwrites nothing still needed. Returns a register in a cycle, if any. */
static int make_safe_moves(struct machine_function *out, int *sources)
{
    int blocked;
    bool has_moved;

    do {
        has_moved = false;
        blocked = NO_REGISTER;
        for (int to = 0; to < REGISTER_COUNT; to++) {
            if (sources[to] == NO_REGISTER || sources[to] == to)
                continue;
            if (is_source(sources, to)) {
                blocked = to;
                continue;
            }
            machine_move(out, to, sources[to]);
            sources[to] = to;
            has_moved = true;
        }
    } while (has_moved);
    return blocked;
}

static void break_cycle(struct allocator *allocator, int *sources, int blocked)
{
    int spare = 0;

    while (spare < REGISTER_COUNT && (sources[spare] != NO_REGISTER || is_source(sources, spare)))
        spare++;
    if (spare < REGISTER_COUNT)
        machine_move(allocator->out, spare, sources[blocked]);
    else
        register_save(allocator, sources[blocked]);
    sources[blocked] = spare < REGISTER_COUNT ? spare : NO_REGISTER;
}

/* Fills the registers as `wanted` says, all at once. */
static void shuffle(struct allocator *allocator, const struct register_file *wanted)
{
    int sources[REGISTER_COUNT], blocked;

    for (int to = 0; to < REGISTER_COUNT; to++)
        sources[to] = wanted->holds[to] ? register_of(allocator, wanted->holds[to]) : NO_REGISTER;
    while ((blocked = make_safe_moves(allocator->out, sources)) != NO_REGISTER)
        break_cycle(allocator, sources, blocked);
    for (int to = 0; to < REGISTER_COUNT; to++)
        if (wanted->holds[to] && sources[to] == NO_REGISTER)
            register_fetch(allocator, to, wanted->holds[to]);
}

static void settle(struct allocator *allocator, ir_label label)
{
    struct register_file *entry = &allocator->entries[label];
    bool is_join = block_at(allocator->function, label)->predecessor_count > 1;

    *entry = allocator->now;
    entry->is_settled = true;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        ir_value value = entry->holds[number];

        if (!value || !is_live_in(&allocator->liveness, label, value))
            file_hold(entry, number, 0, false);
        else if (is_join && value_info(allocator->function, value)->kind == VALUE_VARIABLE)
            file_hold(entry, number, value, true); /* so that other paths need not save it */
    }
}

void registers_leave_for(struct allocator *allocator, ir_label label)
{
    const struct register_file *entry = &allocator->entries[label];

    if (!entry->is_settled) {
        settle(allocator, label);
        return;
    }
    for (int number = 0; number < REGISTER_COUNT; number++) {
        ir_value value = allocator->now.holds[number];

        if (!value || !is_live_in(&allocator->liveness, label, value))
            continue;

        int there = file_find(entry, value);

        if (there == NO_REGISTER || !file_is_unsaved(entry, there))
            register_save(allocator, number);
    }
    shuffle(allocator, entry);
}

static void enter_function(struct allocator *allocator)
{
    const struct value_list *live = &allocator->liveness.live_in[0];

    VECTOR_EACH (value, live) {
        if (value_is_parameter(*value)) {
            file_hold(&allocator->now, (int)*value, *value, true);
            register_move_to_safety(allocator, *value, (int)*value);
        } else {
            machine_emit(allocator->out, BPF_ALU64 | BPF_MOV | BPF_K,
                         register_write(allocator, *value), 0, 0, 0);
        }
        allocator->locked = 0;
    }
}

void registers_enter_block(struct allocator *allocator, ir_label label)
{
    allocator->position = block_at(allocator->function, label)->first;
    allocator->locked = 0;
    memset(allocator->leftovers, 0, sizeof(allocator->leftovers));
    if (label == 0) {
        enter_function(allocator);
        return;
    }
    if (!allocator->entries[label].is_settled) {
        /* Only later code jumps here, so any arrangement will do. */
        allocator->now.unsaved = EVERY_REGISTER;
        settle(allocator, label);
        VECTOR_EACH (value, &allocator->liveness.live_in[label])
            if (file_find(&allocator->entries[label], *value) == NO_REGISTER)
                spill_slot_offset(allocator, *value);
    }
    allocator->now = allocator->entries[label];
}

/* Where values will be after the current call. The rest of the live ones are saved here. */
static struct register_file keep_across_call(struct allocator *allocator)
{
    struct register_file before = allocator->now, after;

    registers_release_operands(allocator);
    after = allocator->now;
    allocator->now = before;
    for (int number = 0; number < BPF_REG_6; number++) {
        unsigned safe = vacant_registers(after.holds) & CALLEE_SAVED;

        if (after.holds[number] && safe)
            file_hold(&after, __builtin_ctz(safe), after.holds[number],
                      file_is_unsaved(&after, number));
        else if (after.holds[number])
            register_save(allocator, number);
        file_hold(&after, number, 0, false);
    }
    return after;
}

void registers_prepare_call(struct allocator *allocator, const struct ir_instruction *call)
{
    struct register_file after = keep_across_call(allocator), during = after;

    OPERAND_EACH (operand, call)
        during.holds[BPF_REG_1 + (operand - call->operands)] = *operand;
    shuffle(allocator, &during);
    allocator->now = after;
    memset(allocator->leftovers, 0, sizeof(allocator->leftovers));
}

void registers_prepare_return(struct allocator *allocator, ir_value value)
{
    shuffle(allocator, &(struct register_file){.holds = {[BPF_REG_0] = value}});
}
