/* C's constant expressions, which are evaluated as they are parsed. */
#include "lang/c/headers.h"
#include "lang/c/parser.h"

static struct c_value parse_unary(struct c_parser *parser);

static struct c_value make(const struct type *type, uint64_t number)
{
    unsigned spare = type->size && type->size < 8 ? 64 - type->size * 8 : 0;

    if (type->kind == TYPE_BOOL)
        number = number != 0;
    else if (type->is_signed)
        number = (uint64_t)((int64_t)(number << spare) >> spare);
    else
        number = number << spare >> spare;
    return (struct c_value){type, number, false};
}

static struct c_value make_int(const struct c_parser *parser, uint64_t number)
{
    return make(type_integer(parser->mode == C_IN_DECLARATION ? 4 : 8, true), number);
}

static struct c_value make_size(uint64_t size)
{
    return make(type_integer(8, false), size);
}

static void fail_if_evaluated(struct c_parser *parser, const char *message)
{
    if (!parser->unevaluated)
        c_fail(parser->unit, parser->at[-1].place, "%s", message);
}

/* The integer promotions. */
static struct c_value promote(struct c_parser *parser, struct c_value value)
{
    if (value.is_object || (value.type->kind != TYPE_INTEGER && value.type->kind != TYPE_BOOL))
        fail_if_evaluated(parser, "expected a constant integer");
    if (value.type->size < 4)
        return make_int(parser, value.number);
    return make(type_integer(value.type->size, value.type->is_signed), value.number);
}

static const struct type *common_type(const struct type *a, const struct type *b)
{
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    return a->is_signed ? b : a;
}

static struct c_value parse_name(struct c_parser *parser)
{
    const struct c_token *token = parser->at++;
    const struct c_constant *constant = token->name->constant;
    struct kernel_types *kernel = parser->unit->options.kernel;
    const struct type *type = constant ? constant->type : NULL;
    uint64_t value = constant ? constant->value : 0;

    if (!type && parser->unit->has_abi_constants &&
        c_find_abi_constant(token->name->text, (int64_t *)&value))
        type = type_integer(8, true);
    if (!type && kernel && parser->mode == C_IN_DECLARATION)
        type = kernel_types_find_constant(kernel, token->name->text, &value);
    if (!type)
        c_fail(parser->unit, token->place, "use of undeclared identifier '%s'", token->name->text);
    if (!type || (int64_t)value == (int32_t)value)
        return make_int(parser, value);
    return make(type_integer(value <= UINT32_MAX ? 4 : 8, value > UINT32_MAX && type->is_signed),
                value);
}

static struct c_value parse_member_name(struct c_parser *parser, struct c_value object)
{
    const struct c_name *name = parser->at->name;
    const struct field *field =
        name ? type_find_field(c_complete_type(parser, object.type), name->text) : NULL;

    if (!field) {
        c_fail_expected(parser, "the name of a member");
        return object;
    }
    parser->at++;
    return (struct c_value){field->type, object.number + field->offset, true};
}

static struct c_value element_at(struct c_parser *parser, struct c_value base, uint64_t index)
{
    const struct type *element =
        base.type->kind == TYPE_STRING ? type_integer(1, true) : base.type->element;

    if (!element) {
        c_fail(parser->unit, parser->at[-1].place, "expected a pointer or an array");
        return base;
    }
    if (base.is_object && base.type->kind == TYPE_POINTER)
        fail_if_evaluated(parser, "expected a constant address");
    element = c_complete_type(parser, element);
    return (struct c_value){element, base.number + index * element->size, true};
}

/* {"." name | "->" name | "[" expression "]"} */
static struct c_value parse_postfixes(struct c_parser *parser, struct c_value value)
{
    for (;;) {
        if (c_accept(parser, ".")) {
            value = parse_member_name(parser, value);
        } else if (c_accept(parser, "->")) {
            value = parse_member_name(parser, element_at(parser, value, 0));
        } else if (c_accept(parser, "[")) {
            value = element_at(parser, value, c_parse_integer(parser).number);
            c_expect(parser, "]");
        } else {
            return value;
        }
    }
}

