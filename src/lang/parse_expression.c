/* Operators, from the loosest to the tightest. */
#include "lang/parser.h"

/* As in C. */
static const unsigned char precedences[] = {
    [OPERATOR_OR] = 1,
    [OPERATOR_AND] = 2,
    [OPERATOR_BIT_OR] = 3,
    [OPERATOR_BIT_XOR] = 4,
    [OPERATOR_BIT_AND] = 5,
    [OPERATOR_EQUAL] = 6,
    [OPERATOR_NOT_EQUAL] = 6,
    [OPERATOR_LESS] = 7,
    [OPERATOR_LESS_OR_EQUAL] = 7,
    [OPERATOR_GREATER] = 7,
    [OPERATOR_GREATER_OR_EQUAL] = 7,
    [OPERATOR_SHIFT_LEFT] = 8,
    [OPERATOR_SHIFT_RIGHT] = 8,
    [OPERATOR_ADD] = 9,
    [OPERATOR_SUBTRACT] = 9,
    [OPERATOR_MULTIPLY] = 10,
    [OPERATOR_DIVIDE] = 10,
    [OPERATOR_REMAINDER] = 10,
};

static enum operator_kind next_operator(const struct parser *parser, enum operator_kind first,
                                        enum operator_kind last)
{
    for (enum operator_kind kind = first; parser->token.kind == TOKEN_SYMBOL && kind <= last;
         kind++) {
        if (parser_at(parser, operator_text(kind)))
            return kind;
    }
    return OPERATOR_NONE;
}

static struct node *unary_node(struct parser *parser, uint32_t start, enum operator_kind kind,
                               struct node *operand)
{
    struct node *node = PARSER_NODE(parser, NODE_UNARY, start, operand);
    bool is_storage = operand->kind == NODE_VARIABLE || operand->kind == NODE_MAP;

    node->operator= kind;
    if (parser->error)
        return node;
    if (kind >= OPERATOR_PRE_INCREMENT && !is_storage)
        parser_fail(parser,
                    error_at(node->span, "syntax: increment/decrement requires a variable or map"));
    if (kind == OPERATOR_ADDRESS && (!is_storage || operand->count))
        parser_fail(parser, error_at(node->span, "syntax: address-of operator (&) can only be "
                                                 "used on a map or variable"));
    return node;
}

/* member = NUMBER | WORD */
static struct node *rule_member(struct parser *parser, uint32_t start, struct node *object)
{
    if (parser->token.kind == TOKEN_NUMBER) {
        struct node *index = rule_integer(parser);

        if (object->kind == NODE_INTEGER && !parser->error)
            parser_fail(parser, error_hint(error_at(parser_span(parser, start),
                                                    "syntax: numbers cannot have fractions"),
                                           "count in a smaller unit"));
        return PARSER_NODE(parser, NODE_INDEX, start, object, index);
    }

    const char *name = parser_take_text(parser, TOKEN_WORD, "a field name");
    struct node *field = PARSER_NODE(parser, NODE_FIELD, start, object);

    field->text = name;
    return field;
}

/* postfix = primary { ("." | "->") member | "[" expression "]" | "++" | "--" } */
static struct node *rule_postfix(struct parser *parser, uint32_t start, struct node *node)
{
    for (;;) {
        enum operator_kind kind =
            next_operator(parser, OPERATOR_POST_INCREMENT, OPERATOR_POST_DECREMENT);

        if (kind != OPERATOR_NONE) {
            parser_take(parser, ROLE_SUFFIX);
            node = unary_node(parser, start, kind, node);
        } else if (parser_accept(parser, ".", ROLE_JOINING) ||
                   parser_accept(parser, "->", ROLE_JOINING)) {
            node = rule_member(parser, start, node);
        } else if (parser_accept(parser, "[", ROLE_JOINING)) {
            struct node *index = rule_expression(parser);

            parser_expect(parser, "]", ROLE_SUFFIX);
            node = PARSER_NODE(parser, NODE_INDEX, start, node, index);
        } else {
            return node;
        }
    }
}

/* negative = "-" NUMBER */
static struct node *rule_negative(struct parser *parser, uint32_t start)
{
    struct node *node = rule_integer(parser);

    node->span.start = start;
    if (node->number > (uint64_t)INT64_MAX + 1 && !parser->error)
        parser_fail(parser, error_at(node->span, "syntax: overflow error, minimum value is "
                                                 "-9223372036854775808"));
    node->is_negative = node->number != 0;
    node->number = -node->number;
    return node;
}

/* unary = negative | ("!" | "~" | "-" | "*" | "&" | "++" | "--") unary | postfix */
struct node *rule_unary(struct parser *parser)
{
    uint32_t start = parser->token.start;
    enum operator_kind kind = next_operator(parser, OPERATOR_NOT, OPERATOR_PRE_DECREMENT);

    if (kind == OPERATOR_NONE)
        return rule_postfix(parser, start, rule_primary(parser));
    parser_take(parser, ROLE_PREFIX);
    if (kind == OPERATOR_NEGATE && parser->token.kind == TOKEN_NUMBER)
        return rule_postfix(parser, start, rule_negative(parser, start));
    return unary_node(parser, start, kind, parser_descend(parser, rule_unary));
}

/* binary = unary { OPERATOR unary }, for the operators that bind tighter than `floor` */
static struct node *rule_binary(struct parser *parser, uint32_t start, struct node *left,
                                unsigned floor)
{
    for (;;) {
        enum operator_kind kind = next_operator(parser, OPERATOR_ADD, OPERATOR_OR);

        if (precedences[kind] <= floor ||
            (kind == OPERATOR_DIVIDE && parser->is_in_predicate && parser_then_at(parser, "{")))
            return left;
        parser_take(parser, ROLE_PLAIN);

        uint32_t right_start = parser->token.start;
        struct node *right =
            rule_binary(parser, right_start, rule_unary(parser), precedences[kind]);

        left = PARSER_NODE(parser, NODE_BINARY, start, left, right);
        left->operator= kind;
    }
}

/* conditional = binary [ "?" [ expression ] ":" expression ] */
static struct node *rule_conditional(struct parser *parser, uint32_t start, struct node *first)
{
    struct node *condition = rule_binary(parser, start, first, 0);

    if (!parser_at(parser, "?"))
        return condition;

    bool is_short = parser_then_at(parser, ":");

    parser_take(parser, is_short ? ROLE_PREFIX : ROLE_PLAIN);

    struct node *then = is_short ? NULL : rule_expression(parser);

    parser_expect(parser, ":", ROLE_PLAIN);

    struct node *otherwise = rule_expression(parser);

    return then ? PARSER_NODE(parser, NODE_IF, start, condition, then, otherwise)
                : PARSER_NODE(parser, NODE_OR_ELSE, start, condition, otherwise);
}

struct node *rule_expression_after(struct parser *parser, uint32_t start, struct node *first)
{
    return rule_conditional(parser, start, rule_postfix(parser, start, first));
}

/* expression = conditional */
static struct node *rule_nested_expression(struct parser *parser)
{
    uint32_t start = parser->token.start;

    return rule_conditional(parser, start, rule_unary(parser));
}

struct node *rule_expression(struct parser *parser)
{
    return parser_descend(parser, rule_nested_expression);
}
