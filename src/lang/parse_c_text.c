/* Finds where each piece of C in a script ends. What it means is for lang/c_definitions.h. */
#include "lang/parser.h"

bool parser_at_c_text(const struct parser *parser)
{
    return parser_at(parser, "#") || ((parser_at(parser, "struct") || parser_at(parser, "union") ||
                                       parser_at(parser, "enum") || parser_at(parser, "typedef")) &&
                                      !parser_then_at(parser, ":"));
}

/* A directive ends with its line, but a backslash or a block comment carries it on. */
static uint32_t directive_end(const struct source *source, uint32_t at)
{
    const char *text = source->text;

    while (text[at] && text[at] != '\n') {
        uint32_t next =
            text[at] == '"' ? token_scan(source, at).end : token_skip_comment(source, at);

        if (next == at && text[at] == '/' && text[at + 1] == '*')
            break;
        if (next == at)
            next += text[at] == '\\' && text[at + 1] ? 2 : 1;
        at = next;
    }
    return at;
}

/* directive = "#" REST_OF_LINE */
static struct span rule_directive(struct parser *parser, unsigned *open_conditionals)
{
    if (parser_then_at(parser, "if") || parser_then_at(parser, "ifdef") ||
        parser_then_at(parser, "ifndef"))
        ++*open_conditionals;
    else if (parser_then_at(parser, "endif") && *open_conditionals)
        --*open_conditionals;
    return parser_take_until(parser, directive_end(parser->source, parser->token.start),
                             ROLE_C_TEXT);
}

/* Returns the last token of the bracketed group that `token` opens, or else `token`. */
static struct token skip_group(struct parser *parser, struct token token)
{
    const struct source *source = parser->source;
    struct span opener = {source, token.start, token.end, NULL};

    for (size_t depth = 0; token.kind != TOKEN_END; token = parser_peek(parser, token)) {
        if (token_is(source, token, "/*"))
            break;
        if (token_is(source, token, "#"))
            token.end = directive_end(source, token.start);
        else if (token_is(source, token, "{") || token_is(source, token, "("))
            depth++;
        else if (depth && (token_is(source, token, "}") || token_is(source, token, ")")))
            depth--;
        if (!depth)
            return token;
    }
    parser_fail(parser,
                error_at(opener, "syntax: this '%c' is never closed", source->text[opener.start]));
    return parser->token;
}

static bool is_on_one_line(const struct parser *parser, struct token first, struct token second)
{
    return !memchr(parser->source->text + first.end, '\n', second.start - first.end);
}

/* After a typedef's braces, a name on a new line or a probe shows that the semicolon was left out.
 */
static bool ends_typedef(struct parser *parser, struct token last)
{
    static const char *const decorations[] = {"__attribute__", "const", "volatile"};
    struct token next = parser_peek(parser, last), after = parser_peek(parser, next);

    for (size_t i = 0; i < COUNT_OF(decorations); i++)
        if (token_is(parser->source, last, decorations[i]) ||
            token_is(parser->source, next, decorations[i]))
            return false;
    return last.kind == TOKEN_WORD && next.kind == TOKEN_WORD &&
           (!is_on_one_line(parser, last, next) || token_is(parser->source, after, "{") ||
            token_is(parser->source, after, ":"));
}

/* definition = "typedef" ... (";" | "{" ... "}" ... NAME)
 *            | ("struct" | "union" | "enum") ... (";" | "{" ... "}" { attribute } [ ";" ]) */
static struct span rule_definition(struct parser *parser, bool *lacks_semicolon)
{
    const struct source *source = parser->source;
    bool ends_at_brace = !parser_at(parser, "typedef");
    bool has_braces = false;
    struct token last = parser->token;

    while (!token_is(source, last, ";") &&
           !(has_braces && (ends_at_brace || ends_typedef(parser, last)))) {
        last = parser_peek(parser, last);
        if (last.kind == TOKEN_END) {
            parser_fail(parser,
                        error_at(parser_next_span(parser), "syntax: this definition never ends"));
            break;
        }
        last = skip_group(parser, last);
        has_braces |= token_is(source, last, "}");
    }
    while (token_is(source, parser_peek(parser, last), "__attribute__") &&
           token_is(source, parser_peek(parser, parser_peek(parser, last)), "("))
        last = skip_group(parser, parser_peek(parser, parser_peek(parser, last)));
    if (token_is(source, parser_peek(parser, last), ";"))
        last = parser_peek(parser, last);
    *lacks_semicolon = !token_is(source, last, ";");
    return parser_take_until(parser, last.end, ROLE_C_TEXT);
}

/* c_text = directive | definition */
struct span rule_c_text(struct parser *parser, unsigned *open_conditionals, bool *lacks_semicolon)
{
    *lacks_semicolon = false;
    return parser_at(parser, "#") ? rule_directive(parser, open_conditionals)
                                  : rule_definition(parser, lacks_semicolon);
}
