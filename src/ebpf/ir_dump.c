/* The intermediate form as text. */
#include "ebpf/function.h"

#include <inttypes.h>

static const char *const opcode_names[] = {
    [OP_COPY] = "copy",
    [OP_ZERO_EXTEND] = "zero_extend",
    [OP_SIGN_EXTEND] = "sign_extend",
    [OP_SWAP_BYTES] = "swap_bytes",
    [OP_AS_NUMBER] = "as_number",
    [OP_LOAD] = "load",
    [OP_STORE] = "store",
    [OP_ATOMIC_ADD] = "atomic_add",
    [OP_EXCHANGE] = "exchange",
    [OP_CALL_HELPER] = "call_helper",
    [OP_CALL_KERNEL] = "call_kernel",
    [OP_JUMP] = "jump",
    [OP_RETURN] = "return",
};

static const char *const operation_names[] = {
    [IR_ADD] = "add",
    [IR_SUBTRACT] = "subtract",
    [IR_MULTIPLY] = "multiply",
    [IR_DIVIDE] = "divide",
    [IR_REMAINDER] = "remainder",
    [IR_AND] = "and",
    [IR_OR] = "or",
    [IR_XOR] = "xor",
    [IR_SHIFT_LEFT] = "shift_left",
    [IR_SHIFT_RIGHT] = "shift_right",
    [IR_SIGNED_SHIFT_RIGHT] = "signed_shift_right",
};

static const char *const condition_names[] = {
    [IR_EQUAL] = "equal",     [IR_NOT_EQUAL] = "not_equal",
    [IR_BELOW] = "below",     [IR_BELOW_OR_EQUAL] = "below_or_equal",
    [IR_ABOVE] = "above",     [IR_ABOVE_OR_EQUAL] = "above_or_equal",
    [IR_LESS] = "less",       [IR_LESS_OR_EQUAL] = "less_or_equal",
    [IR_GREATER] = "greater", [IR_GREATER_OR_EQUAL] = "greater_or_equal",
};

static void dump_value(const struct ir_function *function, ir_value value, struct buffer *out)
{
    const struct ir_value_info *info = value_info(function, value);

    switch (info->kind) {
    case VALUE_TEMPORARY:
    case VALUE_VARIABLE:
        buffer_printf(out, "%s%u", value_is_parameter(value) ? "parameter" : "v", value);
        return;
    case VALUE_CONSTANT:
        buffer_printf(out, "%" PRId64, (int64_t)info->number);
        break;
    case VALUE_FRAME:
        buffer_append_string(out, "frame");
        break;
    case VALUE_MAP:
        buffer_printf(out, "map%u", (uint32_t)info->number);
        break;
    case VALUE_MAP_VALUE:
        buffer_printf(out, "&map%u[%u]", (uint32_t)info->number, (uint32_t)(info->number >> 32));
        break;
    case VALUE_CALLBACK:
        buffer_printf(out, "&%s", function->program->functions.items[info->number]->name);
        break;
    }
    if (info->addend)
        buffer_printf(out, "%+d", info->addend);
}

static void dump_name(const struct ir_function *function, const struct ir_instruction *instruction,
                      struct buffer *out)
{
    enum ir_opcode opcode = instruction->opcode;

    if (opcode == OP_BINARY)
        buffer_append_string(out, operation_names[instruction->operation]);
    else if (opcode == OP_BRANCH)
        buffer_printf(out, "if %s", condition_names[instruction->condition]);
    else if (opcode == OP_CALL_LIBRARY)
        buffer_printf(out, "call %s", function->program->library_names.items[instruction->callee]);
    else if (opcode == OP_COPY || opcode == OP_AS_NUMBER || opcode >= OP_JUMP)
        buffer_append_string(out, opcode_names[opcode]);
    else
        buffer_printf(out, "%s.%u", opcode_names[opcode], instruction->size);
}

static void dump_instruction(const struct ir_function *function,
                             const struct ir_instruction *instruction, struct buffer *out)
{
    buffer_append_string(out, "\n    ");
    if (instruction->result)
        buffer_printf(out, "v%u = ", instruction->result);
    dump_name(function, instruction, out);
    OPERAND_EACH (operand, instruction) {
        bool is_first = operand == instruction->operands;

        buffer_append_string(out, is_first ? " " : ", ");
        dump_value(function, *operand, out);
        if (is_first && instruction->offset)
            buffer_printf(out, "%+d", instruction->offset);
    }
}

void ir_function_dump(const struct ir_function *function, struct buffer *out)
{
    buffer_printf(out, "function %s, frame of %u bytes\n", function->name, function->frame_size);
    VECTOR_EACH (label, &function->layout) {
        const struct ir_block *block = block_at(function, *label);
        bool is_open = function->is_block_open && label == &VECTOR_LAST(&function->layout);
        size_t end = is_open ? function->instructions.count : block->last + 1;

        buffer_printf(out, "  L%u:", *label);
        for (uint32_t at = block->first; at < end; at++)
            if (instruction_at(function, at)->opcode != OP_NOTHING)
                dump_instruction(function, instruction_at(function, at), out);
        if (block->taken)
            buffer_printf(out, " then L%u else", block->taken);
        if (block->next)
            buffer_printf(out, " L%u", block->next);
        buffer_append_byte(out, '\n');
    }
}

void ir_program_dump(const struct ir_program *program, struct buffer *out)
{
    for (size_t i = 0; i < program->functions.count; i++)
        ir_function_dump(program->functions.items[i], out);
}
