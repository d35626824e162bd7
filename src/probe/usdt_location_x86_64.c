/* "%esi", "$5", "16(%rsp)", "(%rax,%rdx,8)", "counter(%rip)". */
#include "probe/registers.h"
#include "probe/usdt_location.h"

static bool parse_register(struct operand_parser *parser, int32_t *offset, uint32_t *size)
{
    return operand_accept(parser, '%') &&
           registers_find_part(operand_read_word(parser), offset, size);
}

/* registers: [register] ["," register ["," SCALE]] ")" */
static bool parse_registers(struct operand_parser *parser, struct argument *argument)
{
    uint32_t size;
    uint64_t scale = 1;

    if (*parser->at != ',' && !parse_register(parser, &argument->offset, &size))
        return false;
    if (operand_accept(parser, ',')) {
        if (!parse_register(parser, &argument->index, &size) ||
            (operand_accept(parser, ',') && !operand_parse_term(parser, &scale)) || !scale ||
            scale > 8)
            return false;
        argument->scale = (uint8_t)scale;
    }
    return operand_accept(parser, ')');
}

/* memory: sum | [sum] "(" registers */
static bool parse_memory(struct operand_parser *parser, struct argument *argument)
{
    int32_t pc;

    argument->kind = OPERAND_MEMORY;
    argument->offset = -1;
    if ((*parser->at != '(' && !operand_parse_sum(parser, &argument->displacement)) ||
        (operand_accept(parser, '(') && !parse_registers(parser, argument)))
        return false;

    /* The program counter of a probe that has fired is the probe's own address. */
    if (parser->has_symbol && registers_find("ip", &pc) && argument->offset == pc)
        argument->displacement =
            (int64_t)((uint64_t)argument->displacement - parser->scope->probe_address);
    return true;
}

/* location: "$" sum | register | memory */
bool operand_parse_location(struct operand_parser *parser, uint32_t *size,
                            struct argument *argument)
{
    uint32_t register_size;

    if (operand_accept(parser, '$')) {
        argument->kind = OPERAND_CONSTANT;
        return operand_parse_sum(parser, &argument->displacement);
    }
    if (*parser->at != '%')
        return parse_memory(parser, argument);
    if (parse_register(parser, &argument->offset, &register_size)) {
        argument->kind = OPERAND_CONTEXT;
        *size = register_size < *size ? register_size : *size;
    } else { /* a vector register, or a thread's variable */
        argument->kind = OPERAND_MISSING;
        parser->at += strlen(parser->at);
    }
    return true;
}
