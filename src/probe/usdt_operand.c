#include "probe/usdt_operand.h"

#include "probe/registers.h"

#include <ctype.h>

struct parser {
    const char *at;
    const struct operand_scope *scope;
    struct arena *arena;
    bool has_symbol;
    const char *unknown_symbol;
};

static bool accept_mark(struct parser *parser, char mark)
{
    if (*parser->at != mark)
        return false;
    parser->at++;
    return true;
}

static const char *read_word(struct parser *parser)
{
    const char *start = parser->at;

    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.$", *parser->at)))
        parser->at++;
    return arena_strndup(parser->arena, start, (size_t)(parser->at - start));
}

/* term: NUMBER | SYMBOL */
static bool parse_term(struct parser *parser, uint64_t *value)
{
    const char *word = read_word(parser);
    char *end;

    if (isdigit((unsigned char)*word)) {
        *value = strtoull(word, &end, 0);
        return !*end;
    }
    parser->has_symbol = true;
    if (*word && parser->scope->find_symbol(parser->scope->context, word, value))
        return true;
    parser->unknown_symbol = *word ? word : NULL;
    return false;
}

/* sum: ["-"] term { ("+" | "-") term } */
static bool parse_sum(struct parser *parser, int64_t *sum)
{
    uint64_t total = 0;

    do {
        bool is_negative = accept_mark(parser, '-');
        uint64_t term;

        if (!parse_term(parser, &term))
            return false;
        total += is_negative ? -term : term;
    } while (accept_mark(parser, '+') || *parser->at == '-');
    *sum = (int64_t)total;
    return true;
}

static bool parse_register(struct parser *parser, int32_t *offset, uint32_t *size)
{
    return accept_mark(parser, '%') && registers_find_part(read_word(parser), offset, size);
}

/* registers: [register] ["," register ["," SCALE]] ")" */
static bool parse_registers(struct parser *parser, struct argument *argument)
{
    uint32_t size;
    uint64_t scale = 1;

    if (*parser->at != ',' && !parse_register(parser, &argument->offset, &size))
        return false;
    if (accept_mark(parser, ',')) {
        if (!parse_register(parser, &argument->index, &size) ||
            (accept_mark(parser, ',') && !parse_term(parser, &scale)) || !scale || scale > 8)
            return false;
        argument->scale = (uint8_t)scale;
    }
    return accept_mark(parser, ')');
}

/* memory: sum | [sum] "(" registers */
static bool parse_memory(struct parser *parser, struct argument *argument)
{
    int32_t pc;

    argument->kind = OPERAND_MEMORY;
    argument->offset = -1;
    if ((*parser->at != '(' && !parse_sum(parser, &argument->displacement)) ||
        (accept_mark(parser, '(') && !parse_registers(parser, argument)))
        return false;

    /* The program counter of a probe that has fired is the probe's own address. */
    if (parser->has_symbol && registers_find("ip", &pc) && argument->offset == pc)
        argument->displacement =
            (int64_t)((uint64_t)argument->displacement - parser->scope->probe_address);
    return true;
}

static int64_t narrow(int64_t value, uint32_t size, bool is_signed)
{
    unsigned unused_bits = 64 - 8 * size;
    uint64_t raised = (uint64_t)value << unused_bits;

    return is_signed ? (int64_t)raised >> unused_bits : (int64_t)(raised >> unused_bits);
}

/* location: "$" sum | register | memory */
static bool parse_location(struct parser *parser, uint32_t *size, bool is_signed,
                           struct argument *argument)
{
    uint32_t register_size;

    if (accept_mark(parser, '$')) {
        argument->kind = OPERAND_CONSTANT;
        if (!parse_sum(parser, &argument->displacement))
            return false;
        argument->displacement = narrow(argument->displacement, *size, is_signed);
        return true;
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

/* operand: [["-"] SIZE ["f"] "@"] location */
static bool parse_operand(struct parser *parser, struct argument *argument)
{
    char *end;
    long declared = strtol(parser->at, &end, 10);
    bool is_float = *end == 'f';

    if (end != parser->at && end[is_float] == '@' && declared >= -16 && declared <= 16)
        parser->at = end + is_float + 1;
    else
        declared = sizeof(uint64_t);

    bool is_signed = declared < 0 && !is_float;
    bool is_too_wide = labs(declared) > 8;
    uint32_t size = is_too_wide ? 8 : (uint32_t)labs(declared);

    if (__builtin_popcount(size) != 1 || !parse_location(parser, &size, is_signed, argument))
        return false;
    if (is_too_wide)
        argument->kind = OPERAND_MISSING;

    struct type *type = type_variant(parser->arena, type_integer(size, is_signed));

    type->space = SPACE_USER;
    argument->type = type;
    return !*parser->at;
}

struct error *usdt_parse_operand(struct arena *arena, const char *operands, unsigned number,
                                 const struct operand_scope *scope, struct argument *argument)
{
    unsigned count = 0;

    for (operands += strspn(operands, " "); *operands && count < number; count++) {
        operands += strcspn(operands, " ");
        operands += strspn(operands, " ");
    }
    if (!*operands)
        return error_new("There is no arg%u: the probe has %u argument%s", number, count,
                         count == 1 ? "" : "s");

    const char *text = arena_strndup(arena, operands, strcspn(operands, " "));
    struct parser parser = {.at = text, .scope = scope, .arena = arena};

    *argument = (struct argument){0};
    if (parse_operand(&parser, argument))
        return NULL;
    if (parser.unknown_symbol)
        return error_hint(error_new("arg%u is at the symbol %s, which the binary no longer has",
                                    number, parser.unknown_symbol),
                          "install its debug file, or give that file's folder with --debuginfo");
    return error_new("Cannot understand where arg%u is: %s", number, text);
}
