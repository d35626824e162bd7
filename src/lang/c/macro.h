/* Defines and expands C macros. */
#pragma once

#include "lang/c/token.h"

struct c_macro {
    const struct c_token *body;
    size_t body_count;
    struct c_name **parameters;
    size_t parameter_count;
    bool is_function;
    bool is_variadic; /* its last parameter takes the rest */
    bool is_active;   /* its expansion is being read */
};

struct c_replay {
    c_tokens tokens;
    size_t next;
    struct c_macro *macro; /* whose expansion this is, or NULL */
};

/* Tokens with their macros expanded: those queued first, then those of `read`, if it is set. */
struct c_stream {
    struct c_unit *unit;
    struct c_token (*read)(void *context);
    void *context;
    VECTOR(struct c_replay) replays;
    unsigned depth;
};

void c_stream_deinit(struct c_stream *stream);
#define SCOPED_C_STREAM CLEANUP(c_stream_deinit) struct c_stream

/* Puts copies of the tokens in front. */
void c_stream_queue(struct c_stream *stream, const struct c_token *tokens, size_t count);
struct c_token c_stream_next(struct c_stream *stream);
struct c_token c_stream_next_unexpanded(struct c_stream *stream);

void c_expand_tokens(struct c_unit *unit, const struct c_token *tokens, size_t count,
                     c_tokens *out);

/* `line` is what follows #define, and ends with C_END. */
void c_define_macro(struct c_unit *unit, const struct c_token *line, size_t count);