/* "(" type "," name postfixes ")" */
static struct c_value parse_offsetof(struct c_parser *parser)
{
    c_expect(parser, "(");

    struct c_value object = {c_parse_type_name(parser).type, 0, true};

    c_expect(parser, ",");
    object = parse_postfixes(parser, parse_member_name(parser, object));
    c_expect(parser, ")");
    return make_size(object.number);
}

static struct c_value parse_primary(struct c_parser *parser)
{
    if (parser->at->kind == C_NUMBER || parser->at->kind == C_CHARACTER)
        return c_read_literal(parser, parser->at++);
    if (c_accept(parser, "__builtin_offsetof"))
        return parse_offsetof(parser);
    if (parser->at->name)
        return parse_name(parser);
    if (!c_accept(parser, "(")) {
        c_fail_expected(parser, "a constant expression");
        return make_int(parser, 0);
    }

    struct c_value value = c_parse_expression(parser);

    c_expect(parser, ")");
    return value;
}

/* "(" type ")" */
static bool accept_type(struct c_parser *parser, struct c_type *type)
{
    if (!c_token_is(parser->at, "(") || !c_starts_type(parser, parser->at + 1))
        return false;
    parser->at++;
    *type = c_parse_type_name(parser);
    c_expect(parser, ")");
    return true;
}

/* ("sizeof" | "_Alignof") ("(" type ")" | unary) */
static struct c_value parse_measure(struct c_parser *parser)
{
    bool is_size = c_at_keyword(parser, C_SIZEOF);
    struct c_type type = {0};

    parser->at++;
    parser->unevaluated++;
    if (!accept_type(parser, &type))
        type.type = parse_unary(parser).type;
    parser->unevaluated--;
    return make_size(is_size ? c_complete_type(parser, type.type)->size
                             : c_alignment_of(parser, type));
}

static struct c_value apply_prefix(struct c_parser *parser, char symbol, struct c_value operand)
{
    if (symbol == '*')
        return element_at(parser, operand, 0);
    if (symbol == '&')
        return make(type_pointer(parser->unit->arena, operand.type), operand.number);
    operand = promote(parser, operand);
    if (symbol == '!')
        return make_int(parser, !operand.number);
    return make(operand.type, symbol == '-'   ? -operand.number
                              : symbol == '~' ? ~operand.number
                                              : operand.number);
}

static struct c_value parse_prefixed(struct c_parser *parser)
{
    const struct c_token *token = parser->at;
    struct c_type type;

    if (c_is_mark_of(token, "+-~!*&")) {
        parser->at++;
        return apply_prefix(parser, *token->text, parse_unary(parser));
    }
    if (c_accept(parser, "__extension__"))
        return parse_unary(parser);
    if (c_at_keyword(parser, C_SIZEOF) || c_at_keyword(parser, C_ALIGNOF))
        return parse_measure(parser);
    if (!accept_type(parser, &type))
        return parse_postfixes(parser, parse_primary(parser));

    struct c_value operand = parse_unary(parser);

    if (operand.is_object)
        fail_if_evaluated(parser, "expected a constant");
    return make(type.type, operand.number);
}

static struct c_value parse_unary(struct c_parser *parser)
{
    if (!c_descend(parser))
        return make_int(parser, 0);

    struct c_value value = parse_prefixed(parser);

    parser->depth--;
    return value;
}

