/* A USDT probe's arguments, which its note gives in the assembler's words: "-4@%esi 8@16(%rsp)". */
#pragma once

#include "compile/target.h"

struct operand_scope {
    uint64_t probe_address; /* as linked */
    bool (*find_symbol)(void *context, const char *name, uint64_t *address);
    void *context;
};

struct error *usdt_parse_operand(struct arena *arena, const char *operands, unsigned number,
                                 const struct operand_scope *scope,
                                 struct argument *argument) MUST_CHECK;
