/* Simplifies one instruction at a time, for the builder and again for the optimiser. */
#include "ebpf/function.h"

/* The verifier refuses to move a pointer by 2^29 or more. */
enum {
    ADDEND_LIMIT = 1 << 28
};

static uint64_t magnitude(uint64_t number)
{
    return (int64_t)number < 0 ? -number : number;
}

uint64_t ir_evaluate(enum ir_operation operation, uint64_t left, uint64_t right)
{
    uint64_t result;

    switch (operation) {
    case IR_ADD:
        return left + right;
    case IR_SUBTRACT:
        return left - right;
    case IR_MULTIPLY:
        return left * right;
    case IR_DIVIDE:
        return right ? left / right : 0;
    case IR_REMAINDER:
        return right ? left % right : left;
    case IR_SIGNED_DIVIDE:
        result = right ? magnitude(left) / magnitude(right) : 0;
        return (int64_t)(left ^ right) < 0 ? -result : result;
    case IR_SIGNED_REMAINDER:
        result = right ? magnitude(left) % magnitude(right) : magnitude(left);
        return (int64_t)left < 0 ? -result : result;
    case IR_AND:
        return left & right;
    case IR_OR:
        return left | right;
    case IR_XOR:
        return left ^ right;
    case IR_SHIFT_LEFT:
        return left << (right & 63);
    case IR_SHIFT_RIGHT:
        return left >> (right & 63);
    case IR_SIGNED_SHIFT_RIGHT:
        return (int64_t)left >> (right & 63);
    }
    return 0;
}

static const struct {
    enum ir_condition opposite, mirrored;
    bool is_signed, if_less, if_equal, if_greater;
} conditions[] = {
    [IR_EQUAL] = {IR_NOT_EQUAL, IR_EQUAL, false, false, true, false},
    [IR_NOT_EQUAL] = {IR_EQUAL, IR_NOT_EQUAL, false, true, false, true},
    [IR_BELOW] = {IR_ABOVE_OR_EQUAL, IR_ABOVE, false, true, false, false},
    [IR_BELOW_OR_EQUAL] = {IR_ABOVE, IR_ABOVE_OR_EQUAL, false, true, true, false},
    [IR_ABOVE] = {IR_BELOW_OR_EQUAL, IR_BELOW, false, false, false, true},
    [IR_ABOVE_OR_EQUAL] = {IR_BELOW, IR_BELOW_OR_EQUAL, false, false, true, true},
    [IR_LESS] = {IR_GREATER_OR_EQUAL, IR_GREATER, true, true, false, false},
    [IR_LESS_OR_EQUAL] = {IR_GREATER, IR_GREATER_OR_EQUAL, true, true, true, false},
    [IR_GREATER] = {IR_LESS_OR_EQUAL, IR_LESS, true, false, false, true},
    [IR_GREATER_OR_EQUAL] = {IR_LESS, IR_LESS_OR_EQUAL, true, false, true, true},
};

bool ir_holds(enum ir_condition condition, uint64_t left, uint64_t right)
{
    bool is_less = conditions[condition].is_signed ? (int64_t)left < (int64_t)right : left < right;

    if (left == right)
        return conditions[condition].if_equal;
    return is_less ? conditions[condition].if_less : conditions[condition].if_greater;
}

enum ir_condition ir_opposite(enum ir_condition condition)
{
    return conditions[condition].opposite;
}

bool ir_decide(const struct ir_function *function, enum ir_condition condition, ir_value left,
               ir_value right, bool *holds)
{
    uint64_t a = 0, b = 0;

    if (left != right &&
        !(ir_is_constant(function, left, &a) && ir_is_constant(function, right, &b)))
        return false;
    *holds = ir_holds(condition, a, b);
    return true;
}

static unsigned bits_of(uint64_t number)
{
    return 64 - __builtin_clzll(number | 1);
}

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

/* The value is below 2 to this power. */
static unsigned unsigned_bits(const struct ir_function *function, ir_value value)
{
    const struct ir_value_info *info = value_info(function, value);

    if (info->kind == VALUE_CONSTANT)
        return bits_of(info->number);
    return info->unsigned_bits ? info->unsigned_bits : 64;
}

static unsigned signed_bits(const struct ir_function *function, ir_value value)
{
    unsigned known = value_info(function, value)->signed_bits;

    return smaller(known ? known : 64, unsigned_bits(function, value) + 1);
}

static void become_copy(struct ir_instruction *instruction, ir_value value)
{
    instruction->opcode = OP_COPY;
    instruction->operands[0] = value;
    instruction->operands[1] = 0;
}

static void become_constant(struct ir_function *function, struct ir_instruction *instruction,
                            uint64_t number)
{
    become_copy(instruction, ir_constant(function, number));
}

static void swap_operands(struct ir_instruction *instruction)
{
    ir_value left = instruction->operands[0];

    instruction->operands[0] = instruction->operands[1];
    instruction->operands[1] = left;
}

static bool is_small(uint64_t number)
{
    return magnitude(number) < ADDEND_LIMIT;
}

/* Sums are not merged, since the verifier may have learnt bounds for the inner one. But the result
 * remembers its base, so that a load can go through that. */
