/* The part of a USDT operand that each architecture's assembler words in its own way. */
#pragma once

#include "probe/usdt_operand.h"

struct operand_parser {
    const char *at;
    const struct operand_scope *scope;
    struct arena *arena;
    bool has_symbol;
    const char *unknown_symbol;
};

bool operand_accept(struct operand_parser *parser, char mark);
const char *operand_read_word(struct operand_parser *parser);
/* term: NUMBER | SYMBOL */
bool operand_parse_term(struct operand_parser *parser, uint64_t *value);
/* sum: ["-"] term { ("+" | "-") term } */
bool operand_parse_sum(struct operand_parser *parser, int64_t *sum);

/* Sets all of the argument but its type. A register that is narrower than `size` lowers that. */
bool operand_parse_location(struct operand_parser *parser, uint32_t *size,
                            struct argument *argument);
