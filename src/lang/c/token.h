/* C's tokens, and the state that every stage of reading C shares. The first error sticks, and each
 * stage then sees the end of its input, so the stages need not check after every step. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "lang/c_definitions.h"

enum {
    C_NESTING_LIMIT = 200, /* of parentheses, structs, and macro calls in arguments */
    C_WORK_LIMIT = 1 << 21 /* tokens read or made */
};

enum c_origin {
    C_FROM_SCRIPT,
    C_FROM_OWN_HEADER,
    C_FROM_SYSTEM,
    /* The user-space version of a kernel header, or what one includes. BTF overrides its types. */
    C_FROM_KERNEL,
};

/* Everything that one identifier means. */
struct c_name {
    const char *text;
    struct c_name *same_hash;
    struct c_macro *macro;
    const struct c_keyword *keyword;
    struct c_alias *alias;
    struct c_tag *tag;
    struct c_constant *constant;
};

enum c_token_kind {
    C_END,
    C_NAME,
    C_NUMBER,
    C_STRING,
    C_CHARACTER,
    C_PUNCTUATOR, /* or any other character */
};

/* What a macro expands to has the place of the call. */
struct c_place {
    const struct source *source;
    uint32_t start;
    uint16_t length;
    uint8_t origin; /* an `enum c_origin` */
};

struct c_token {
    const char *text; /* not terminated */
    struct c_name *name;
    struct c_place place;
    uint32_t length;
    uint8_t kind; /* an `enum c_token_kind` */
    uint8_t pack; /* the #pragma pack in force, or 0 */
    bool has_space;
    bool is_final; /* a macro's name, met inside its own expansion */
};

typedef VECTOR(struct c_token) c_tokens;

struct c_unit {
    struct arena *arena;
    struct c_options options;
    struct map names; /* by hash */
    struct error *error;
    size_t work;
    bool has_abi_constants; /* a header was included that they stand in for */
};

struct c_name *c_intern(struct c_unit *unit, const char *text, size_t length);
/* NULL if it never appeared. */
struct c_name *c_find_name(const struct c_unit *unit, const char *text, size_t length);

struct span c_span(struct c_place place);
void c_fail(struct c_unit *unit, struct c_place place, const char *format, ...) PRINTF_LIKE(3, 4);
/* Counts towards C_WORK_LIMIT. False once there is an error. */
bool c_charge(struct c_unit *unit, struct c_place place, size_t work);

static inline bool c_token_is(const struct c_token *token, const char *text)
{
    return token->length == strlen(text) && !memcmp(token->text, text, token->length);
}

/* Whether the token is just one of these characters. */
static inline bool c_is_mark_of(const struct c_token *token, const char *marks)
{
    return token->length == 1 && *token->text && strchr(marks, *token->text);
}

void c_append_tokens(struct buffer *out, const struct c_token *tokens, size_t count);

struct c_lexer {
    const struct source *source;
    uint32_t at;
    uint32_t end;
    enum c_origin origin;
};

/* The next token of the current line. At C_END the lexer stays before the newline. */
struct c_token c_lex(struct c_unit *unit, struct c_lexer *lexer);
/* Drops what is left of the line. False if it was the last. */
bool c_lex_next_line(struct c_unit *unit, struct c_lexer *lexer);
/* Appends the tokens of text that has no place of its own. */
void c_lex_text(struct c_unit *unit, const char *text, struct c_place place, c_tokens *out);
