/* The values and types of C's integer and character literals. */
#include "lang/c/parser.h"

#include <ctype.h>
#include <errno.h>

static uint64_t read_escape(const char **at)
{
    static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    const char *letter = **at ? strchr(letters, **at) : NULL;
    uint64_t code = 0;

    if (**at == 'x')
        return strtoull(*at + 1, (char **)at, 16);
    if (**at < '0' || **at > '7')
        return (++*at, (uint8_t)(letter ? meanings[letter - letters] : (*at)[-1]));
    for (int digits = 0; digits < 3 && **at >= '0' && **at <= '7'; digits++)
        code = code * 8 + (uint64_t)(*(*at)++ - '0');
    return code;
}

static uint64_t read_character(const char *text)
{
    bool is_wide = *text != '\'';
    uint64_t value = 0;
    size_t count = 0;

    for (const char *at = text + is_wide + 1; *at && *at != '\''; count++)
        value = value << 8 | (*at++ == '\\' ? read_escape(&at) : (uint8_t)at[-1]);
    return (uint64_t)(count == 1 && !is_wide ? (int64_t)(char)value : (int32_t)value);
}

static const struct type *type_of_number(const struct c_parser *parser, uint64_t number,
                                         bool is_decimal, const char *suffix)
{
    bool says_unsigned = strpbrk(suffix, "uU");
    bool is_long = strpbrk(suffix, "lL") || parser->mode == C_IN_CONDITION ||
                   (parser->mode == C_IN_SCRIPT && !says_unsigned);

    if (!is_long && number <= (says_unsigned || !is_decimal ? UINT32_MAX : INT32_MAX))
        return type_integer(4, !says_unsigned && number <= INT32_MAX);
    return type_integer(8, !says_unsigned && number <= INT64_MAX);
}

struct c_value c_read_literal(struct c_parser *parser, const struct c_token *token)
{
    SCOPED_FREE char *text = xasprintf("%.*s", (int)token->length, token->text);
    bool is_binary = text[0] == '0' && tolower((unsigned char)text[1]) == 'b';
    char *suffix;

    if (token->kind == C_CHARACTER)
        return (struct c_value){type_of_number(parser, 0, true, ""), read_character(text), false};
    errno = 0;

    uint64_t number = strtoull(is_binary ? text + 2 : text, &suffix, is_binary ? 2 : 0);

    if (errno || suffix[strspn(suffix, "uUlL")])
        c_fail(parser->unit, token->place, "'%s' is not an integer of up to 64 bits", text);
    return (struct c_value){type_of_number(parser, number, text[0] != '0', suffix), number, false};
}
