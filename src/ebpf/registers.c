#include "ebpf/registers.h"

enum {
    CALLER_SAVED = (1 << BPF_REG_6) - 1,
    EVERY_REGISTER = (1 << REGISTER_COUNT) - 1,
    CALLEE_SAVED = EVERY_REGISTER & ~CALLER_SAVED,
    SLOT_SIZE = 8,
};

void allocator_init(struct allocator *allocator, struct ir_function *function,
                    struct machine_function *out)
{
    *allocator = (struct allocator){
        .function = function,
        .out = out,
        .entries = xcalloc(function->blocks.count, sizeof(struct register_file)),
        .slots = xcalloc(function->values.count, sizeof(uint32_t)),
    };
    liveness_init(&allocator->liveness, function);
    out->frame_size = (function->frame_size + SLOT_SIZE - 1) / SLOT_SIZE * SLOT_SIZE;
}

void allocator_deinit(struct allocator *allocator)
{
    liveness_deinit(&allocator->liveness);
    free(allocator->entries);
    free(allocator->slots);
    VECTOR_FREE(&allocator->slot_ends);
}

static struct value_life *life_of(const struct allocator *allocator, ir_value value)
{
    return &allocator->liveness.lives[value];
}

static int find(const struct register_file *file, ir_value value)
{
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (file->holds[number] == value)
            return number;
    return NO_REGISTER;
}

int register_of(const struct allocator *allocator, ir_value value)
{
    return find(&allocator->now, value);
}

static bool is_unsaved(const struct register_file *file, int number)
{
    return file->unsaved >> number & 1;
}

static void hold(struct register_file *file, int number, ir_value value, bool unsaved)
{
    file->holds[number] = value;
    file->unsaved = (file->unsaved & ~(1 << number)) | unsaved << number;
}

void register_release(struct allocator *allocator, ir_value value)
{
    int number = register_of(allocator, value);

    if (number != NO_REGISTER)
        hold(&allocator->now, number, 0, false);
}

/* A value gets its slot when it first needs one, and keeps it to the end of its life. */
static int32_t slot_offset(struct allocator *allocator, ir_value value)
{
    if (!allocator->slots[value]) {
        size_t slot = 0;

        while (slot < allocator->slot_ends.count &&
               allocator->slot_ends.items[slot] >= allocator->position)
            slot++;
        if (slot == allocator->slot_ends.count) {
            VECTOR_PUSH(&allocator->slot_ends, 0);
            allocator->out->frame_size += SLOT_SIZE;
        }
        allocator->slot_ends.items[slot] = life_of(allocator, value)->end;
        allocator->slots[value] = slot + 1;
    }
    return (int32_t)((allocator->slot_ends.count - allocator->slots[value]) * SLOT_SIZE -
                     allocator->out->frame_size);
}

static void save(struct allocator *allocator, int number)
{
    ir_value value = allocator->now.holds[number];

    if (is_unsaved(&allocator->now, number))
        machine_emit(allocator->out, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, number,
                     slot_offset(allocator, value), 0);
    hold(&allocator->now, number, value, false);
}

