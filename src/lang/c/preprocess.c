#include "lang/c/preprocess.h"

#include "lang/c/headers.h"
#include "lang/c/macro.h"
#include "lang/c/parser.h"

enum {
    INCLUDE_DEPTH_LIMIT = 64,
    INCLUDE_COST = 64 /* in tokens */
};

struct input {
    struct c_header header;
    struct c_lexer lexer;
    bool is_inside_line;
    size_t outer_conditions; /* how many were open when it began */
};

struct condition {
    struct c_place place;
    bool is_on;
    bool is_settled; /* no later branch can be on */
    bool has_else;
};

struct preprocessor {
    struct c_unit *unit;
    struct c_headers headers;
    VECTOR(struct input) inputs;
    VECTOR(struct condition) conditions;
    struct map once; /* the sources that had #pragma once */
    uint8_t pack;
    VECTOR(uint8_t) outer_packs;
};

/* The tokens after a directive's name, and a C_END. */
struct line {
    struct c_token directive;
    c_tokens tokens;
};

static bool is_on(const struct preprocessor *state)
{
    return !state->conditions.count || VECTOR_LAST(&state->conditions).is_on;
}

static void push_input(struct preprocessor *state, struct c_header header, uint32_t start,
                       uint32_t end)
{
    VECTOR_PUSH(&state->inputs,
                (struct input){header,
                               {header.source, start, end, header.origin},
                               false,
                               header.origin == C_FROM_SCRIPT ? 0 : state->conditions.count});
}

static void include(struct preprocessor *state, const struct c_inclusion *inclusion)
{
    struct c_header header;

    if (state->inputs.count > INCLUDE_DEPTH_LIMIT)
        c_fail(state->unit, inclusion->place, "#include nests more than %d deep",
               INCLUDE_DEPTH_LIMIT);
    if (c_charge(state->unit, inclusion->place, INCLUDE_COST) &&
        c_headers_require(&state->headers, inclusion, &header) &&
        !map_find(&state->once, (uintptr_t)header.source) &&
        c_charge(state->unit, inclusion->place, header.source->size / 64))
        push_input(state, header, 0, (uint32_t)header.source->size);
}

/* The tokens spell "name" or <name>, or expand to that. */
static bool read_inclusion(struct preprocessor *state, const struct c_token *tokens, size_t count,
                           struct c_inclusion *inclusion)
{
    SCOPED_FREE c_tokens expanded = {0};
    SCOPED_BUFFER(text);

    if (count && tokens->name) {
        c_expand_tokens(state->unit, tokens, count, &expanded);
        c_append_tokens(&text, expanded.items, expanded.count);
    } else {
        c_append_tokens(&text, tokens, count);
    }

    const char *start = buffer_string(&text);
    const char *end = *start ? strchr(start + 1, *start == '<' ? '>' : '"') : NULL;

    inclusion->from = VECTOR_LAST(&state->inputs).header;
    if (!end || (*start != '<' && *start != '"')) {
        c_fail(state->unit, inclusion->place, "expected a header's name in <> or \"\"");
        return false;
    }
    inclusion->name = arena_strndup(state->unit->arena, start + 1, (size_t)(end - start - 1));
    inclusion->is_quoted = *start == '"';
    return true;
}

static void run_include(struct preprocessor *state, const struct line *line)
{
    struct c_inclusion inclusion = {.is_next = c_token_is(&line->directive, "include_next"),
                                    .place = line->tokens.items[0].place};

    inclusion.place.length =
        (uint16_t)(VECTOR_LAST(&line->tokens).place.start - inclusion.place.start);
    if (read_inclusion(state, line->tokens.items, line->tokens.count - 1, &inclusion))
        include(state, &inclusion);
}

static bool is_include_test(const struct c_token *token)
{
    return c_token_is(token, "__has_include") || c_token_is(token, "__has_include_next");
}

static bool is_defined(const struct c_token *token)
{
    return token->name && (token->name->macro || is_include_test(token));
}

