#include "arch/code_scan.h"
#include "arch/x86_64_decode.h"

enum {
    OPCODE_ADD = 0x01, /* and 0x03, with its operands the other way round */
    OPCODE_RETURN = 0xc3,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_GROUP_5 = 0xff,
    GROUP_5_JUMP = 4,
    OPCODE_LEA = 0x8d,
    OPCODE_MOVE_CONSTANT = 0xb8 /* and seven more, one for each register */
};

unsigned code_alignment(void)
{
    return 1;
}

enum instruction_boundary code_check_boundary(const struct code *code, uint64_t pc)
{
    struct reader reader = reader_of(code->bytes, code->size, false);
    struct x86_instruction instruction;

    while (code->address + reader_position(&reader) < pc) {
        if (!x86_decode(&reader, &instruction))
            return BOUNDARY_UNKNOWN;
    }
    return code->address + reader_position(&reader) == pc ? AT_BOUNDARY : INSIDE_INSTRUCTION;
}

void code_each_address_taken(const struct code *code, bool is_relocated,
                             void (*visit)(void *context, uint64_t address), void *context)
{
    struct reader reader = reader_of(code->bytes, code->size, false);
    struct x86_instruction instruction;

    while (reader_left(&reader) && x86_decode(&reader, &instruction)) {
        uint64_t next = code->address + reader_position(&reader);

        if (instruction.opcode == OPCODE_LEA && instruction.base == X86_RIP)
            visit(context, next + (uint64_t)instruction.displacement);
        else if (!is_relocated && (instruction.opcode & ~7U) == OPCODE_MOVE_CONSTANT)
            visit(context, (uint64_t)instruction.immediate);
    }
}

/* A switch jumps through an indexed table, or to a sum that it has just worked out. */
static bool is_indirect_tail_call(const struct x86_instruction *instruction, unsigned previous)
{
    if (instruction->opcode != OPCODE_GROUP_5 || (instruction->reg & 7) != GROUP_5_JUMP)
        return false;
    return instruction->direct == X86_NO_REGISTER ? instruction->base != X86_NO_REGISTER
                                                  : (previous & ~2U) != OPCODE_ADD;
}

bool code_each_exit(const struct code *code,
                    void (*visit)(void *context, uint64_t address, bool is_return), void *context)
{
    struct reader reader = reader_of(code->bytes, code->size, false);
    struct x86_instruction instruction;

    for (unsigned previous = 0; reader_left(&reader); previous = instruction.opcode) {
        uint64_t address = code->address + reader_position(&reader);

        if (!x86_decode(&reader, &instruction))
            return false;

        bool is_jump = instruction.opcode == OPCODE_JUMP || instruction.opcode == OPCODE_SHORT_JUMP;
        uint64_t target = reader_position(&reader) + (uint64_t)instruction.immediate;

        if (instruction.opcode == OPCODE_RETURN || (is_jump && target >= code->size) ||
            is_indirect_tail_call(&instruction, previous))
            visit(context, address, instruction.opcode == OPCODE_RETURN);
    }
    return true;
}
