/* Types, and telling them from expressions before any typedef is known. */
#include "lang/parser.h"

/* Lists of words, each with a space on both sides. */
static const char tags[] = " struct union enum ";
static const char qualifiers[] = " const volatile ";
static const char c_words[] = " char short int long signed unsigned ";
static const char builtin_types[] =
    " bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 void string buffer inet timestamp"
    " macaddr_t cgroup_path_t count_t min_t max_t sum_t avg_t stats_t umin_t umax_t usum_t uavg_t"
    " ustats_t ";
static const char builtin_values[] =
    " args cgroup comm cpid cpu ctx curtask elapsed false func gid jiffies kstack ncpus nsecs "
    "numaid"
    " pcomm pid ppid probe rand retval tid true uid usermode username ustack ";

static bool list_has(const char *list, const char *word, size_t size)
{
    for (const char *space = list; space[1]; space = strchr(space + 1, ' ')) {
        if (!strncmp(space + 1, word, size) && space[size + 1] == ' ')
            return true;
    }
    return false;
}

static bool is_among(const struct parser *parser, struct token token, const char *list)
{
    return token.kind == TOKEN_WORD &&
           list_has(list, parser->source->text + token.start, token.end - token.start);
}

bool is_builtin_type_name(const char *name, size_t size)
{
    return list_has(builtin_types, name, size) || list_has(c_words, name, size);
}

static bool is_macro_parameter(const struct parser *parser, struct token token)
{
    for (size_t i = 0; parser->macro && i < parser->macro->parameter_count; i++) {
        if (token_is(parser->source, token, parser->macro->parameters[i]->text))
            return true;
    }
    return false;
}

static bool is_builtin_value(const struct parser *parser, struct token token)
{
    const char *text = parser->source->text + token.start;
    const char *end = parser->source->text + token.end;
    const char *argument = text + (*text == 's');

    if (!strncmp(argument, "arg", 3) && argument + 3 < end &&
        argument + 3 + strspn(argument + 3, "0123456789") == end)
        return true;
    return !strncmp(text, "__builtin_", 10) || is_among(parser, token, builtin_values);
}

enum certainty {
    NOT_A_TYPE,
    RATHER_A_VALUE, /* a macro's parameter, which may be given either */
    LONE_NAME,
    PERHAPS_A_TYPE, /* NAME[3] */
    SURELY_A_TYPE,
};

/* Moves `*token` past what would be a type, and says how much it looks like one. */
static enum certainty look_at_type(const struct parser *parser, struct token *token)
{
    const struct source *source = parser->source;
    enum certainty certainty = LONE_NAME;

    if (token->kind != TOKEN_WORD || is_builtin_value(parser, *token))
        return NOT_A_TYPE;
    if (is_macro_parameter(parser, *token))
        certainty = RATHER_A_VALUE;
    else if (is_among(parser, *token, tags) || is_among(parser, *token, qualifiers) ||
             token_is(source, *token, "typeof") || is_among(parser, *token, c_words) ||
             is_among(parser, *token, builtin_types))
        return SURELY_A_TYPE;
    for (;;) {
        *token = parser_peek(parser, *token);
        if (token_is(source, *token, "*") || is_among(parser, *token, qualifiers)) {
            certainty = PERHAPS_A_TYPE;
        } else if (token_is(source, *token, "[")) {
            *token = parser_peek(parser, *token);
            if (token->kind == TOKEN_NUMBER)
                *token = parser_peek(parser, *token);
            if (!token_is(source, *token, "]"))
                return NOT_A_TYPE;
            certainty = certainty == LONE_NAME ? PERHAPS_A_TYPE : certainty;
        } else {
            return certainty;
        }
    }
}

/* Some builtin types, such as `buffer`, are also free to name a macro. */
static bool is_called(const struct parser *parser, struct token word)
{
    return !token_is(parser->source, word, "typeof") &&
           token_is(parser->source, parser_peek(parser, word), "(");
}

