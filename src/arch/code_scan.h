/* What a tracer must know of a function's machine code before it puts a probe there. */
#pragma once

#include "arch/code.h"

enum instruction_boundary {
    AT_BOUNDARY,
    INSIDE_INSTRUCTION,
    BOUNDARY_UNKNOWN
};

/* Every instruction starts at a multiple of this. */
unsigned code_alignment(void);
/* `code` starts at an instruction. */
enum instruction_boundary code_check_boundary(const struct code *code, uint64_t pc);
/* Each address that the code puts in a register, as an indirect function's resolver does with the
 * functions that it chooses from. A constant is no address in code that may be loaded anywhere. */
void code_each_address_taken(const struct code *code, bool is_relocated,
                             void (*visit)(void *context, uint64_t address), void *context);
/* Each return in a function, and each jump that is always taken and may lead out of it. False if
 * not all of it could be decoded. */
bool code_each_exit(const struct code *code,
                    void (*visit)(void *context, uint64_t address, bool is_return), void *context);