static void emit_move(struct machine_function *out, int to, int from)
{
    if (to != from)
        machine_emit(out, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

static void emit_wide(struct machine_function *out, int to, int meaning,
                      const struct ir_value_info *info)
{
    machine_emit(out, BPF_LD | BPF_IMM | BPF_DW, to, meaning, 0, (int32_t)info->number);
    if (info->kind == VALUE_CALLBACK)
        machine_refer(out, REFERS_TO_FUNCTION, info->number);
    machine_emit(out, 0, 0, 0, 0, (int32_t)(info->number >> 32));
}

/* Fills a register with a value that is in no other. */
static void fetch(struct allocator *allocator, int to, ir_value value)
{
    const struct ir_value_info *info = value_info(allocator->function, value);
    struct machine_function *out = allocator->out;

    switch (info->kind) {
    case VALUE_TEMPORARY:
    case VALUE_VARIABLE:
        machine_emit(out, BPF_LDX | BPF_MEM | BPF_DW, to, BPF_REG_10, slot_offset(allocator, value),
                     0);
        return;
    case VALUE_CONSTANT:
        if (fits_immediate(info->number))
            machine_emit(out, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, (int32_t)info->number);
        else if (info->number <= UINT32_MAX)
            machine_emit(out, BPF_ALU | BPF_MOV | BPF_K, to, 0, 0, (int32_t)info->number);
        else
            emit_wide(out, to, 0, info);
        break;
    case VALUE_FRAME:
        emit_move(out, to, BPF_REG_10);
        break;
    case VALUE_MAP:
        emit_wide(out, to, BPF_PSEUDO_MAP_FD, info);
        break;
    case VALUE_MAP_VALUE:
        emit_wide(out, to, BPF_PSEUDO_MAP_VALUE, info);
        break;
    case VALUE_CALLBACK:
        emit_wide(out, to, BPF_PSEUDO_FUNC, info);
        break;
    }
    if (info->addend)
        machine_emit(out, BPF_ALU64 | BPF_ADD | BPF_K, to, 0, 0, info->addend);
}

/* A value with no use further on is wanted again only once its loop comes round. */
static uint32_t next_use(struct allocator *allocator, ir_value value)
{
    struct value_life *life = life_of(allocator, value);

    while (life->first_use && (life->first_use - 1) / IR_OPERAND_LIMIT < allocator->position)
        life->first_use = allocator->liveness.next_uses[life->first_use];
    return life->first_use ? (life->first_use - 1) / IR_OPERAND_LIMIT : life->end + 1;
}

static int evict(struct allocator *allocator)
{
    uint32_t furthest = 0;
    int victim = 0;

    for (int number = 0; number < REGISTER_COUNT; number++) {
        if (allocator->locked >> number & 1)
            continue;

        uint32_t use = next_use(allocator, allocator->now.holds[number]);

        if (use >= furthest) {
            furthest = use;
            victim = number;
        }
    }
    save(allocator, victim);
    hold(&allocator->now, victim, 0, false);
    return victim;
}

static unsigned vacant(const ir_value *holds)
{
    unsigned set = 0;

    for (int number = 0; number < REGISTER_COUNT; number++)
        set |= !holds[number] << number;
    return set;
}

static unsigned available(const struct allocator *allocator)
{
    return vacant(allocator->now.holds) & ~allocator->locked;
}

/* The registers that a call preserves cost a push and a pop, so others go first if they can. */
static int choose(struct allocator *allocator, ir_value value)
{
    const struct value_life *life = life_of(allocator, value);
    unsigned set = available(allocator);
    unsigned preferred = life->crosses_call ? CALLEE_SAVED : CALLER_SAVED;

    if (!set)
        return evict(allocator);
    if (set & preferred)
        set &= preferred;
    if (life->hint && (set >> (life->hint - 1) & 1))
        return life->hint - 1;
    if (set & vacant(allocator->leftovers))
        set &= vacant(allocator->leftovers);
    /* From r5 down, to stay out of the way of arguments. */
    return set & CALLER_SAVED ? 31 - __builtin_clz(set & CALLER_SAVED) : __builtin_ctz(set);
}

static int claim(struct allocator *allocator, int number, ir_value value, bool unsaved)
{
    hold(&allocator->now, number, value, unsaved);
    allocator->leftovers[number] = 0;
    allocator->locked |= 1 << number;
    /* The next assignment should go to the same place, so that paths agree where they join. */
    if (value && unsaved)
        life_of(allocator, value)->hint = number + 1;
    return number;
}

static int read_fixed(struct allocator *allocator, ir_value value)
{
    const struct ir_value_info *info = value_info(allocator->function, value);
    int number;

    if (info->kind == VALUE_FRAME && !info->addend)
        return BPF_REG_10;
    for (number = 0; number < REGISTER_COUNT; number++) {
        const struct ir_value_info *left =
            value_info(allocator->function, allocator->leftovers[number]);

        if (left->kind == info->kind && left->number == info->number &&
            left->addend == info->addend)
            break;
    }
    if (number == REGISTER_COUNT) {
        number = choose(allocator, 0);
        fetch(allocator, number, value);
    }
    claim(allocator, number, 0, false);
    allocator->leftovers[number] = value;
    return number;
}

int register_read(struct allocator *allocator, ir_value value)
{
    if (value_is_fixed(allocator->function, value))
        return read_fixed(allocator, value);

    int number = register_of(allocator, value);

    if (number != NO_REGISTER) {
        allocator->locked |= 1 << number;
        return number;
    }
    number = choose(allocator, value);
    fetch(allocator, number, value);
    return claim(allocator, number, value, false);
}

int register_write(struct allocator *allocator, ir_value result)
{
    if (result)
        register_release(allocator, result);
    return claim(allocator, choose(allocator, result), result, result != 0);
}

static bool would_be_safer(const struct allocator *allocator, ir_value value, int number)
{
    return life_of(allocator, value)->crosses_call && number < BPF_REG_6 &&
           (available(allocator) & CALLEE_SAVED);
}

int register_copy(struct allocator *allocator, ir_value result, ir_value value, bool value_dies)
{
    int from = register_of(allocator, value), to;

    if (from != NO_REGISTER && value_dies && !would_be_safer(allocator, result, from)) {
        register_release(allocator, result);
        return claim(allocator, from, result, true);
    }
    if (from != NO_REGISTER)
        allocator->locked |= 1 << from;
    to = register_write(allocator, result);
    if (from == NO_REGISTER)
        fetch(allocator, to, value);
    else
        emit_move(allocator->out, to, from);
    return to;
}

void register_refined(struct allocator *allocator, int number)
{
    if (number < REGISTER_COUNT && allocator->now.holds[number])
        allocator->now.unsaved |= 1 << number;
}

void registers_release_operands(struct allocator *allocator)
{
    const struct ir_instruction *instruction =
        instruction_at(allocator->function, allocator->position);

    OPERAND_EACH (operand, instruction)
        if (allocator->liveness.deaths[allocator->position] >> (operand - instruction->operands) &
            1)
            register_release(allocator, *operand);
    allocator->locked = 0;
}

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
            emit_move(out, to, sources[to]);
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
        emit_move(allocator->out, spare, sources[blocked]);
    else
        save(allocator, sources[blocked]);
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
            fetch(allocator, to, wanted->holds[to]);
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
            hold(entry, number, 0, false);
        else if (is_join && value_info(allocator->function, value)->kind == VALUE_VARIABLE)
            hold(entry, number, value, true); /* so that other paths need not save it */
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

        int there = find(entry, value);

        if (there == NO_REGISTER || !is_unsaved(entry, there))
            save(allocator, number);
    }
    shuffle(allocator, entry);
}

