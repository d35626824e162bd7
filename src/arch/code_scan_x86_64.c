#include "arch/code_scan.h"
#include "arch/x86_64_decode.h"

enum {
    OPCODE_LEA = 0x8d,
    OPCODE_MOVE_CONSTANT = 0xb8 /* and seven more, one for each register */
};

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
