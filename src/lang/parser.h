/* What the files of the parser share.
 *
 * The first error is kept, and from then on the input seems to have ended. So every rule returns a
 * node, every loop stops, and only the entry points look for failure. */
#pragma once

#include "base/vector.h"
#include "lang/parse.h"
#include "lang/token.h"

enum {
    LIST_LIMIT = 1024, /* arguments, elements, fields or parameters */
};

/* How a token sits among its neighbours, which is all that the formatter needs to know. */
enum role {
    ROLE_PLAIN,
    ROLE_PREFIX,  /* joins what follows */
    ROLE_SUFFIX,  /* joins what precedes */
    ROLE_JOINING, /* joins both */
    ROLE_C_TEXT,
    ROLE_PROBE,
    ROLE_PREDICATE_OPEN,
    ROLE_BODY_OPEN, /* of a probe or a macro */
    ROLE_BLOCK_OPEN,
    ROLE_BLOCK_CLOSE,
};

struct taken_token {
    uint32_t start;
    uint32_t end;
    enum role role;
    bool starts_statement; /* or anything at the top level */
};

typedef VECTOR(struct taken_token) token_log;

struct parser {
    struct arena *arena;
    const struct source *source;
    struct token token; /* the next to be taken */
    uint32_t taken_end; /* where the one before it ended */
    unsigned depth;
    bool is_in_predicate;
    const struct macro *macro; /* the one being defined */
    struct error *error;

    token_log *log; /* may be NULL */
    bool starts_statement;
};

/* parser.c */

struct parser parser_start(struct arena *arena, const struct source *source);
/* Takes over `error`, which may be NULL. */
void parser_fail(struct parser *parser, struct error *error);
/* Reports that the next token is not `what`. `hint` may be NULL. */
void parser_fail_expecting(struct parser *parser, const char *what, const char *hint);

bool parser_at(const struct parser *parser, const char *text);
struct token parser_peek(const struct parser *parser, struct token after);
/* Whether the token after the next is `text`. */
bool parser_then_at(const struct parser *parser, const char *text);
/* Whether there is more to read before `closer`. */
bool parser_before(const struct parser *parser, const char *closer);

void parser_take(struct parser *parser, enum role role);
/* Takes all from the next token up to `end` as one token. */
struct span parser_take_until(struct parser *parser, uint32_t end, enum role role);
/* Takes the next token, which must be of that kind, and returns its text. */
const char *parser_take_text(struct parser *parser, enum token_kind kind, const char *what);
bool parser_accept(struct parser *parser, const char *text, enum role role);
void parser_expect(struct parser *parser, const char *text, enum role role);

struct span parser_next_span(const struct parser *parser);
/* From `start` to the end of the last token taken. */
struct span parser_span(const struct parser *parser, uint32_t start);
struct node *parser_node(struct parser *parser, enum node_kind kind, uint32_t start,
                         struct node *const *children, size_t count);
/* Children are written as variables, as C does not order the calls in a list. */
#define PARSER_NODE(parser, kind, start, ...)                        \
    parser_node(parser, kind, start, (struct node *[]){__VA_ARGS__}, \
                sizeof((struct node *[]){__VA_ARGS__}) / sizeof(struct node *))

typedef struct node *grammar_rule(struct parser *parser);
typedef VECTOR(struct node *) node_list;

/* Applies a rule one level deeper. Every cycle in the grammar passes through here. */
struct node *parser_descend(struct parser *parser, grammar_rule *rule);
/* Appends items that have commas between them, and perhaps after them, and takes `closer`. */
void parser_list(struct parser *parser, grammar_rule *item, const char *closer, node_list *items);

/* parse_expression.c */

struct node *rule_expression(struct parser *parser);
/* The rest of an expression that began at `start` with the primary `first`. */
struct node *rule_expression_after(struct parser *parser, uint32_t start, struct node *first);
struct node *rule_unary(struct parser *parser);

/* parse_primary.c */

struct node *rule_primary(struct parser *parser);
struct node *rule_integer(struct parser *parser);
struct node *rule_string(struct parser *parser);
/* A node that is just the next token's text. */
struct node *rule_leaf(struct parser *parser, enum node_kind kind);

/* parse_type.c */

struct node *rule_type(struct parser *parser);
struct node *rule_type_or_expression(struct parser *parser);
/* Whether the next token, a parenthesis, opens a cast. */
bool parser_at_cast(const struct parser *parser);
/* Whether the name is a type in every script. */
bool is_builtin_type_name(const char *name, size_t size);

/* parse_statement.c */

struct node *rule_block(struct parser *parser);
/* The block of a probe or a macro. */
struct node *rule_body(struct parser *parser);
struct node *rule_if(struct parser *parser);
/* Makes a statement of an expression: its blocks no longer give values. */
struct node *without_value(struct node *node);

/* parse_probe.c */

struct clause rule_clause(struct parser *parser, const struct parse_options *options);

/* parse_c_text.c */

bool parser_at_c_text(const struct parser *parser);
/* One directive or definition. `*open_conditionals` counts the #ifs that await an #endif. */
struct span rule_c_text(struct parser *parser, unsigned *open_conditionals, bool *lacks_semicolon);

/* parse.c */

/* Parses `source` without reading what it imports, and appends its tokens. */
struct error *parse_tokens(struct arena *arena, const struct source *source,
                           token_log *log) MUST_CHECK;
