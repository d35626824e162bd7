#include "ebpf/function.h"

struct ir_program *ir_program_new(void)
{
    return xcalloc(1, sizeof(struct ir_program));
}

void ir_program_free(struct ir_program *program)
{
    if (!program)
        return;
    for (size_t i = 0; i < program->functions.count; i++) {
        struct ir_function *function = program->functions.items[i];

        VECTOR_FREE(&function->values);
        VECTOR_FREE(&function->instructions);
        VECTOR_FREE(&function->blocks);
        VECTOR_FREE(&function->layout);
        free(function);
    }
    VECTOR_FREE(&program->functions);
    VECTOR_FREE(&program->library_names);
    arena_deinit(&program->names);
    free(program);
}

struct ir_function *ir_function_new(struct ir_program *program, const char *name)
{
    struct ir_function *function = xcalloc(1, sizeof(*function));

    function->program = program;
    function->name = arena_strdup(&program->names, name);
    function->index = program->functions.count;
    VECTOR_RESIZE(&function->values, 1 + IR_PARAMETER_COUNT);
    ir_place(function, ir_label_new(function));
    VECTOR_PUSH(&program->functions, function);
    return function;
}

void ir_function_finish(struct ir_function *function)
{
    if (function->is_block_open)
        ir_return(function, ir_constant(function, 0));
}

void ir_set_origin(struct ir_function *function, uint32_t origin)
{
    function->origin = origin;
}

ir_value ir_value_new(struct ir_function *function, struct ir_value_info info)
{
    VECTOR_PUSH(&function->values, info);
    return function->values.count - 1;
}

static ir_value value_of_kind(struct ir_function *function, enum ir_value_kind kind,
                              uint64_t number)
{
    return ir_value_new(function, (struct ir_value_info){.kind = kind, .number = number});
}

ir_value ir_parameter(struct ir_function *function, unsigned index)
{
    (void)function;
    return 1 + index;
}

ir_value ir_frame(struct ir_function *function)
{
    return value_of_kind(function, VALUE_FRAME, 0);
}

void ir_reserve_frame(struct ir_function *function, uint32_t size)
{
    if (size > function->frame_size)
        function->frame_size = size;
}

ir_value ir_constant(struct ir_function *function, uint64_t number)
{
    return value_of_kind(function, VALUE_CONSTANT, number);
}

ir_value ir_map(struct ir_function *function, uint32_t map)
{
    return value_of_kind(function, VALUE_MAP, map);
}

ir_value ir_map_value(struct ir_function *function, uint32_t map, uint32_t offset)
{
    return value_of_kind(function, VALUE_MAP_VALUE, (uint64_t)offset << 32 | map);
}

ir_value ir_callback(struct ir_function *function, struct ir_function *callback)
{
    return value_of_kind(function, VALUE_CALLBACK, callback->index);
}

bool ir_is_constant(const struct ir_function *function, ir_value value, uint64_t *number)
{
    const struct ir_value_info *info = value_info(function, value);

    if (info->kind == VALUE_CONSTANT && number)
        *number = info->number;
    return info->kind == VALUE_CONSTANT;
}

ir_value ir_variable(struct ir_function *function)
{
    return value_of_kind(function, VALUE_VARIABLE, 0);
}

static void append(struct ir_function *function, struct ir_instruction instruction)
{
    if (!function->is_block_open)
        ir_place(function, ir_label_new(function));
    instruction.origin = function->origin;
    VECTOR_PUSH(&function->instructions, instruction);
}

static void perform(struct ir_function *function, struct ir_instruction instruction)
{
    ir_fold(function, &instruction);
    append(function, instruction);
}

static ir_value compute(struct ir_function *function, struct ir_instruction instruction)
{
    instruction.result = value_of_kind(function, VALUE_TEMPORARY, 0);
    ir_fold(function, &instruction);
    if (instruction.opcode == OP_COPY &&
        value_info(function, instruction.operands[0])->kind != VALUE_VARIABLE)
        return instruction.operands[0];
    append(function, instruction);
    return instruction.result;
}

void ir_assign(struct ir_function *function, ir_value variable, ir_value value)
{
    perform(function, (struct ir_instruction){OP_COPY, .result = variable, .operands = {value}});
}

ir_value ir_copy(struct ir_function *function, ir_value value)
{
    return compute(function, (struct ir_instruction){OP_COPY, .operands = {value}});
}

/* All ones for a negative number, and 0 otherwise. */
static ir_value sign_of(struct ir_function *function, ir_value value)
{
    return ir_binary(function, IR_SIGNED_SHIFT_RIGHT, value, ir_constant(function, 63));
}

static ir_value negate_if(struct ir_function *function, ir_value value, ir_value sign)
{
    return ir_binary(function, IR_SUBTRACT, ir_binary(function, IR_XOR, value, sign), sign);
}

/* Without branches, each of which would double the paths that the verifier walks. */
static ir_value divide_signed(struct ir_function *function, bool wants_remainder, ir_value left,
                              ir_value right)
{
    ir_value left_sign = sign_of(function, left);
    ir_value dividend = negate_if(function, left, left_sign);
    ir_value right_sign = sign_of(function, right);
    ir_value divisor = negate_if(function, right, right_sign);

    if (wants_remainder)
        return negate_if(function, ir_binary(function, IR_REMAINDER, dividend, divisor), left_sign);

    ir_value quotient = ir_binary(function, IR_DIVIDE, dividend, divisor);

    return negate_if(function, quotient, ir_binary(function, IR_XOR, left_sign, right_sign));
}