static bool test_defined(struct c_stream *stream, const struct c_token *word)
{
    struct c_token name = c_stream_next_unexpanded(stream);
    bool is_closed = true;

    if (c_token_is(&name, "(")) {
        name = c_stream_next_unexpanded(stream);

        struct c_token close = c_stream_next_unexpanded(stream);

        is_closed = c_token_is(&close, ")");
    }
    if (!name.name || !is_closed)
        c_fail(stream->unit, word->place, "expected a macro's name after 'defined'");
    return is_defined(&name);
}

static bool test_include(struct preprocessor *state, struct c_stream *stream,
                         const struct c_token *word)
{
    struct c_inclusion inclusion = {.is_next = c_token_is(word, "__has_include_next"),
                                    .place = word->place};
    SCOPED_FREE c_tokens name = {0};
    struct c_header header;

    c_stream_next_unexpanded(stream);
    for (struct c_token token;
         (token = c_stream_next_unexpanded(stream)).kind != C_END && !c_token_is(&token, ")");)
        VECTOR_PUSH(&name, token);
    return c_charge(state->unit, word->place, INCLUDE_COST) &&
           read_inclusion(state, name.items, name.count, &inclusion) &&
           c_headers_find(&state->headers, &inclusion, &header);
}

static bool evaluate(struct preprocessor *state, const struct line *line)
{
    SCOPED_C_STREAM stream = {.unit = state->unit};
    SCOPED_FREE c_tokens tokens = {0};

    c_stream_queue(&stream, line->tokens.items, line->tokens.count - 1);
    for (struct c_token token; (token = c_stream_next(&stream)).kind != C_END;) {
        if (token.name) {
            bool is_true = c_token_is(&token, "defined")
                               ? test_defined(&stream, &token)
                               : is_include_test(&token) && test_include(state, &stream, &token);

            token = (struct c_token){is_true ? "1" : "0", .place = token.place, .length = 1,
                                     .kind = C_NUMBER};
        }
        VECTOR_PUSH(&tokens, token);
    }
    VECTOR_PUSH(&tokens, VECTOR_LAST(&line->tokens));
    return c_evaluate_condition(state->unit, tokens.items);
}

/* The directive is #if, #ifdef or #ifndef, or one of those with "el" in front. */
static bool test(struct preprocessor *state, const struct line *line)
{
    const char *form = strstr(line->directive.name->text, "if");
    const struct c_token *name = line->tokens.items;

    if (!strcmp(form, "if"))
        return evaluate(state, line);
    if (!name->name)
        c_fail(state->unit, name->place, "expected a macro's name");
    return is_defined(name) == !strcmp(form, "ifdef");
}

static void run_if(struct preprocessor *state, const struct line *line)
{
    bool is_reached = is_on(state), is_true = is_reached && test(state, line);

    VECTOR_PUSH(&state->conditions,
                (struct condition){line->directive.place, is_true, is_true || !is_reached, false});
}

static struct condition *open_condition(struct preprocessor *state, const struct line *line)
{
    if (state->conditions.count > VECTOR_LAST(&state->inputs).outer_conditions)
        return &VECTOR_LAST(&state->conditions);
    c_fail(state->unit, line->directive.place, "#%s without #if", line->directive.name->text);
    return NULL;
}

static void run_else(struct preprocessor *state, const struct line *line)
{
    struct condition *condition = open_condition(state, line);

    if (!condition)
        return;
    if (condition->has_else)
        c_fail(state->unit, line->directive.place, "#%s after #else", line->directive.name->text);
    condition->has_else = c_token_is(&line->directive, "else");
    condition->is_on = !condition->is_settled && (condition->has_else || test(state, line));
    condition->is_settled |= condition->is_on;
}

static void run_endif(struct preprocessor *state, const struct line *line)
{
    if (open_condition(state, line))
        state->conditions.count--;
}

