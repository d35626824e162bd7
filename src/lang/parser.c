/* Taking tokens, making nodes, and reporting what was expected. */
#include "lang/parser.h"

struct parser parser_start(struct arena *arena, const struct source *source)
{
    struct parser parser = {.arena = arena, .source = source};

    if (source->size > SCRIPT_SIZE_LIMIT)
        parser_fail(&parser, error_at((struct span){0}, "%s is larger than the limit of %d MiB",
                                      source->name, SCRIPT_SIZE_LIMIT >> 20));
    else
        parser.token = token_scan(source, 0);
    return parser;
}

void parser_fail(struct parser *parser, struct error *error)
{
    uint32_t end = (uint32_t)parser->source->size;

    if (parser->error || !error) {
        error_free(error);
        return;
    }
    parser->error = error;
    parser->token = (struct token){TOKEN_END, end, end};
}

void parser_fail_expecting(struct parser *parser, const char *what, const char *hint)
{
    struct span span = parser_next_span(parser);
    struct error *error;

    if (parser->error)
        return;

    char first = parser->source->text[span.start];

    if (parser->token.kind == TOKEN_UNCLOSED) {
        parser_fail(parser,
                    error_at(span, "syntax: unterminated %s", first == '"' ? "string" : "comment"));
        return;
    }
    if (parser->token.kind == TOKEN_END) {
        span.start = span.end = parser->taken_end;
        error = error_at(span, "syntax: expected %s, but the script ends here", what);
    } else {
        error = error_at(span, "syntax: expected %s", what);
    }
    if (first == '\'' || (first & 0x80))
        hint = "strings go in plain double quotes";
    parser_fail(parser, hint ? error_hint(error, "%s", hint) : error);
}

bool parser_at(const struct parser *parser, const char *text)
{
    return parser->token.kind != TOKEN_END && token_is(parser->source, parser->token, text);
}

struct token parser_peek(const struct parser *parser, struct token after)
{
    return after.kind == TOKEN_END ? after : token_scan(parser->source, after.end);
}

bool parser_then_at(const struct parser *parser, const char *text)
{
    return token_is(parser->source, parser_peek(parser, parser->token), text);
}

bool parser_before(const struct parser *parser, const char *closer)
{
    return parser->token.kind != TOKEN_END && !parser_at(parser, closer);
}

struct span parser_take_until(struct parser *parser, uint32_t end, enum role role)
{
    uint32_t start = parser->token.start;

    if (parser->error)
        return parser_next_span(parser);
    if (parser->log)
        VECTOR_PUSH(parser->log, (struct taken_token){start, end, role, parser->starts_statement});
    parser->starts_statement = false;
    parser->taken_end = end;
    parser->token = token_scan(parser->source, end);
    return parser_span(parser, start);
}

void parser_take(struct parser *parser, enum role role)
{
    parser_take_until(parser, parser->token.end, role);
}

const char *parser_take_text(struct parser *parser, enum token_kind kind, const char *what)
{
    struct token token = parser->token;

    if (token.kind != kind || kind == TOKEN_END) {
        parser_fail_expecting(parser, what, NULL);
        return "";
    }
    parser_take(parser, ROLE_PLAIN);
    return arena_strndup(parser->arena, parser->source->text + token.start,
                         token.end - token.start);
}

bool parser_accept(struct parser *parser, const char *text, enum role role)
{
    if (!parser_at(parser, text))
        return false;
    parser_take(parser, role);
    return true;
}

void parser_expect(struct parser *parser, const char *text, enum role role)
{
    if (parser->error || parser_accept(parser, text, role))
        return;

    SCOPED_FREE char *quoted = xasprintf("'%s'", text);

    parser_fail_expecting(parser, quoted, parser_at(parser, "=") ? "to compare, write ==" : NULL);
}

struct span parser_next_span(const struct parser *parser)
{
    return (struct span){parser->source, parser->token.start, parser->token.end, NULL};
}

struct span parser_span(const struct parser *parser, uint32_t start)
{
    return (struct span){parser->source, start,
                         parser->taken_end > start ? parser->taken_end : start, NULL};
}

static void fail_too_deep(struct parser *parser, struct span span)
{
    if (!parser->error)
        parser_fail(parser,
                    error_hint(error_at(span, "nested deeper than the limit of %d", NESTING_LIMIT),
                               "keep parts of it in variables"));
}

struct node *parser_node(struct parser *parser, enum node_kind kind, uint32_t start,
                         struct node *const *children, size_t count)
{
    struct node *node = node_new(parser->arena, kind, parser_span(parser, start), children, count);

    if (node->height > NESTING_LIMIT)
        fail_too_deep(parser, node->span);
    return node;
}

struct node *parser_descend(struct parser *parser, grammar_rule *rule)
{
    if (parser->depth >= NESTING_LIMIT)
        fail_too_deep(parser, parser_next_span(parser));
    if (parser->error)
        return parser_node(parser, NODE_BLOCK, parser->token.start, NULL, 0);
    parser->depth++;

    struct node *node = rule(parser);

    parser->depth--;
    return node;
}

void parser_list(struct parser *parser, grammar_rule *item, const char *closer, node_list *items)
{
    while (parser_before(parser, closer)) {
        if (items->count == LIST_LIMIT)
            parser_fail(parser, error_at(parser_next_span(parser),
                                         "a list is longer than the limit of %d", LIST_LIMIT));
        VECTOR_PUSH(items, item(parser));
        if (!parser_accept(parser, ",", ROLE_SUFFIX))
            break;
    }
    parser_expect(parser, closer, ROLE_SUFFIX);
}
