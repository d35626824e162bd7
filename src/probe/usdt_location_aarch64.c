/* "x0", "5", "[sp, 16]", "[x1, w2, sxtw 3]", "[x0, #:lo12:counter]". */
#include "base/text.h"
#include "probe/registers.h"
#include "probe/usdt_location.h"

#include <ctype.h>

enum {
    LOW_12_BITS = 0xfff,
    LARGEST_SHIFT = 4
};

static bool accept_comma(struct operand_parser *parser)
{
    if (!operand_accept(parser, ','))
        return false;
    operand_accept(parser, ' ');
    return true;
}

static bool parse_register(struct operand_parser *parser, int32_t *offset, uint32_t *size)
{
    return registers_find_part(operand_read_word(parser), offset, size);
}

/* constant: ["#"] [":lo12:"] sum */
static bool parse_constant(struct operand_parser *parser, int64_t *value)
{
    operand_accept(parser, '#');

    bool is_in_page = text_starts_with(parser->at, ":lo12:");

    parser->at += is_in_page ? strlen(":lo12:") : 0;
    if (!operand_parse_sum(parser, value))
        return false;
    *value &= is_in_page ? LOW_12_BITS : -1;
    return true;
}

/* index: register ["," ("lsl" | "uxtw" | "sxtw") [constant]] */
static bool parse_index(struct operand_parser *parser, struct argument *argument)
{
    const char *extension = "";
    int64_t shift = 0;
    uint32_t size;

    if (!parse_register(parser, &argument->index, &size))
        return false;
    if (accept_comma(parser))
        extension = operand_read_word(parser);
    if (operand_accept(parser, ' ') &&
        (!parse_constant(parser, &shift) || shift < 0 || shift > LARGEST_SHIFT))
        return false;
    argument->index_type = type_integer(size, *extension == 's');
    argument->scale = (uint8_t)(1 << shift);
    return true;
}

/* memory: register ["," (index | constant)] "]" */
static bool parse_memory(struct operand_parser *parser, struct argument *argument)
{
    uint32_t size;

    argument->kind = OPERAND_MEMORY;
    if (!parse_register(parser, &argument->offset, &size))
        return false;
    if (accept_comma(parser) &&
        !(isalpha((unsigned char)*parser->at) ? parse_index(parser, argument)
                                              : parse_constant(parser, &argument->displacement)))
        return false;
    return operand_accept(parser, ']');
}

/* location: "[" memory | register | constant */
bool operand_parse_location(struct operand_parser *parser, uint32_t *size,
                            struct argument *argument)
{
    uint32_t register_size;

    if (operand_accept(parser, '['))
        return parse_memory(parser, argument);
    argument->kind = OPERAND_CONSTANT;
    if (!isalpha((unsigned char)*parser->at))
        return parse_constant(parser, &argument->displacement);

    const char *name = operand_read_word(parser);

    if (registers_find_part(name, &argument->offset, &register_size)) {
        argument->kind = OPERAND_CONTEXT;
        *size = register_size < *size ? register_size : *size;
    } else if (strcmp(name + 1, "zr") != 0) { /* a vector register */
        argument->kind = OPERAND_MISSING;
    }
    return true;
}
