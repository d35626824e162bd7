#include "lang/c/macro.h"

struct argument {
    c_tokens written;
    c_tokens expanded;
    bool is_expanded;
};

struct call {
    struct c_stream *stream;
    const struct c_macro *macro;
    struct c_token name;
    VECTOR(struct argument) arguments;
    c_tokens result;
};

static void call_deinit(struct call *call)
{
    VECTOR_EACH (argument, &call->arguments) {
        VECTOR_FREE(&argument->written);
        VECTOR_FREE(&argument->expanded);
    }
    VECTOR_FREE(&call->arguments);
}

static void drop_replay(struct c_stream *stream)
{
    struct c_replay *replay = &stream->replays.items[--stream->replays.count];

    if (replay->macro)
        replay->macro->is_active = false;
    VECTOR_FREE(&replay->tokens);
}

void c_stream_deinit(struct c_stream *stream)
{
    while (stream->replays.count)
        drop_replay(stream);
    VECTOR_FREE(&stream->replays);
}

static void append(c_tokens *out, const struct c_token *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(out, tokens[i]);
}

void c_stream_queue(struct c_stream *stream, const struct c_token *tokens, size_t count)
{
    struct c_replay replay = {0};

    append(&replay.tokens, tokens, count);
    VECTOR_PUSH(&stream->replays, replay);
}

struct c_token c_stream_next_unexpanded(struct c_stream *stream)
{
    while (stream->replays.count && !stream->unit->error) {
        struct c_replay *replay = &VECTOR_LAST(&stream->replays);

        if (replay->next < replay->tokens.count) {
            struct c_token token = replay->tokens.items[replay->next++];

            token.is_final |= token.name && token.name->macro && token.name->macro->is_active;
            return token;
        }
        drop_replay(stream);
    }
    if (stream->read && !stream->unit->error)
        return stream->read(stream->context);
    return (struct c_token){.text = ""};
}

static void expand_apart(struct c_unit *unit, unsigned depth, const struct c_token *tokens,
                         size_t count, c_tokens *out)
{
    SCOPED_C_STREAM stream = {.unit = unit, .depth = depth};

    if (count && depth > C_NESTING_LIMIT)
        c_fail(unit, tokens->place, "macro calls nest more than %d deep", C_NESTING_LIMIT);
    c_stream_queue(&stream, tokens, count);
    for (struct c_token token; (token = c_stream_next(&stream)).kind != C_END;)
        VECTOR_PUSH(out, token);
}

void c_expand_tokens(struct c_unit *unit, const struct c_token *tokens, size_t count, c_tokens *out)
{
    expand_apart(unit, 0, tokens, count, out);
}

static void check_argument_count(struct call *call)
{
    const struct c_macro *macro = call->macro;
    size_t count = call->arguments.count;

    if (macro->is_variadic && count + 1 == macro->parameter_count)
        VECTOR_RESIZE(&call->arguments, count + 1);
    else if (count != macro->parameter_count &&
             (macro->parameter_count || count > 1 || call->arguments.items[0].written.count))
        c_fail(call->stream->unit, call->name.place, "the macro %s takes %zu arguments, not %zu",
               call->name.name->text, macro->parameter_count, count);
}

/* After the opening parenthesis. */
static void read_arguments(struct call *call)
{
    struct c_unit *unit = call->stream->unit;
    int depth = 0;

    VECTOR_RESIZE(&call->arguments, 1);
    while (c_charge(unit, call->name.place, 1)) {
        struct c_token token = c_stream_next_unexpanded(call->stream);
        bool is_rest =
            call->macro->is_variadic && call->arguments.count == call->macro->parameter_count;

        depth += c_token_is(&token, "(") - c_token_is(&token, ")");
        if (depth < 0)
            break;
        if (token.kind == C_END)
            c_fail(unit, call->name.place, "this macro call has no closing ')'");
        else if (!depth && !is_rest && c_token_is(&token, ","))
            VECTOR_RESIZE(&call->arguments, call->arguments.count + 1);
        else
            VECTOR_PUSH(&VECTOR_LAST(&call->arguments).written, token);
    }
    check_argument_count(call);
}