static void run_define(struct preprocessor *state, const struct line *line)
{
    c_define_macro(state->unit, line->tokens.items, line->tokens.count);
}

static void run_undef(struct preprocessor *state, const struct line *line)
{
    if (line->tokens.items->name)
        line->tokens.items->name->macro = NULL;
    else
        c_fail(state->unit, line->tokens.items->place, "expected a macro's name");
}

static void run_message(struct preprocessor *state, const struct line *line)
{
    struct c_place place = line->directive.place;
    SCOPED_BUFFER(text);

    c_append_tokens(&text, line->tokens.items, line->tokens.count - 1);
    if (c_token_is(&line->directive, "error"))
        c_fail(state->unit, place, "#error %s", buffer_string(&text));
    else if (state->unit->options.warnings && place.origin != C_FROM_KERNEL)
        warn_at(state->unit->options.warnings, c_span(place), "%s", buffer_string(&text));
}

/* pack(), pack(N), pack(push), pack(push, N) or pack(pop) */
static void set_pack(struct preprocessor *state, const c_tokens *tokens)
{
    if (tokens->count > 2 && c_token_is(&tokens->items[2], ")"))
        state->pack = 0;
    VECTOR_EACH (token, tokens) {
        if (c_token_is(token, "push")) {
            VECTOR_PUSH(&state->outer_packs, state->pack);
        } else if (c_token_is(token, "pop") && state->outer_packs.count) {
            state->pack = state->outer_packs.items[--state->outer_packs.count];
        } else if (token->kind == C_NUMBER) {
            unsigned long pack = strtoul(token->text, NULL, 0);

            if (pack > 16 || (pack & (pack - 1)))
                c_fail(state->unit, token->place, "#pragma pack takes 1, 2, 4, 8 or 16");
            state->pack = (uint8_t)pack;
        }
    }
}

/* No other pragma changes a type. */
static void run_pragma(struct preprocessor *state, const struct line *line)
{
    if (line->tokens.count && c_token_is(line->tokens.items, "once"))
        map_insert(&state->once, (uintptr_t)line->directive.place.source);
    else if (line->tokens.count && c_token_is(line->tokens.items, "pack"))
        set_pack(state, &line->tokens);
}

static const struct directive {
    char name[16];
    void (*run)(struct preprocessor *state, const struct line *line);
    bool is_conditional; /* so it counts in a section that is skipped */
} directives[] = {
    {"define", run_define, false},   {"if", run_if, true},
    {"ifdef", run_if, true},         {"ifndef", run_if, true},
    {"elif", run_else, true},        {"elifdef", run_else, true},
    {"elifndef", run_else, true},    {"else", run_else, true},
    {"endif", run_endif, true},      {"undef", run_undef, false},
    {"include", run_include, false}, {"include_next", run_include, false},
    {"error", run_message, false},   {"warning", run_message, false},
    {"pragma", run_pragma, false},   {"line", NULL, false},
    {"ident", NULL, false},
};

static const struct directive *find_directive(const struct c_token *token)
{
    for (size_t i = 0; token->name && i < COUNT_OF(directives); i++)
        if (!strcmp(directives[i].name, token->name->text))
            return &directives[i];
    return NULL;
}

/* After the '#'. */
static void run_directive(struct preprocessor *state, struct c_lexer *lexer)
{
    struct line line = {.directive = c_lex(state->unit, lexer)};
    const struct directive *directive = find_directive(&line.directive);

    if (!directive && line.directive.name && is_on(state))
        c_fail(state->unit, line.directive.place, "unknown directive #%s",
               line.directive.name->text);
    if (!directive || !directive->run || !(directive->is_conditional || is_on(state)))
        return;
    do
        VECTOR_PUSH(&line.tokens, c_lex(state->unit, lexer));
    while (VECTOR_LAST(&line.tokens).kind != C_END);
    directive->run(state, &line);
    VECTOR_FREE(&line.tokens);
}