bool parser_at_cast(const struct parser *parser)
{
    const struct source *source = parser->source;
    struct token token = parser_peek(parser, parser->token);
    enum certainty certainty = look_at_type(parser, &token);

    if (certainty == SURELY_A_TYPE)
        return !is_called(parser, token) && !token_is(source, parser_peek(parser, token), "=");
    if (certainty == NOT_A_TYPE || !token_is(source, token, ")"))
        return false;
    token = parser_peek(parser, token);
    if (token.kind != TOKEN_SYMBOL)
        return token.kind != TOKEN_END;
    if (token_is(source, token, "-") || token_is(source, token, "*") ||
        token_is(source, token, "&"))
        return certainty != RATHER_A_VALUE;
    return token_is(source, token, "(") || token_is(source, token, "!") ||
           token_is(source, token, "~");
}

static void skip_qualifiers(struct parser *parser)
{
    while (is_among(parser, parser->token, qualifiers))
        parser_take(parser, ROLE_PLAIN);
}

/* type_name = ("struct" | "union" | "enum") WORD | C_WORD { C_WORD } | WORD */
static struct node *rule_type_name(struct parser *parser)
{
    SCOPED_BUFFER(name);
    struct token first = parser->token;

    buffer_append_string(&name, parser_take_text(parser, TOKEN_WORD, "a type"));
    if (is_among(parser, first, tags))
        buffer_printf(&name, " %s", parser_take_text(parser, TOKEN_WORD, "the type's name"));
    while (is_among(parser, first, c_words) && is_among(parser, parser->token, c_words))
        buffer_printf(&name, " %s", parser_take_text(parser, TOKEN_WORD, "a type"));

    struct node *type = parser_node(parser, NODE_TYPE_NAME, first.start, NULL, 0);

    type->text = arena_strdup(parser->arena, buffer_string(&name));
    return type;
}

/* typeof = "typeof" "(" type_or_expression ")" */
static struct node *rule_typeof(struct parser *parser)
{
    uint32_t start = parser->token.start;

    parser_take(parser, ROLE_PLAIN);
    parser_expect(parser, "(", ROLE_JOINING);

    struct node *subject = rule_type_or_expression(parser);

    parser_expect(parser, ")", ROLE_SUFFIX);
    return PARSER_NODE(parser, NODE_TYPE_OF, start, subject);
}

/* type = (typeof | type_name) { "*" | "[" [ NUMBER ] "]" }, with any const or volatile ignored */
struct node *rule_type(struct parser *parser)
{
    uint32_t start = parser->token.start;

    skip_qualifiers(parser);

    struct node *type =
        parser_at(parser, "typeof") ? parser_descend(parser, rule_typeof) : rule_type_name(parser);

    for (;;) {
        skip_qualifiers(parser);
        if (parser_accept(parser, "*",
                          type->kind == NODE_TYPE_POINTER ? ROLE_SUFFIX : ROLE_PLAIN)) {
            type = PARSER_NODE(parser, NODE_TYPE_POINTER, start, type);
        } else if (parser_accept(parser, "[", ROLE_JOINING)) {
            uint64_t length = parser_at(parser, "]") ? 0 : rule_integer(parser)->number;

            parser_expect(parser, "]", ROLE_SUFFIX);
            type = PARSER_NODE(parser, NODE_TYPE_ARRAY, start, type);
            type->number = length;
        } else {
            return type;
        }
    }
}

/* type_or_expression = type | expression */
struct node *rule_type_or_expression(struct parser *parser)
{
    struct token after = parser->token;
    enum certainty certainty = look_at_type(parser, &after);
    bool is_type = certainty == SURELY_A_TYPE
                       ? !is_called(parser, after)
                       : certainty == PERHAPS_A_TYPE && token_is(parser->source, after, ")");

    return is_type ? rule_type(parser) : rule_expression(parser);
}
