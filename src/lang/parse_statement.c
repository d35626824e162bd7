/* Blocks, and the statements in them. */
#include "base/suggestion.h"
#include "lang/parser.h"

struct node *without_value(struct node *node)
{
    if (node->kind == NODE_BLOCK && node->has_value) {
        node->has_value = false;
        without_value(node->children[node->count - 1]);
    }
    for (size_t i = 1; node->kind == NODE_IF && i < node->count; i++)
        without_value(node->children[i]);
    return node;
}

/* condition = "(" expression ")" | unary */
static struct node *rule_condition(struct parser *parser)
{
    if (!parser_accept(parser, "(", ROLE_PREFIX))
        return rule_unary(parser);

    struct node *condition = rule_expression(parser);

    parser_expect(parser, ")", ROLE_SUFFIX);
    return condition;
}

/* if = "if" condition block [ "else" (block | if) ] */
struct node *rule_if(struct parser *parser)
{
    uint32_t start = parser->token.start;

    parser_take(parser, ROLE_PLAIN);

    struct node *condition = rule_condition(parser);
    struct node *then = parser_descend(parser, rule_block);

    if (!parser_accept(parser, "else", ROLE_PLAIN))
        return PARSER_NODE(parser, NODE_IF, start, condition, then);

    struct node *otherwise = parser_descend(parser, parser_at(parser, "if") ? rule_if : rule_block);

    return PARSER_NODE(parser, NODE_IF, start, condition, then, otherwise);
}

/* while = ("while" | "unroll") condition block */
static struct node *rule_while(struct parser *parser)
{
    uint32_t start = parser->token.start;
    enum node_kind kind = parser_at(parser, "while") ? NODE_WHILE : NODE_UNROLL;

    parser_take(parser, ROLE_PLAIN);

    struct node *condition = rule_condition(parser);
    struct node *body = without_value(parser_descend(parser, rule_block));

    return PARSER_NODE(parser, kind, start, condition, body);
}

/* for = "for" (range | "(" range ")") block
 * range = VARIABLE ":" (MAP | expression ".." expression) */
static struct node *rule_for(struct parser *parser)
{
    uint32_t start = parser->token.start;

    parser_take(parser, ROLE_PLAIN);

    bool has_parentheses = parser_accept(parser, "(", ROLE_PREFIX);
    struct node *variable = rule_leaf(parser, NODE_VARIABLE);

    if (!parser_accept(parser, ":", ROLE_PLAIN))
        parser_fail_expecting(parser, "':'", "write for ($i : 0..10) or for ($entry : @map)");

    struct node *first = rule_expression(parser);
    struct node *end = parser_accept(parser, "..", ROLE_JOINING) ? rule_expression(parser) : NULL;

    if (!end && (first->kind != NODE_MAP || first->count) && !parser->error)
        parser_fail(parser, error_at(first->span, "syntax: expected map or range in for loop"));
    if (has_parentheses)
        parser_expect(parser, ")", ROLE_SUFFIX);

    struct node *body = without_value(parser_descend(parser, rule_block));

    return end ? PARSER_NODE(parser, NODE_FOR_RANGE, start, variable, first, end, body)
               : PARSER_NODE(parser, NODE_FOR_MAP, start, variable, first, body);
}

/* let = "let" VARIABLE [ ":" type ] [ "=" expression ] */
static struct node *rule_let(struct parser *parser)
{
    uint32_t start = parser->token.start;
    struct node *children[3];
    size_t count = 0;

    parser_take(parser, ROLE_PLAIN);
    if (parser->token.kind == TOKEN_MAP)
        parser_fail_expecting(parser, "a variable", "declare maps outside the probes");
    children[count++] = rule_leaf(parser, NODE_VARIABLE);
    if (parser_accept(parser, ":", ROLE_SUFFIX))
        children[count++] = rule_type(parser);

    bool has_value = parser_accept(parser, "=", ROLE_PLAIN);

    if (has_value)
        children[count++] = rule_expression(parser);

    struct node *let = parser_node(parser, NODE_LET, start, children, count);

    let->has_value = has_value;
    return let;
}

/* jump = "break" | "continue" | "return" [ expression ] */
static struct node *rule_jump(struct parser *parser)
{
    uint32_t start = parser->token.start;
    enum node_kind kind = parser_at(parser, "break")      ? NODE_BREAK
                          : parser_at(parser, "continue") ? NODE_CONTINUE
                                                          : NODE_RETURN;

    parser_take(parser, ROLE_PLAIN);
    if (kind != NODE_RETURN || parser_at(parser, ";") || parser_at(parser, "}"))
        return parser_node(parser, kind, start, NULL, 0);

    struct node *value = rule_expression(parser);

    return PARSER_NODE(parser, kind, start, value);
}

/* discard = "_" "=" expression */
static struct node *rule_discard(struct parser *parser)
{
    uint32_t start = parser->token.start;

    parser_take(parser, ROLE_PLAIN);
    parser_take(parser, ROLE_PLAIN);

    struct node *value = rule_expression(parser);

    return PARSER_NODE(parser, NODE_DISCARD, start, value);
}

static bool at_assignment(const struct parser *parser, enum operator_kind *kind)
{
    struct token token = parser->token;

    if (token.kind != TOKEN_SYMBOL || parser->source->text[--token.end] != '=')
        return false;
    for (*kind = OPERATOR_ADD; *kind <= OPERATOR_SHIFT_RIGHT; ++*kind) {
        if (token_is(parser->source, token, operator_text(*kind)))
            return true;
    }
    *kind = OPERATOR_NONE;
    return token.end == token.start;
}