static struct argument *argument_of(const struct call *call, const struct c_token *token)
{
    for (size_t i = 0; token->name && i < call->macro->parameter_count; i++)
        if (call->macro->parameters[i] == token->name)
            return &call->arguments.items[i];
    return NULL;
}

static const c_tokens *expanded(struct call *call, struct argument *argument)
{
    if (!argument->is_expanded)
        expand_apart(call->stream->unit, call->stream->depth + 1, argument->written.items,
                     argument->written.count, &argument->expanded);
    argument->is_expanded = true;
    return &argument->expanded;
}

static void append_stringized(struct call *call, const c_tokens *tokens)
{
    SCOPED_BUFFER(text);

    buffer_append_byte(&text, '"');
    VECTOR_EACH (token, tokens) {
        bool is_quoted = token->kind == C_STRING || token->kind == C_CHARACTER;

        if (token != tokens->items && token->has_space)
            buffer_append_byte(&text, ' ');
        for (const char *c = token->text; c < token->text + token->length; c++) {
            if (is_quoted && (*c == '"' || *c == '\\'))
                buffer_append_byte(&text, '\\');
            buffer_append_byte(&text, (uint8_t)*c);
        }
    }
    buffer_append_byte(&text, '"');
    c_lex_text(call->stream->unit, buffer_string(&text), call->name.place, &call->result);
}

/* Joins the result's token at `right` to the one before it. */
static void paste(struct call *call, size_t right)
{
    struct c_token *pair = &call->result.items[right - 1];
    SCOPED_FREE char *text =
        xasprintf("%.*s%.*s", (int)pair[0].length, pair[0].text, (int)pair[1].length, pair[1].text);
    SCOPED_FREE c_tokens pasted = {0};

    c_lex_text(call->stream->unit, text, call->name.place, &pasted);
    if (pasted.count != 1) {
        c_fail(call->stream->unit, call->name.place, "## makes '%s', which is not one token", text);
        return;
    }
    pasted.items[0].has_space = pair[0].has_space;
    pair[0] = pasted.items[0];
    memmove(pair + 1, pair + 2, (--call->result.count - right) * sizeof(*pair));
}

static void substitute(struct call *call, const struct c_token *at, const struct c_token *end);

/* `at` is __VA_OPT__. Returns its closing parenthesis. */
static const struct c_token *substitute_optional(struct call *call, const struct c_token *at,
                                                 const struct c_token *end)
{
    const struct c_token *close = at + 2;

    for (int depth = 0; close < end; close++) {
        depth += c_token_is(close, "(") - c_token_is(close, ")");
        if (depth < 0 || c_token_is(close, "__VA_OPT__"))
            break;
    }
    if (close >= end || !c_token_is(close, ")")) {
        c_fail(call->stream->unit, call->name.place, "__VA_OPT__ is malformed");
        return end - 1;
    }
    if (expanded(call, &VECTOR_LAST(&call->arguments))->count)
        substitute(call, at + 2, close);
    return close;
}

/* Appends one item of the body, and returns its last token. */
static const struct c_token *substitute_item(struct call *call, const struct c_token *at,
                                             const struct c_token *end, bool is_pasted)
{
    struct argument *argument = argument_of(call, at);

    if (argument) {
        const c_tokens *tokens = is_pasted ? &argument->written : expanded(call, argument);

        append(&call->result, tokens->items, tokens->count);
    } else if (c_token_is(at, "#") && at + 1 < end && argument_of(call, at + 1)) {
        append_stringized(call, &argument_of(call, ++at)->written);
    } else if (call->macro->is_variadic && c_token_is(at, "__VA_OPT__")) {
        return substitute_optional(call, at, end);
    } else {
        VECTOR_PUSH(&call->result, *at);
    }
    return at;
}

