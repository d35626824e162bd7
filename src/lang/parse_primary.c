/* The operands of an expression. */
#include "lang/parser.h"

static struct node *list_node(struct parser *parser, enum node_kind kind, uint32_t start,
                              node_list *items)
{
    struct node *node = parser_node(parser, kind, start, items->items, items->count);

    VECTOR_FREE(items);
    return node;
}

struct node *rule_leaf(struct parser *parser, enum node_kind kind)
{
    uint32_t start = parser->token.start;
    const char *text = kind == NODE_VARIABLE
                           ? parser_take_text(parser, TOKEN_VARIABLE, "a variable")
                       : kind == NODE_MAP ? parser_take_text(parser, TOKEN_MAP, "a map")
                                          : parser_take_text(parser, TOKEN_WORD, "a name");
    struct node *node = parser_node(parser, kind, start, NULL, 0);

    node->text = text;
    return node;
}

struct node *rule_integer(struct parser *parser)
{
    uint32_t start = parser->token.start;
    const char *text = parser_take_text(parser, TOKEN_NUMBER, "a number");
    struct node *node = parser_node(parser, NODE_INTEGER, start, NULL, 0);
    const char *problem = literal_read_integer(text, strlen(text), &node->number);

    if (problem && !parser->error)
        parser_fail(parser, error_at(node->span, "syntax: %s: %.40s", problem, text));
    return node;
}

struct node *rule_string(struct parser *parser)
{
    SCOPED_BUFFER(bytes);
    uint32_t start = parser->token.start;

    parser_take_text(parser, TOKEN_STRING, "a string");

    struct node *node = parser_node(parser, NODE_STRING, start, NULL, 0);

    if (!parser->error)
        parser_fail(parser, literal_read_string(node->span, &bytes));
    node->text = arena_strndup(parser->arena, buffer_string(&bytes), bytes.size);
    node->number = bytes.size;
    return node;
}

/* parameter = "$#" | "$" DIGITS */
static struct node *rule_parameter(struct parser *parser)
{
    uint32_t start = parser->token.start;
    const char *text = parser_take_text(parser, TOKEN_PARAMETER, "a parameter");
    char *end;

    if (text[1] == '#')
        return parser_node(parser, NODE_PARAMETER_COUNT, start, NULL, 0);

    struct node *node = parser_node(parser, NODE_PARAMETER, start, NULL, 0);

    node->number = strtoull(text + 1, &end, 10);
    if (*end)
        parser_fail(parser, error_at(node->span, "syntax: a variable cannot start with a digit"));
    else if (node->number < 1 || node->number > INT64_MAX)
        parser_fail(parser,
                    error_hint(error_at(node->span, "syntax: param %s is out of range", text),
                               "the first parameter is $1"));
    return node;
}

/* map = MAP [ "[" expression { "," expression } "]" ] */
static struct node *rule_map(struct parser *parser)
{
    struct node *name = rule_leaf(parser, NODE_MAP);
    node_list keys = {0};

    if (!parser_accept(parser, "[", ROLE_JOINING))
        return name;
    if (parser_at(parser, "]"))
        parser_fail_expecting(parser, "a key", "a map with one value needs no brackets");
    parser_list(parser, rule_expression, "]", &keys);

    struct node *tuple = list_node(parser, NODE_TUPLE, name->span.start, &keys);
    struct node *key = tuple->count == 1 ? tuple->children[0] : tuple;
    struct node *map = PARSER_NODE(parser, NODE_MAP, name->span.start, key);

    map->text = name->text;
    return map;
}

/* named = WORD "=" expression */
static struct node *rule_named(struct parser *parser)
{
    struct node *name = rule_leaf(parser, NODE_NAME);

    parser_expect(parser, "=", ROLE_JOINING);

    struct node *value = rule_expression(parser);
    struct node *named = PARSER_NODE(parser, NODE_NAMED, name->span.start, value);

    named->text = name->text;
    return named;
}

/* record = "(" named { "," named } ")" */
static struct node *rule_record(struct parser *parser, uint32_t start)
{
    node_list fields = {0};

    parser_list(parser, rule_named, ")", &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const struct node *field = fields.items[i];

        for (size_t j = 0; j < i && !parser->error; j++) {
            if (!strcmp(field->text, fields.items[j]->text))
                parser_fail(parser, error_at(field->span,
                                             "syntax: the record already has a "
                                             "field named %s",
                                             field->text));
        }
    }
    return list_node(parser, NODE_RECORD, start, &fields);
}

/* cast = "(" type ")" unary */
static struct node *rule_cast(struct parser *parser)
{
    uint32_t start = parser->token.start;

    parser_take(parser, ROLE_PREFIX);

    struct node *type = rule_type(parser);

    parser_expect(parser, ")", ROLE_JOINING);

    struct node *operand = parser_descend(parser, rule_unary);

    return PARSER_NODE(parser, NODE_CAST, start, type, operand);
}

