/* Chooses machine instructions, from those that Linux 6.1 knows. */
#include "ebpf/registers.h"

static const uint8_t operation_codes[] = {
    [IR_ADD] = BPF_ADD,
    [IR_SUBTRACT] = BPF_SUB,
    [IR_MULTIPLY] = BPF_MUL,
    [IR_DIVIDE] = BPF_DIV,
    [IR_REMAINDER] = BPF_MOD,
    [IR_AND] = BPF_AND,
    [IR_OR] = BPF_OR,
    [IR_XOR] = BPF_XOR,
    [IR_SHIFT_LEFT] = BPF_LSH,
    [IR_SHIFT_RIGHT] = BPF_RSH,
    [IR_SIGNED_SHIFT_RIGHT] = BPF_ARSH,
};

static const uint8_t condition_codes[] = {
    [IR_EQUAL] = BPF_JEQ,    [IR_NOT_EQUAL] = BPF_JNE,
    [IR_BELOW] = BPF_JLT,    [IR_BELOW_OR_EQUAL] = BPF_JLE,
    [IR_ABOVE] = BPF_JGT,    [IR_ABOVE_OR_EQUAL] = BPF_JGE,
    [IR_LESS] = BPF_JSLT,    [IR_LESS_OR_EQUAL] = BPF_JSLE,
    [IR_GREATER] = BPF_JSGT, [IR_GREATER_OR_EQUAL] = BPF_JSGE,
};