static void fold_addition(struct ir_function *function, struct ir_instruction *instruction,
                          uint64_t number)
{
    ir_value left = instruction->operands[0];
    struct ir_value_info info = *value_info(function, left);

    if (!is_small(number) || !is_small(number + info.addend))
        return;
    info.addend += (int32_t)number;
    if (info.kind == VALUE_FRAME || info.kind == VALUE_MAP_VALUE) {
        become_copy(instruction, ir_value_new(function, info));
    } else if (info.kind == VALUE_TEMPORARY) {
        value_info(function, instruction->result)->base = info.base ? info.base : left;
        value_info(function, instruction->result)->addend = info.addend;
    }
}

/* Turns an operation with a constant into a cheaper one that does the same. */
static void reduce_strength(enum ir_operation *operation, uint64_t *number)
{
    bool is_power = *number && !(*number & (*number - 1));

    if (*operation == IR_SUBTRACT) {
        *operation = IR_ADD;
        *number = -*number;
    } else if (*operation >= IR_SHIFT_LEFT) {
        *number &= 63;
    } else if (is_power && (*operation == IR_MULTIPLY || *operation == IR_DIVIDE)) {
        *operation = *operation == IR_MULTIPLY ? IR_SHIFT_LEFT : IR_SHIFT_RIGHT;
        *number = __builtin_ctzll(*number);
    } else if (is_power && *operation == IR_REMAINDER) {
        *operation = IR_AND;
        *number -= 1;
    }
}

static void fold_with_constant(struct ir_function *function, struct ir_instruction *instruction,
                               uint64_t original)
{
    ir_value left = instruction->operands[0];
    unsigned bits = unsigned_bits(function, left);
    uint64_t number = original;

    reduce_strength(&instruction->operation, &number);
    if (number != original)
        instruction->operands[1] = ir_constant(function, number);

    enum ir_operation operation = instruction->operation;
    bool shifts_zeros_in =
        operation == IR_SHIFT_RIGHT || (operation == IR_SIGNED_SHIFT_RIGHT && bits < 64);
    bool zero_absorbs = operation == IR_MULTIPLY || operation == IR_DIVIDE || operation == IR_AND;

    if ((number == 0 && zero_absorbs) || (shifts_zeros_in && number >= bits))
        become_constant(function, instruction, 0);
    else if (number == 0 || (operation == IR_AND && number == UINT64_MAX))
        become_copy(instruction, left);
    else if (operation == IR_ADD)
        fold_addition(function, instruction, number);
    else if (operation == IR_AND)
        value_info(function, instruction->result)->unsigned_bits = smaller(bits, bits_of(number));
    else if (shifts_zeros_in)
        value_info(function, instruction->result)->unsigned_bits = bits - number;
}

static void fold_binary(struct ir_function *function, struct ir_instruction *instruction)
{
    uint64_t left, right;

    if (is_commutative(instruction->operation) &&
        ir_is_constant(function, instruction->operands[0], NULL))
        swap_operands(instruction);
    if (!ir_is_constant(function, instruction->operands[1], &right))
        return;
    if (ir_is_constant(function, instruction->operands[0], &left))
        become_constant(function, instruction, ir_evaluate(instruction->operation, left, right));
    else
        fold_with_constant(function, instruction, right);
}

static void fold_extension(struct ir_function *function, struct ir_instruction *instruction)
{
    bool is_signed = instruction->opcode == OP_SIGN_EXTEND;
    ir_value value = instruction->operands[0];
    unsigned bits = instruction->size * 8;
    uint64_t number;

    if ((is_signed ? signed_bits(function, value) : unsigned_bits(function, value)) <= bits)
        become_copy(instruction, value);
    else if (ir_is_constant(function, value, &number))
        become_constant(function, instruction,
                        ir_evaluate(is_signed ? IR_SIGNED_SHIFT_RIGHT : IR_SHIFT_RIGHT,
                                    number << (64 - bits), 64 - bits));
    else if (is_signed)
        value_info(function, instruction->result)->signed_bits = bits;
    else
        value_info(function, instruction->result)->unsigned_bits = bits;
}

/* Besides saving an addition, this keeps loads from going through a moved context pointer. */
static void fold_address(struct ir_function *function, struct ir_instruction *instruction)
{
    struct ir_value_info info = *value_info(function, instruction->operands[0]);

    if (!info.addend && !info.base)
        return;
    if (!is_small((int64_t)instruction->offset))
        return;
    instruction->offset += info.addend;
    info.addend = 0;
    instruction->operands[0] = info.base ? info.base : ir_value_new(function, info);
}

void ir_fold(struct ir_function *function, struct ir_instruction *instruction)
{
    uint64_t number;

    switch (instruction->opcode) {
    case OP_COPY:
        if (instruction->result == instruction->operands[0])
            *instruction = (struct ir_instruction){0};
        break;
    case OP_BINARY:
        fold_binary(function, instruction);
        break;
    case OP_ZERO_EXTEND:
    case OP_SIGN_EXTEND:
        fold_extension(function, instruction);
        break;
    case OP_SWAP_BYTES:
        if (ir_is_constant(function, instruction->operands[0], &number))
            become_constant(function, instruction,
                            __builtin_bswap64(number) >> (64 - instruction->size * 8));
        break;
    case OP_LOAD:
        value_info(function, instruction->result)->unsigned_bits = instruction->size * 8;
        fold_address(function, instruction);
        break;
    case OP_STORE:
    case OP_ATOMIC_ADD:
    case OP_EXCHANGE:
        fold_address(function, instruction);
        break;
    case OP_BRANCH:
        if (ir_is_constant(function, instruction->operands[0], NULL)) {
            swap_operands(instruction);
            instruction->condition = conditions[instruction->condition].mirrored;
        }
        break;
    default:
        break;
    }
}
