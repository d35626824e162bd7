#include "probe/usdt_operand.h"

#include "probe/usdt_location.h"

#include <ctype.h>
#include <string.h>

bool operand_accept(struct operand_parser *parser, char mark)
{
    if (*parser->at != mark)
        return false;
    parser->at++;
    return true;
}

const char *operand_read_word(struct operand_parser *parser)
{
    const char *start = parser->at;

    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.$", *parser->at)))
        parser->at++;
    return arena_strndup(parser->arena, start, (size_t)(parser->at - start));
}

bool operand_parse_term(struct operand_parser *parser, uint64_t *value)
{
    const char *word = operand_read_word(parser);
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

bool operand_parse_sum(struct operand_parser *parser, int64_t *sum)
{
    uint64_t total = 0;

    do {
        bool is_negative = operand_accept(parser, '-');
        uint64_t term;

        if (!operand_parse_term(parser, &term))
            return false;
        total += is_negative ? -term : term;
    } while (operand_accept(parser, '+') || *parser->at == '-');
    *sum = (int64_t)total;
    return true;
}

static int64_t narrow(int64_t value, uint32_t size, bool is_signed)
{
    unsigned unused_bits = 64 - 8 * size;
    uint64_t raised = (uint64_t)value << unused_bits;

    return is_signed ? (int64_t)raised >> unused_bits : (int64_t)(raised >> unused_bits);
}

/* operand: [["-"] SIZE ["f"] "@"] location */
static bool parse_operand(struct operand_parser *parser, struct argument *argument)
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

    if (__builtin_popcount(size) != 1 || !operand_parse_location(parser, &size, argument))
        return false;
    if (argument->kind == OPERAND_CONSTANT)
        argument->displacement = narrow(argument->displacement, size, is_signed);
    if (is_too_wide)
        argument->kind = OPERAND_MISSING;

    struct type *type = type_variant(parser->arena, type_integer(size, is_signed));

    type->space = SPACE_USER;
    argument->type = type;
    return !*parser->at;
}

/* Spaces part operands, except within Arm's brackets. */
static size_t operand_length(const char *text)
{
    size_t length = strcspn(text, " [");

    if (text[length] == '[')
        length += strcspn(text + length, "]");
    return length + strcspn(text + length, " ");
}

struct error *usdt_parse_operand(struct arena *arena, const char *operands, unsigned number,
                                 const struct operand_scope *scope, struct argument *argument)
{
    unsigned count = 0;

    for (operands += strspn(operands, " "); *operands && count < number; count++) {
        operands += operand_length(operands);
        operands += strspn(operands, " ");
    }
    if (!*operands)
        return error_new("There is no arg%u: the probe has %u argument%s", number, count,
                         count == 1 ? "" : "s");

    const char *text = arena_strndup(arena, operands, operand_length(operands));
    struct operand_parser parser = {.at = text, .scope = scope, .arena = arena};

    *argument = (struct argument){0};
    if (parse_operand(&parser, argument))
        return NULL;
    if (parser.unknown_symbol)
        return error_hint(error_new("arg%u is at the symbol %s, which the binary no longer has",
                                    number, parser.unknown_symbol),
                          "install its debug file, or give that file's folder with --debuginfo");
    return error_new("Cannot understand where arg%u is: %s", number, text);
}
