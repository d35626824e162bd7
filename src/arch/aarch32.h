/* What 32-bit Arm's two instruction sets share. */
#pragma once

#include "arch/instruction.h"

enum {
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15
};

#define AARCH32_CONVENTIONS                                                                   \
    .word_size = 4, .sp = ARM_SP, .fp = 11, .spare = 7, .link = ARM_LR, .pc = ARM_PC,         \
    .scratch_registers = 0x500f, .number_register = 7, .exit_number = 1, .clone_number = 120, \
    .signal_return_numbers = {119, 173}

static inline int register_at(uint32_t word, unsigned low)
{
    return (int)(word >> low & 15);
}

/* By the P and W bits of an instruction that loads or stores. */
static inline enum indexing indexing_of(bool is_before, bool writes_back)
{
    if (!is_before)
        return INDEX_AFTER;
    return writes_back ? INDEX_BEFORE : INDEX_OFFSET;
}

/* The set that the code at an interrupted `pc` is most likely in. perf does not say. */
const struct instruction_set *aarch32_guess_set(const struct code *code, uint64_t pc);