static struct error *explain_target(const struct node *target)
{
    if (target->kind == NODE_FIELD || target->kind == NODE_INDEX)
        return error_hint(error_at(target->span, "syntax: fields and elements are immutable"),
                          "make a new value and assign that to the variable or map");

    struct error *error = error_at(target->span, "syntax: invalid assignment target");

    if (target->kind != NODE_NAME)
        return error;
    return error_hint(error, "did you mean the variable $%s or the map @%s?", target->text,
                      target->text);
}

/* assignment = expression [ ("=" | "+=" | ...) expression ] */
static struct node *rule_assignment(struct parser *parser)
{
    uint32_t start = parser->token.start;
    struct node *target = rule_expression(parser);
    enum operator_kind kind;

    if (!at_assignment(parser, &kind))
        return target;
    if (target->kind != NODE_VARIABLE && target->kind != NODE_MAP)
        parser_fail(parser, explain_target(target));
    parser_take(parser, ROLE_PLAIN);

    struct node *value = rule_expression(parser);
    struct node *assignment = PARSER_NODE(parser, NODE_ASSIGN, start, target, value);

    assignment->operator= kind;
    return assignment;
}

/* An `if` or a block ends its statement, unless it gives a value to an operator after it. */
static struct node *rule_braced(struct parser *parser)
{
    uint32_t start = parser->token.start;
    struct node *node = rule_primary(parser);
    bool has_value =
        node->kind == NODE_IF ? node->count == 3 && node->children[1]->has_value : node->has_value;

    if (!has_value || parser_at(parser, "++") || parser_at(parser, "--"))
        return node;
    return rule_expression_after(parser, start, node);
}

static void refuse_import(struct parser *parser)
{
    parser_fail(parser, error_hint(error_at(parser_next_span(parser),
                                            "an import inside a block brings in BPF C source, "
                                            "which needs a C compiler"),
                                   "import scripts and headers before the first probe"));
}

/* statement = while | for | let | jump | discard | if | block | assignment */
static struct node *rule_statement(struct parser *parser)
{
    if (parser_at(parser, "while") || parser_at(parser, "unroll"))
        return rule_while(parser);
    if (parser_at(parser, "for"))
        return rule_for(parser);
    if (parser_at(parser, "let"))
        return rule_let(parser);
    if (parser_at(parser, "break") || parser_at(parser, "continue") || parser_at(parser, "return"))
        return rule_jump(parser);
    if (parser_at(parser, "_") && parser_then_at(parser, "="))
        return rule_discard(parser);
    if (parser_at(parser, "if") || parser_at(parser, "{"))
        return rule_braced(parser);
    if (parser_at(parser, "import"))
        refuse_import(parser);
    return rule_assignment(parser);
}

static void fail_unended(struct parser *parser, const struct node *statement)
{
    static const char *const keywords[] = {"if", "else", "while", "for", "unroll", "let", "return"};
    struct suggestion suggestion = {.typed = statement->text};
    const char *hint = NULL;

    if (parser->token.kind == TOKEN_END) {
        parser_fail_expecting(parser, "'}'", NULL);
        return;
    }
    if (statement->kind == NODE_NAME || (statement->kind == NODE_CALL && parser_at(parser, "{"))) {
        for (size_t i = 0; i < COUNT_OF(keywords); i++)
            suggestion_consider(&suggestion, keywords[i]);
    }
    if (suggestion.best)
        hint = arena_printf(parser->arena, "did you mean %s?", suggestion.best);
    else if (memchr(parser->source->text + parser->taken_end, '\n',
                    parser->token.start - parser->taken_end))
        hint = "end the statement before this one with ;";
    parser_fail_expecting(parser, "';'", hint);
}

static bool needs_semicolon(const struct parser *parser, const struct node *statement)
{
    return parser->source->text[parser->taken_end - 1] != '}' ||
           !(statement->kind == NODE_IF || statement->kind == NODE_BLOCK ||
             (statement->kind >= NODE_WHILE && statement->kind <= NODE_FOR_MAP));
}

/* block = "{" { statement | ";" } "}"
 * A semicolon ends each statement but the last and those that end in a block of their own. An
 * expression that comes last, with no semicolon, is the block's value. */
static struct node *block_opened_as(struct parser *parser, enum role role)
{
    SCOPED_FREE node_list statements = {0};
    uint32_t start = parser->token.start;
    bool has_value = false;

    parser_expect(parser, "{", role);
    while (parser_before(parser, "}")) {
        if (parser_accept(parser, ";", ROLE_SUFFIX))
            continue;
        parser->starts_statement = true;

        struct node *statement = rule_statement(parser);

        has_value = parser_at(parser, "}") && statement->kind < NODE_ASSIGN;
        VECTOR_PUSH(&statements, has_value ? statement : without_value(statement));
        if (!parser_at(parser, "}") && !parser_at(parser, ";") &&
            needs_semicolon(parser, statement))
            fail_unended(parser, statement);
    }
    parser_expect(parser, "}", ROLE_BLOCK_CLOSE);

    struct node *block = parser_node(parser, NODE_BLOCK, start, statements.items, statements.count);

    block->has_value = has_value;
    return block;
}

struct node *rule_block(struct parser *parser)
{
    return block_opened_as(parser, ROLE_BLOCK_OPEN);
}

struct node *rule_body(struct parser *parser)
{
    return block_opened_as(parser, ROLE_BODY_OPEN);
}