static void move_to_safety(struct allocator *allocator, ir_value value, int from)
{
    if (would_be_safer(allocator, value, from))
        emit_move(allocator->out, register_write(allocator, value), from);
}

static void enter_function(struct allocator *allocator)
{
    const struct value_list *live = &allocator->liveness.live_in[0];

    VECTOR_EACH (value, live) {
        if (value_is_parameter(*value)) {
            hold(&allocator->now, (int)*value, *value, true);
            move_to_safety(allocator, *value, (int)*value);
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
            if (find(&allocator->entries[label], *value) == NO_REGISTER)
                slot_offset(allocator, *value);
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
        unsigned safe = vacant(after.holds) & CALLEE_SAVED;

        if (after.holds[number] && safe)
            hold(&after, __builtin_ctz(safe), after.holds[number], is_unsaved(&after, number));
        else if (after.holds[number])
            save(allocator, number);
        hold(&after, number, 0, false);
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

void registers_take_result(struct allocator *allocator, ir_value result)
{
    claim(allocator, BPF_REG_0, result, true);
    move_to_safety(allocator, result, BPF_REG_0);
}

void registers_prepare_return(struct allocator *allocator, ir_value value)
{
    shuffle(allocator, &(struct register_file){.holds = {[BPF_REG_0] = value}});
}