/* From 1, the loosest. 0 if it is not a binary operator. */
static int precedence_of(const struct c_token *token)
{
    static const struct {
        char text[3];
        int8_t precedence;
    } operators[] = {{"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
                     {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
                     {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10}};

    for (size_t i = 0; token->kind == C_PUNCTUATOR && i < COUNT_OF(operators); i++)
        if (c_token_is(token, operators[i].text))
            return operators[i].precedence;
    return 0;
}

static uint64_t divide(struct c_parser *parser, char symbol, struct c_value a, uint64_t b)
{
    if (!b) {
        fail_if_evaluated(parser, "division by zero");
        return 0;
    }

    uint64_t quotient = !a.type->is_signed ? a.number / b
                        : b == UINT64_MAX  ? -a.number
                                           : (uint64_t)((int64_t)a.number / (int64_t)b);

    return symbol == '/' ? quotient : a.number - quotient * b;
}

static struct c_value shift(char direction, struct c_value a, uint64_t count)
{
    bool is_negative = a.type->is_signed && (int64_t)a.number < 0;

    if (direction == '<')
        return make(a.type, count < 64 ? a.number << count : 0);

    uint64_t magnitude = count < 64 ? (is_negative ? ~a.number : a.number) >> count : 0;

    return make(a.type, is_negative ? ~magnitude : magnitude);
}

static bool compare(const struct c_token *symbol, struct c_value a, struct c_value b)
{
    int order = a.type->is_signed ? COMPARE((int64_t)a.number, (int64_t)b.number)
                                  : COMPARE(a.number, b.number);

    if (*symbol->text == '!')
        return order != 0;
    return order ? *symbol->text == (order < 0 ? '<' : '>') : symbol->length == 2;
}

static struct c_value apply_binary(struct c_parser *parser, const struct c_token *symbol,
                                   struct c_value a, struct c_value b)
{
    const struct type *type = common_type(a.type, b.type);

    if (c_token_is(symbol, "&&") || c_token_is(symbol, "||"))
        return make_int(parser, *symbol->text == '&' ? a.number && b.number : a.number || b.number);
    if (c_token_is(symbol, "<<") || c_token_is(symbol, ">>"))
        return shift(*symbol->text, a, b.number);
    a = make(type, a.number);
    b = make(type, b.number);
    switch (*symbol->text) {
    case '+':
        return make(type, a.number + b.number);
    case '-':
        return make(type, a.number - b.number);
    case '*':
        return make(type, a.number * b.number);
    case '/':
    case '%':
        return make(type, divide(parser, *symbol->text, a, b.number));
    case '&':
        return make(type, a.number & b.number);
    case '|':
        return make(type, a.number | b.number);
    case '^':
        return make(type, a.number ^ b.number);
    default:
        return make_int(parser, compare(symbol, a, b));
    }
}

static struct c_value parse_binary(struct c_parser *parser, int loosest)
{
    struct c_value left = parse_unary(parser);

    for (int precedence;
         (precedence = precedence_of(parser->at)) >= loosest && !parser->unit->error;) {
        left = promote(parser, left);

        const struct c_token *symbol = parser->at++;
        bool is_decided = c_token_is(symbol, left.number ? "||" : "&&");

        parser->unevaluated += is_decided;

        struct c_value right = promote(parser, parse_binary(parser, precedence + 1));

        parser->unevaluated -= is_decided;
        left = apply_binary(parser, symbol, left, right);
    }
    return left;
}

static struct c_value parse_branch(struct c_parser *parser, bool is_taken)
{
    parser->unevaluated += !is_taken;

    struct c_value value = c_parse_integer(parser);

    parser->unevaluated -= !is_taken;
    return value;
}

/* binary ["?" [expression] ":" expression] */
struct c_value c_parse_expression(struct c_parser *parser)
{
    struct c_value test = parse_binary(parser, 1);

    if (!c_accept(parser, "?") || !c_descend(parser))
        return test;
    test = promote(parser, test);

    struct c_value yes = c_token_is(parser->at, ":") ? test : parse_branch(parser, test.number);

    c_expect(parser, ":");

    struct c_value no = parse_branch(parser, !test.number);

    parser->depth--;
    return make(common_type(yes.type, no.type), test.number ? yes.number : no.number);
}

struct c_value c_parse_integer(struct c_parser *parser)
{
    return promote(parser, c_parse_expression(parser));
}

bool c_evaluate_condition(struct c_unit *unit, const struct c_token *tokens)
{
    struct c_parser parser = {.unit = unit, .at = tokens, .mode = C_IN_CONDITION};
    bool is_true = c_parse_integer(&parser).number;

    if (parser.at->kind != C_END)
        c_fail_expected(&parser, "the end of the condition");
    return is_true;
}
