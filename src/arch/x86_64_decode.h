/* Splits x86-64 code into instructions: enough to follow it and to see what moves the stack. */
#pragma once

#include "base/reader.h"

enum {
    X86_NO_REGISTER = -1,
    X86_RBX = 3,
    X86_RSP = 4,
    X86_RBP = 5,
    X86_RIP = 16
};

struct x86_instruction {
    unsigned opcode; /* 0x0fNN for two bytes; 0 for longer and vector ones */
    unsigned rex;
    /* From the ModRM byte, if there is one. Registers are numbered as the encoding has them. */
    int reg;
    int direct; /* the other operand, if it is a register */
    int base;   /* or its base, if it is memory with no index */
    int64_t displacement;
    int64_t immediate;
};

bool x86_decode(struct reader *code, struct x86_instruction *instruction);
