/* The tokens of a script. Scanning keeps no state, so the parser can look ahead, and can take
 * probe names and C text as they stand. */
#pragma once

#include "lang/source.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_VARIABLE,
    TOKEN_PARAMETER, /* $1 or $# */
    TOKEN_MAP,
    TOKEN_SYMBOL,   /* an operator, or any other character */
    TOKEN_UNCLOSED, /* the start of a string or comment that never ends */
};

struct token {
    enum token_kind kind;
    uint32_t start;
    uint32_t end;
};

/* The first token at or after `offset`. */
struct token token_scan(const struct source *source, uint32_t offset);
bool token_is(const struct source *source, struct token token, const char *text);
/* Where the comment at `offset` ends. That is `offset` if there is none, or if it is unclosed. */
uint32_t token_skip_comment(const struct source *source, uint32_t offset);

/* The value of an integer literal with no sign. Returns what is wrong with it, or NULL. */
const char *literal_read_integer(const char *text, size_t size, uint64_t *number);
/* Appends the bytes that the string literal at `span` stands for. */
struct error *literal_read_string(struct span span, struct buffer *bytes) MUST_CHECK;
/* Of the space that starts the text, or 0. Scripts copied from web pages have no-break ones. */
uint32_t token_space_size(const char *text);
