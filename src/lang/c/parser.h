/* Parses C's declarations and constant expressions, by recursive descent over expanded tokens. Only
 * types and enumerators are kept. */
#pragma once

#include "lang/c/token.h"

/* A type, and what C knows about it that scripts do not. */
struct c_type {
    const struct type *type; /* never NULL; void for a function */
    uint32_t alignment;      /* that a typedef asked for, or 0 */
    bool is_character;       /* plain `char` */
    bool is_user;            /* marked `__user` */
};

struct c_alias {
    struct c_type type;
    enum c_origin origin;
};

struct c_tag {
    const char *keyword;
    struct type *type;    /* filled in by the definition, so that earlier pointers see it */
    enum c_origin origin; /* of the definition */
    bool is_defined;
    bool is_wanted; /* the script or its own headers mention it */
};

struct c_constant {
    uint64_t value;
    const struct type *type; /* its enum */
    enum c_origin origin;
};

enum c_keyword_kind {
    C_IGNORED, /* qualifiers and storage classes */
    C_TYPEDEF,
    C_ATTRIBUTE,
    C_ALIGNAS,
    C_ASM,
    C_STATIC_ASSERT,
    C_SIZEOF,
    C_ALIGNOF,
    C_OFFSETOF,
    C_ATOMIC,
    C_TYPEOF,
    C_TAG,
    C_VOID,
    C_BOOL,
    C_CHAR,
    C_NUMERIC, /* with its size, or 0 for `int` */
    C_LONG,
    C_SIGNED,
    C_UNSIGNED,
    C_COMPLEX,
};

struct c_keyword {
    char text[20];
    uint8_t kind; /* an `enum c_keyword_kind` */
    uint8_t size;
    bool is_real;
};

enum c_mode {
    C_IN_DECLARATION,
    C_IN_CONDITION, /* of #if, where every integer has 64 bits */
    C_IN_SCRIPT, /* a macro that a script uses, where `int` has, and a name may be the script's */
};

struct c_parser {
    struct c_unit *unit;
    const struct c_token *at; /* never passes the C_END */
    enum c_mode mode;
    unsigned depth;
    unsigned unevaluated; /* inside sizeof, or the side of && or ?: that is not taken */
};

struct c_attributes {
    bool is_packed;
    bool is_user;
    uint32_t alignment;
    uint32_t mode_size; /* of an integer */
    uint32_t vector_size;
};

struct c_specifiers {
    struct c_type type;
    struct c_attributes attributes;
    bool is_typedef;
    bool has_body; /* it defines a struct, union or enum */
};

struct c_declarator {
    struct c_type type;
    const struct c_token *name; /* or NULL */
    struct c_attributes attributes;
};

/* parser.c: tokens and names */
void c_add_keywords(struct c_unit *unit);
bool c_accept(struct c_parser *parser, const char *text);
bool c_at_keyword(const struct c_parser *parser, enum c_keyword_kind kind);
void c_expect(struct c_parser *parser, const char *text);
void c_fail_expected(struct c_parser *parser, const char *what);
/* Steps over one token, or over brackets and all that they hold. */
void c_skip_group(struct c_parser *parser);
/* False, with an error, when nesting is too deep. Otherwise pair it with `depth--`. */
bool c_descend(struct c_parser *parser);
/* A typedef, from the text, those built in, or if `asks_kernel` the kernel's. */
bool c_find_alias(struct c_unit *unit, const char *name, enum c_origin from, bool asks_kernel,
                  struct c_type *type);
/* The kernel's type of that name, or NULL. */
const struct type *c_kernel_type(struct c_unit *unit, const char *name);
/* For a use that needs its size. */
const struct type *c_complete_type(struct c_parser *parser, const struct type *type);
uint32_t c_alignment_of(struct c_parser *parser, struct c_type type);

/* specifiers.c */
bool c_starts_type(struct c_parser *parser, const struct c_token *token);
void c_parse_attributes(struct c_parser *parser, struct c_attributes *attributes);
struct c_specifiers c_parse_specifiers(struct c_parser *parser);

/* declaration.c */
struct c_declarator c_parse_declarator(struct c_parser *parser,
                                       const struct c_specifiers *specifiers);
struct c_type c_parse_type_name(struct c_parser *parser);
/* Steps over a stray semicolon, `_Static_assert` or `asm`. False if there is none. */
bool c_skip_empty_declaration(struct c_parser *parser);
/* Whether a script's definition stops here without its semicolon. */
bool c_ends_early(const struct c_parser *parser);
void c_parse_declarations(struct c_unit *unit, const struct c_token *tokens);

/* tag.c: struct, union and enum */
void c_parse_tagged(struct c_parser *parser, struct c_specifiers *specifiers);
/* Gives the kernel's definitions to the structs that the script only points at. */
void c_complete_tags(struct c_unit *unit);

/* expression.c */
struct c_value {
    const struct type *type;
    uint64_t number; /* widened by its sign; for an object, its address */
    bool is_object;  /* as in `((struct s *)0)->member` */
};

struct c_value c_parse_expression(struct c_parser *parser);
/* The same, and it must be an integer. */
struct c_value c_parse_integer(struct c_parser *parser);
bool c_evaluate_condition(struct c_unit *unit, const struct c_token *tokens);

/* literal.c */
struct c_value c_read_literal(struct c_parser *parser, const struct c_token *token);