ir_value ir_binary(struct ir_function *function, enum ir_operation operation, ir_value left,
                   ir_value right)
{
    if (operation == IR_SIGNED_DIVIDE || operation == IR_SIGNED_REMAINDER)
        return divide_signed(function, operation == IR_SIGNED_REMAINDER, left, right);
    return compute(function, (struct ir_instruction){OP_BINARY, .operation = operation,
                                                     .operands = {left, right}});
}

ir_value ir_extend(struct ir_function *function, ir_value value, unsigned size, bool is_signed)
{
    return compute(function, (struct ir_instruction){is_signed ? OP_SIGN_EXTEND : OP_ZERO_EXTEND,
                                                     .size = size, .operands = {value}});
}

ir_value ir_swap_bytes(struct ir_function *function, ir_value value, unsigned size)
{
    if (size == 1)
        return ir_extend(function, value, 1, false);
    return compute(function,
                   (struct ir_instruction){OP_SWAP_BYTES, .size = size, .operands = {value}});
}

ir_value ir_as_number(struct ir_function *function, ir_value value)
{
    return compute(function, (struct ir_instruction){OP_AS_NUMBER, .operands = {value}});
}

static struct ir_instruction access_of(enum ir_opcode opcode, unsigned size, ir_value base,
                                       int32_t offset, ir_value value)
{
    return (struct ir_instruction){opcode, .size = size, .operands = {base, value},
                                   .offset = offset};
}

ir_value ir_load(struct ir_function *function, unsigned size, ir_value base, int32_t offset)
{
    return compute(function, access_of(OP_LOAD, size, base, offset, 0));
}

void ir_store(struct ir_function *function, unsigned size, ir_value base, int32_t offset,
              ir_value value)
{
    perform(function, access_of(OP_STORE, size, base, offset, value));
}

void ir_atomic_add(struct ir_function *function, ir_value base, int32_t offset, ir_value value)
{
    perform(function, access_of(OP_ATOMIC_ADD, 8, base, offset, value));
}

ir_value ir_exchange(struct ir_function *function, ir_value base, int32_t offset, ir_value value)
{
    return compute(function, access_of(OP_EXCHANGE, 8, base, offset, value));
}

ir_label ir_label_new(struct ir_function *function)
{
    VECTOR_PUSH(&function->blocks, (struct ir_block){0});
    return function->blocks.count - 1;
}

void ir_place(struct ir_function *function, ir_label label)
{
    if (function->is_block_open)
        ir_jump(function, label);
    block_at(function, label)->first = function->instructions.count;
    block_at(function, label)->is_placed = true;
    VECTOR_PUSH(&function->layout, label);
    function->is_block_open = true;
}

static void end_block(struct ir_function *function, struct ir_instruction instruction,
                      ir_label next, ir_label taken)
{
    perform(function, instruction);

    struct ir_block *block = block_at(function, VECTOR_LAST(&function->layout));

    block->last = function->instructions.count - 1;
    block->next = next;
    block->taken = taken;
    function->is_block_open = false;
}

void ir_jump(struct ir_function *function, ir_label label)
{
    end_block(function, (struct ir_instruction){.opcode = OP_JUMP}, label, 0);
}

void ir_branch(struct ir_function *function, enum ir_condition condition, ir_value left,
               ir_value right, ir_label label)
{
    bool holds;

    if (ir_decide(function, condition, left, right, &holds)) {
        if (holds)
            ir_jump(function, label);
        return;
    }

    ir_label next = ir_label_new(function);

    end_block(function,
              (struct ir_instruction){OP_BRANCH, .condition = condition, .operands = {left, right}},
              next, label);
    ir_place(function, next);
}

void ir_return(struct ir_function *function, ir_value value)
{
    if (!value)
        value = ir_constant(function, 0);
    end_block(function, (struct ir_instruction){OP_RETURN, .operands = {value}}, 0, 0);
}

static ir_value call(struct ir_function *function, enum ir_opcode opcode, uint32_t callee,
                     const struct ir_arguments *arguments)
{
    struct ir_instruction instruction = {opcode, .callee = callee};

    memcpy(instruction.operands, arguments->values, sizeof(instruction.operands));
    return compute(function, instruction);
}

ir_value ir_call_helper(struct ir_function *function, uint32_t helper, struct ir_arguments values)
{
    return call(function, OP_CALL_HELPER, helper, &values);
}

ir_value ir_call_kernel(struct ir_function *function, uint32_t btf_id, struct ir_arguments values)
{
    return call(function, OP_CALL_KERNEL, btf_id, &values);
}

ir_value ir_call_library(struct ir_function *function, const char *name, struct ir_arguments values)
{
    struct ir_program *program = function->program;
    size_t index = 0;

    while (index < program->library_names.count &&
           strcmp(program->library_names.items[index], name) != 0)
        index++;
    if (index == program->library_names.count)
        VECTOR_PUSH(&program->library_names, arena_strdup(&program->names, name));
    return call(function, OP_CALL_LIBRARY, index, &values);
}