/* parenthesized = record | "(" expression ")" | tuple
 * tuple = "(" [ expression "," [ expression { "," expression } ] ] ")" */
static struct node *rule_parenthesized(struct parser *parser)
{
    uint32_t start = parser->token.start;
    node_list elements = {0};

    parser_take(parser, ROLE_PREFIX);
    if (parser->token.kind == TOKEN_WORD && parser_then_at(parser, "="))
        return rule_record(parser, start);
    if (!parser_at(parser, ")")) {
        struct node *first = rule_expression(parser);

        if (!parser_accept(parser, ",", ROLE_SUFFIX)) {
            parser_expect(parser, ")", ROLE_SUFFIX);
            return first;
        }
        VECTOR_PUSH(&elements, first);
    }
    parser_list(parser, rule_expression, ")", &elements);
    return list_node(parser, NODE_TUPLE, start, &elements);
}

/* query = ("sizeof" | "typeinfo") "(" type_or_expression ")"
 *       | "offsetof" "(" type_or_expression "," WORD { "." WORD } ")" */
static struct node *rule_query(struct parser *parser, enum node_kind kind)
{
    uint32_t start = parser->token.start;
    node_list children = {0};

    parser_take(parser, ROLE_PLAIN);
    parser_expect(parser, "(", ROLE_JOINING);
    VECTOR_PUSH(&children, rule_type_or_expression(parser));
    if (kind == NODE_OFFSETOF) {
        parser_expect(parser, ",", ROLE_SUFFIX);
        do
            VECTOR_PUSH(&children, rule_leaf(parser, NODE_NAME));
        while (parser_accept(parser, ".", ROLE_JOINING));
    }
    parser_expect(parser, ")", ROLE_SUFFIX);
    return list_node(parser, kind, start, &children);
}

/* name_or_call = WORD [ [ "!" ] "(" [ expression { "," expression } ] ")" ] */
static struct node *rule_name_or_call(struct parser *parser)
{
    struct node *name = rule_leaf(parser, NODE_NAME);
    node_list arguments = {0};

    if (parser_at(parser, "!") && parser_then_at(parser, "("))
        parser_take(parser, ROLE_JOINING);
    if (!parser_accept(parser, "(", ROLE_JOINING))
        return name;
    parser_list(parser, rule_expression, ")", &arguments);

    struct node *call = list_node(parser, NODE_CALL, name->span.start, &arguments);

    call->text = name->text;
    return call;
}

/* worded = "true" | "false" | if | query | "comptime" unary | name_or_call */
static struct node *rule_worded(struct parser *parser)
{
    uint32_t start = parser->token.start;
    bool is_true = parser_accept(parser, "true", ROLE_PLAIN);

    if (is_true || parser_accept(parser, "false", ROLE_PLAIN)) {
        struct node *boolean = parser_node(parser, NODE_BOOLEAN, start, NULL, 0);

        boolean->number = is_true;
        return boolean;
    }
    if (parser_accept(parser, "comptime", ROLE_PLAIN)) {
        struct node *operand = parser_descend(parser, rule_unary);

        return PARSER_NODE(parser, NODE_COMPTIME, start, operand);
    }
    if (parser_at(parser, "if"))
        return parser_descend(parser, rule_if);
    if (parser_at(parser, "sizeof"))
        return rule_query(parser, NODE_SIZEOF);
    if (parser_at(parser, "offsetof"))
        return rule_query(parser, NODE_OFFSETOF);
    if (parser_at(parser, "typeinfo"))
        return rule_query(parser, NODE_TYPEINFO);
    if (parser_at(parser, "else"))
        parser_fail_expecting(parser, "an expression", "else must directly follow the } of an if");
    return rule_name_or_call(parser);
}

/* primary = NUMBER | STRING | VARIABLE | parameter | map | worded | cast | parenthesized | block */
struct node *rule_primary(struct parser *parser)
{
    switch (parser->token.kind) {
    case TOKEN_NUMBER:
        return rule_integer(parser);
    case TOKEN_STRING:
        return rule_string(parser);
    case TOKEN_VARIABLE:
        return rule_leaf(parser, NODE_VARIABLE);
    case TOKEN_PARAMETER:
        return rule_parameter(parser);
    case TOKEN_MAP:
        return rule_map(parser);
    case TOKEN_WORD:
        return rule_worded(parser);
    default:
        break;
    }
    if (parser_at(parser, "("))
        return parser_at_cast(parser) ? rule_cast(parser) : rule_parenthesized(parser);
    if (parser_at(parser, "{"))
        return parser_descend(parser, rule_block);
    parser_fail_expecting(parser, "an expression",
                          parser_at(parser, "#") ? "comments start with //, and C directives go "
                                                   "outside the probes"
                                                 : NULL);
    return parser_node(parser, NODE_BLOCK, parser->token.start, NULL, 0);
}