static void require_closed(struct preprocessor *state, size_t outer_conditions)
{
    if (state->conditions.count > outer_conditions)
        c_fail(state->unit, VECTOR_LAST(&state->conditions).place, "this #if has no #endif");
}

static void finish_line(struct preprocessor *state, size_t index)
{
    struct input *input = &state->inputs.items[index];

    /* An #include's line is finished when its header has been read. */
    input->is_inside_line = index + 1 < state->inputs.count;
    if (input->is_inside_line || c_lex_next_line(state->unit, &input->lexer))
        return;
    /* A script's C comes in pieces, and an #if may span several. */
    if (input->header.origin != C_FROM_SCRIPT)
        require_closed(state, input->outer_conditions);
    state->inputs.count--;
}

static struct c_token read_token(void *context)
{
    struct preprocessor *state = context;

    while (state->inputs.count && !state->unit->error) {
        size_t index = state->inputs.count - 1;
        struct input *input = &state->inputs.items[index];
        struct c_token token = c_lex(state->unit, &input->lexer);

        if (!input->is_inside_line && c_token_is(&token, "#")) {
            run_directive(state, &input->lexer);
        } else if (token.kind != C_END && is_on(state)) {
            token.has_space |= !input->is_inside_line;
            input->is_inside_line = true;
            return token;
        }
        finish_line(state, index);
    }
    return (struct c_token){.text = ""};
}

/* _Pragma("...") */
static void run_pragma_operator(struct preprocessor *state, struct c_stream *stream,
                                const struct c_token *word)
{
    struct line line = {.directive = *word};

    c_stream_next(stream);

    struct c_token string = c_stream_next(stream);

    c_stream_next(stream);
    if (string.kind != C_STRING) {
        c_fail(state->unit, word->place, "_Pragma takes a string");
        return;
    }
    c_lex_text(state->unit, arena_strndup(state->unit->arena, string.text + 1, string.length - 2),
               word->place, &line.tokens);
    run_pragma(state, &line);
    VECTOR_FREE(&line.tokens);
}

static void drain(struct preprocessor *state, c_tokens *out)
{
    SCOPED_C_STREAM stream = {.unit = state->unit, .read = read_token, .context = state};

    for (struct c_token token; (token = c_stream_next(&stream)).kind != C_END;) {
        token.pack = state->pack;
        if (c_token_is(&token, "_Pragma"))
            run_pragma_operator(state, &stream, &token);
        else
            VECTOR_PUSH(out, token);
    }
}

static void predefine(struct preprocessor *state, const char *text, c_tokens *out)
{
    const struct source *source =
        ARENA_NEW(state->unit->arena, struct source, "<built-in>", text, strlen(text));

    push_input(state, (struct c_header){source, C_FROM_SYSTEM, 0}, 0, (uint32_t)source->size);
    drain(state, out);
}

void c_preprocess(struct c_unit *unit, const struct span *text, size_t count, c_tokens *out)
{
    struct preprocessor state = {.unit = unit, .headers.unit = unit};

    predefine(&state, c_predefined_macros, out);
    if (unit->options.kernel && kernel_types_exist(unit->options.kernel))
        predefine(&state, "#define BPFTRACE_HAVE_BTF 1", out);
    for (size_t i = 0; i < unit->options.include_count; i++) {
        include(&state, &(struct c_inclusion){unit->options.includes[i], .is_quoted = true});
        drain(&state, out);
    }
    for (const struct span *span = text; count && span < text + count; span++) {
        push_input(&state, (struct c_header){.source = span->source}, span->start, span->end);
        drain(&state, out);
    }
    require_closed(&state, 0);
    VECTOR_PUSH(out, (struct c_token){"", .place = out->count ? VECTOR_LAST(out).place
                                                              : (struct c_place){0}});
    c_headers_deinit(&state.headers);
    VECTOR_FREE(&state.inputs);
    VECTOR_FREE(&state.conditions);
    VECTOR_FREE(&state.outer_packs);
    map_deinit(&state.once);
}