static void substitute(struct call *call, const struct c_token *at, const struct c_token *end)
{
    size_t chain_start = call->result.count; /* of the items that ## is joining */

    for (const struct c_token *first = at; at < end && !call->stream->unit->error; at++) {
        bool joins = at > first && at + 1 < end && c_token_is(at, "##");
        size_t start = call->result.count;
        const struct c_token *item = at + joins;

        chain_start = joins ? chain_start : start;
        at = substitute_item(call, item, end,
                             joins || (item + 1 < end && c_token_is(item + 1, "##")));
        c_charge(call->stream->unit, call->name.place, 1 + call->result.count - start);
        if (call->result.count > start)
            call->result.items[start].has_space = item->has_space;
        if (!joins || start == chain_start)
            continue;
        /* In GNU C, `, ## __VA_ARGS__` loses its comma when there are no such arguments. */
        if (call->macro->is_variadic && c_token_is(&call->result.items[start - 1], ",") &&
            argument_of(call, item) == &VECTOR_LAST(&call->arguments))
            call->result.count -= call->result.count == start;
        else if (call->result.count > start)
            paste(call, start);
    }
}

/* False if the name is to stay, because it takes arguments and none follow. */
static bool expand(struct c_stream *stream, struct c_token name)
{
    struct c_macro *macro = name.name->macro;
    CLEANUP(call_deinit) struct call call = {.stream = stream, .macro = macro, .name = name};

    if (macro->is_function) {
        struct c_token next = c_stream_next_unexpanded(stream);

        if (!c_token_is(&next, "(")) {
            c_stream_queue(stream, &next, 1);
            return false;
        }
        read_arguments(&call);
    }
    substitute(&call, macro->body, macro->body + macro->body_count);
    VECTOR_EACH (token, &call.result)
        token->place = name.place;
    if (call.result.count)
        call.result.items[0].has_space = name.has_space;
    macro->is_active = true;
    VECTOR_PUSH(&stream->replays, (struct c_replay){call.result, 0, macro});
    return true;
}

struct c_token c_stream_next(struct c_stream *stream)
{
    for (;;) {
        struct c_token token = c_stream_next_unexpanded(stream);

        if (!token.name || !token.name->macro || token.is_final || !expand(stream, token))
            return token;
    }
}

/* `at` follows the opening parenthesis. Returns the start of the body. */
static const struct c_token *read_parameters(struct c_unit *unit, const struct c_token *at,
                                             struct c_macro *macro)
{
    SCOPED_VECTOR(struct c_name *) names = {0};

    while (!macro->is_variadic && (at->name || c_token_is(at, "..."))) {
        VECTOR_PUSH(&names,
                    at->name ? (at++)->name : c_intern(unit, "__VA_ARGS__", strlen("__VA_ARGS__")));
        macro->is_variadic = c_token_is(at, "...");
        at += macro->is_variadic;
        if (!c_token_is(at, ","))
            break;
        at++;
    }
    if (names.count > C_NESTING_LIMIT)
        c_fail(unit, at->place, "a macro may have at most %d parameters", C_NESTING_LIMIT);
    macro->is_function = true;
    macro->parameters = ARENA_ITEMS(unit->arena, &names);
    macro->parameter_count = names.count;
    if (c_token_is(at, ")"))
        return at + 1;
    c_fail(unit, at->place, "expected ')' after the macro's parameters");
    return at;
}

void c_define_macro(struct c_unit *unit, const struct c_token *line, size_t count)
{
    if (!line->name) {
        c_fail(unit, line->place, "expected the macro's name");
        return;
    }

    struct c_macro *macro = arena_alloc(unit->arena, sizeof(*macro));
    const struct c_token *body = line + 1;

    if (c_token_is(body, "(") && !body->has_space)
        body = read_parameters(unit, body + 1, macro);
    macro->body_count = (size_t)(line + count - 1 - body);
    macro->body = arena_copy(unit->arena, body, macro->body_count * sizeof(*body));
    line->name->macro = macro;
}