static const uint8_t size_codes[] = {[1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW};

enum {
    HOST_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? BPF_TO_LE : BPF_TO_BE,
    OTHER_ORDER = HOST_ORDER ^ BPF_TO_BE,
};

/* An instruction's second operand: a register or an immediate. */
struct source {
    uint8_t kind;
    int number;
    int32_t immediate;
};

struct address {
    int base;
    int32_t offset;
};

static bool dies(const struct allocator *allocator, unsigned operand)
{
    return allocator->liveness.deaths[allocator->position] >> operand & 1;
}

static struct source read_source(struct allocator *allocator, ir_value value)
{
    uint64_t number;

    if (ir_is_constant(allocator->function, value, &number) && fits_immediate(number))
        return (struct source){BPF_K, .immediate = (int32_t)number};
    return (struct source){BPF_X, .number = register_read(allocator, value)};
}

static struct address read_address(struct allocator *allocator,
                                   const struct ir_instruction *instruction)
{
    int32_t offset = instruction->offset;

    if (offset == (int16_t)offset)
        return (struct address){register_read(allocator, instruction->operands[0]), offset};

    int base = register_copy(allocator, 0, instruction->operands[0], false);

    machine_emit(allocator->out, BPF_ALU64 | BPF_ADD, base, 0, 0, offset);
    return (struct address){base, 0};
}

/* A register for the result that starts out as an operand. */
static int start_from(struct allocator *allocator, const struct ir_instruction *instruction,
                      unsigned operand)
{
    return register_copy(allocator, instruction->result, instruction->operands[operand],
                         dies(allocator, operand));
}

static bool can_be_overwritten(const struct allocator *allocator,
                               const struct ir_instruction *instruction, unsigned operand)
{
    return dies(allocator, operand) &&
           register_of(allocator, instruction->operands[operand]) != NO_REGISTER;
}

static void select_binary(struct allocator *allocator, const struct ir_instruction *instruction)
{
    uint64_t left;

    if (instruction->operation == IR_SUBTRACT &&
        ir_is_constant(allocator->function, instruction->operands[0], &left) && left == 0) {
        machine_emit(allocator->out, BPF_ALU64 | BPF_NEG, start_from(allocator, instruction, 1), 0,
                     0, 0);
        return;
    }

    unsigned first = is_commutative(instruction->operation) &&
                     !can_be_overwritten(allocator, instruction, 0) &&
                     can_be_overwritten(allocator, instruction, 1);
    struct source source = read_source(allocator, instruction->operands[!first]);

    machine_emit(allocator->out, BPF_ALU64 | operation_codes[instruction->operation] | source.kind,
                 start_from(allocator, instruction, first), source.number, 0, source.immediate);
}

static void select_unary(struct allocator *allocator, const struct ir_instruction *instruction)
{
    struct machine_function *out = allocator->out;
    int result = start_from(allocator, instruction, 0);
    int32_t bits = (int32_t)instruction->size * 8;

    if (instruction->opcode == OP_AS_NUMBER) {
        /* This changes no bit, and the verifier does not follow a pointer through it. */
        machine_emit(out, BPF_ALU | BPF_END | HOST_ORDER, result, 0, 0, 64);
    } else if (instruction->opcode == OP_SWAP_BYTES) {
        machine_emit(out, BPF_ALU | BPF_END | OTHER_ORDER, result, 0, 0, bits);
    } else if (instruction->opcode == OP_SIGN_EXTEND) {
        machine_emit(out, BPF_ALU64 | BPF_LSH | BPF_K, result, 0, 0, 64 - bits);
        machine_emit(out, BPF_ALU64 | BPF_ARSH | BPF_K, result, 0, 0, 64 - bits);
    } else if (bits == 32) {
        machine_emit(out, BPF_ALU | BPF_MOV | BPF_X, result, result, 0, 0);
    } else {
        machine_emit(out, BPF_ALU64 | BPF_AND | BPF_K, result, 0, 0, (1 << bits) - 1);
    }
}

static void select_load(struct allocator *allocator, const struct ir_instruction *instruction)
{
    struct address address = read_address(allocator, instruction);

    registers_release_operands(allocator);
    machine_emit(allocator->out, BPF_LDX | BPF_MEM | size_codes[instruction->size],
                 register_write(allocator, instruction->result), address.base, address.offset, 0);
}

static void select_store(struct allocator *allocator, const struct ir_instruction *instruction)
{
    struct address address = read_address(allocator, instruction);
    uint8_t mode = BPF_MEM | size_codes[instruction->size];
    uint64_t number;

    if (ir_is_constant(allocator->function, instruction->operands[1], &number) &&
        (instruction->size < 8 || fits_immediate(number))) {
        if (instruction->size < 4)
            number &= (1U << instruction->size * 8) - 1;
        machine_emit(allocator->out, BPF_ST | mode, address.base, 0, address.offset,
                     (int32_t)number);
    } else {
        machine_emit(allocator->out, BPF_STX | mode, address.base,
                     register_read(allocator, instruction->operands[1]), address.offset, 0);
    }
}

static void select_atomic(struct allocator *allocator, const struct ir_instruction *instruction)
{
    struct address address = read_address(allocator, instruction);
    bool is_exchange = instruction->opcode == OP_EXCHANGE;
    int value = is_exchange ? start_from(allocator, instruction, 1)
                            : register_read(allocator, instruction->operands[1]);

    machine_emit(allocator->out, BPF_STX | BPF_ATOMIC | BPF_DW, address.base, value, address.offset,
                 is_exchange ? BPF_XCHG : BPF_ADD);
}

static void select_call(struct allocator *allocator, const struct ir_instruction *instruction)
{
    int meaning = instruction->opcode == OP_CALL_LIBRARY  ? BPF_PSEUDO_CALL
                  : instruction->opcode == OP_CALL_KERNEL ? BPF_PSEUDO_KFUNC_CALL
                                                          : 0;

    registers_prepare_call(allocator, instruction);
    machine_emit(allocator->out, BPF_JMP | BPF_CALL, 0, meaning, 0, (int32_t)instruction->callee);
    if (instruction->opcode == OP_CALL_LIBRARY)
        machine_refer(allocator->out, REFERS_TO_LIBRARY, instruction->callee);
    registers_take_result(allocator, instruction->result);
}

static void select_instruction(struct allocator *allocator,
                               const struct ir_instruction *instruction)
{
    if (instruction->opcode == OP_COPY)
        start_from(allocator, instruction, 0);
    else if (instruction->opcode == OP_BINARY)
        select_binary(allocator, instruction);
    else if (instruction->opcode < OP_LOAD)
        select_unary(allocator, instruction);
    else if (instruction->opcode == OP_LOAD)
        select_load(allocator, instruction);
    else if (instruction->opcode == OP_STORE)
        select_store(allocator, instruction);
    else if (is_call(instruction))
        select_call(allocator, instruction);
    else
        select_atomic(allocator, instruction);
    registers_release_operands(allocator);
    if (instruction->result && (allocator->liveness.deaths[allocator->position] & RESULT_IS_UNUSED))
        register_release(allocator, instruction->result);
}

static void emit_jump(struct machine_function *out, ir_label label)
{
    machine_emit(out, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    machine_refer(out, REFERS_TO_LABEL, label);
}

/* Emits the way to `label` if the condition holds. Values that must move first do so on that way
 * alone, which the opposite condition then skips. */
static void select_branch(struct allocator *allocator, const struct ir_instruction *instruction,
                          enum ir_condition condition, ir_label label)
{
    struct machine_function *out = allocator->out;
    int left = register_read(allocator, instruction->operands[0]);
    struct source right = read_source(allocator, instruction->operands[1]);
    size_t branch = out->instructions.count;

    register_refined(allocator, left);
    if (right.kind == BPF_X)
        register_refined(allocator, right.number);
    machine_emit(out, BPF_JMP | condition_codes[condition] | right.kind, left, right.number, 0,
                 right.immediate);
    machine_refer(out, REFERS_TO_LABEL, label);

    struct register_file before = allocator->now;

    registers_leave_for(allocator, label);
    allocator->now = before;
    if (out->instructions.count == branch + 1)
        return;
    emit_jump(out, label);
    out->instructions.items[branch].encoded.code =
        BPF_JMP | condition_codes[ir_opposite(condition)] | right.kind;
    out->instructions.items[branch].target = out->labels.count;
    VECTOR_PUSH(&out->labels, out->instructions.count);
}

static void select_ending(struct allocator *allocator, const struct ir_block *block,
                          ir_label following, bool may_fall_through)
{
    const struct ir_instruction *instruction = instruction_at(allocator->function, block->last);
    ir_label next = block->next;

    if (instruction->opcode == OP_RETURN) {
        registers_prepare_return(allocator, instruction->operands[0]);
        machine_emit(allocator->out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
        return;
    }
    if (instruction->opcode == OP_BRANCH && block->taken == following) {
        select_branch(allocator, instruction, ir_opposite(instruction->condition), next);
        next = following;
    } else if (instruction->opcode == OP_BRANCH) {
        select_branch(allocator, instruction, instruction->condition, block->taken);
    }
    registers_leave_for(allocator, next);
    if (next != following || !may_fall_through)
        emit_jump(allocator->out, next);
}

void machine_select(struct ir_function *function, struct machine_function *out)
{
    CLEANUP(allocator_deinit) struct allocator allocator;
    bool has_side_entry = false;

    allocator_init(&allocator, function, out);
    VECTOR_RESIZE(&out->labels, function->blocks.count);
    for (size_t i = 0; i < function->layout.count; i++) {
        ir_label label = function->layout.items[i];
        ir_label following = i + 1 < function->layout.count ? function->layout.items[i + 1] : 0;
        const struct ir_block *block = block_at(function, label);

        /* Linux 6.1 lets only a jump close a loop, and one that is entered in the middle closes
         * where it runs into that entry. */
        has_side_entry |= label && !allocator.entries[label].is_settled;
        out->labels.items[label] = out->instructions.count;
        registers_enter_block(&allocator, label);
        for (; allocator.position < block->last; allocator.position++) {
            const struct ir_instruction *instruction = instruction_at(function, allocator.position);

            out->origin = instruction->origin;
            if (instruction->opcode != OP_NOTHING)
                select_instruction(&allocator, instruction);
        }
        out->origin = instruction_at(function, block->last)->origin;
        select_ending(&allocator, block, following,
                      !has_side_entry || block_at(function, following)->predecessor_count == 1);
    }
}
