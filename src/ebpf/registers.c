#include "ebpf/registers.h"

enum {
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

int register_of(const struct allocator *allocator, ir_value value)
{
    return file_find(&allocator->now, value);
}

void register_release(struct allocator *allocator, ir_value value)
{
    int number = register_of(allocator, value);

    if (number != NO_REGISTER)
        file_hold(&allocator->now, number, 0, false);
}

int32_t spill_slot_offset(struct allocator *allocator, ir_value value)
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

void register_save(struct allocator *allocator, int number)
{
    ir_value value = allocator->now.holds[number];

    if (file_is_unsaved(&allocator->now, number))
        machine_emit(allocator->out, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, number,
                     spill_slot_offset(allocator, value), 0);
    file_hold(&allocator->now, number, value, false);
}

static void emit_wide(struct machine_function *out, int to, int meaning,
                      const struct ir_value_info *info)
{
    machine_emit(out, BPF_LD | BPF_IMM | BPF_DW, to, meaning, 0, (int32_t)info->number);
    if (info->kind == VALUE_CALLBACK)
        machine_refer(out, REFERS_TO_FUNCTION, info->number);
    machine_emit(out, 0, 0, 0, 0, (int32_t)(info->number >> 32));
}

void register_fetch(struct allocator *allocator, int to, ir_value value)
{
    const struct ir_value_info *info = value_info(allocator->function, value);
    struct machine_function *out = allocator->out;

    switch (info->kind) {
    case VALUE_TEMPORARY:
    case VALUE_VARIABLE:
        machine_emit(out, BPF_LDX | BPF_MEM | BPF_DW, to, BPF_REG_10,
                     spill_slot_offset(allocator, value), 0);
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
        machine_move(out, to, BPF_REG_10);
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
        machine_emit(out, BPF_ALU64 | BPF_ADD, to, 0, 0, info->addend);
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
    register_save(allocator, victim);
    file_hold(&allocator->now, victim, 0, false);
    return victim;
}

static unsigned available(const struct allocator *allocator)
{
    return vacant_registers(allocator->now.holds) & ~allocator->locked;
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
    if (set & vacant_registers(allocator->leftovers))
        set &= vacant_registers(allocator->leftovers);
    /* From r5 down, to stay out of the way of arguments. */
    return set & CALLER_SAVED ? 31 - __builtin_clz(set & CALLER_SAVED) : __builtin_ctz(set);
}

static int claim(struct allocator *allocator, int number, ir_value value, bool unsaved)
{
    file_hold(&allocator->now, number, value, unsaved);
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
        register_fetch(allocator, number, value);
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
    register_fetch(allocator, number, value);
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
        register_fetch(allocator, to, value);
    else
        machine_move(allocator->out, to, from);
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

void register_move_to_safety(struct allocator *allocator, ir_value value, int from)
{
    if (would_be_safer(allocator, value, from))
        machine_move(allocator->out, register_write(allocator, value), from);
}

void registers_take_result(struct allocator *allocator, ir_value result)
{
    claim(allocator, BPF_REG_0, result, true);
    register_move_to_safety(allocator, result, BPF_REG_0);
}
