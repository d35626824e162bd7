/* The parser says how each token sits among its neighbours, and this chooses the space between
 * them. Within a statement it keeps the author's line breaks, and adds some after commas. */
#include "lang/formatter.h"

#include "lang/parser.h"

enum {
    INDENT = 2,
    LINE_WIDTH = 80,
    ALIGNMENT_LIMIT = 48,  /* the last column to which continued lines are aligned */
    SHORT_BLOCK_SIZE = 32, /* bytes of tokens, in a block that stays on its line */
};

/* A bracket or block that is open, or the script itself. */
struct level {
    size_t indent;       /* of its statements */
    size_t continuation; /* of a line that carries one on */
    bool is_inline;
    bool is_in_control; /* its current statement starts with `if`, a loop or a brace */
};

struct formatter {
    const struct source *source;
    const struct taken_token *first;
    const struct taken_token *end;
    struct buffer *out;
    size_t text_start, line_start;
    VECTOR(struct level) levels;
};

static bool is(const struct formatter *formatter, const struct taken_token *token, const char *text)
{
    return token_is(formatter->source, (struct token){.start = token->start, .end = token->end},
                    text);
}

static bool opens_block(const struct taken_token *token)
{
    return token->role == ROLE_BLOCK_OPEN || token->role == ROLE_BODY_OPEN;
}

static int bracket_step(const struct formatter *formatter, const struct taken_token *token)
{
    if (token->role == ROLE_PROBE)
        return 0;
    if (is(formatter, token, "(") || is(formatter, token, "["))
        return 1;
    return is(formatter, token, ")") || is(formatter, token, "]") ? -1 : 0;
}

/* Whether the text between a token and the one before it has this character. */
static bool gap_has(const struct formatter *formatter, const struct taken_token *token, char c)
{
    return memchr(formatter->source->text + token[-1].end, c, token->start - token[-1].end);
}

static bool needs_space(const struct formatter *formatter, const struct taken_token *token)
{
    const struct taken_token *previous = token - 1;
    char left = formatter->source->text[previous->end - 1];
    char right = formatter->source->text[token->start];

    if ((left == right && strchr("+-&", left)) || (left == '/' && right == '*'))
        return true; /* or they would be read as one */
    if (opens_block(previous) && token->role == ROLE_BLOCK_CLOSE)
        return false;
    return previous->role != ROLE_PREFIX && previous->role != ROLE_JOINING &&
           previous->role != ROLE_PREDICATE_OPEN && token->role != ROLE_SUFFIX &&
           token->role != ROLE_JOINING;
}

/* A block inside an expression, with just a short value in it. */
static bool stays_inline(const struct formatter *formatter, const struct taken_token *open)
{
    size_t size = 0;

    if (open->role == ROLE_BODY_OPEN || formatter->levels.count == 1 ||
        VECTOR_LAST(&formatter->levels).is_in_control)
        return false;
    for (const struct taken_token *token = open + 1;; token++) {
        if (gap_has(formatter, token, '/') || opens_block(token) || is(formatter, token, ";"))
            return false;
        if (token->role == ROLE_BLOCK_CLOSE)
            return true;
        size += token->end - token->start;
        if (size > SHORT_BLOCK_SIZE)
            return false;
    }
}

static size_t column(const struct formatter *formatter)
{
    return formatter->out->size - formatter->line_start;
}

/* Whether the item of a list that starts at `token` would run past the end of the line. */
static bool overflows(const struct formatter *formatter, const struct taken_token *token)
{
    size_t width = column(formatter);

    for (int depth = 0; token < formatter->end && width <= LINE_WIDTH; token++) {
        if (opens_block(token) || token->role == ROLE_BLOCK_CLOSE || token->starts_statement ||
            (token->role != ROLE_SUFFIX && gap_has(formatter, token, '\n')))
            break;
        width += needs_space(formatter, token) + (size_t)(token->end - token->start);
        depth += bracket_step(formatter, token);
        if (depth <= 0 && is(formatter, token, ","))
            break;
    }
    return width > LINE_WIDTH;
}

/* Whether the token goes at the start of a line, however it was written. */
static bool starts_line(const struct formatter *formatter, const struct taken_token *token)
{
    if (VECTOR_LAST(&formatter->levels).is_inline)
        return false;
    if (token->role == ROLE_BLOCK_CLOSE)
        return !opens_block(token - 1) || gap_has(formatter, token, '/');
    return token->starts_statement || token->role == ROLE_PROBE || token->role == ROLE_BODY_OPEN;
}

static bool continues_on_new_line(const struct formatter *formatter,
                                  const struct taken_token *token)
{
    if (VECTOR_LAST(&formatter->levels).is_inline || token->role == ROLE_BLOCK_OPEN ||
        token->role == ROLE_BLOCK_CLOSE || token->role == ROLE_SUFFIX ||
        is(formatter, token, "else") || is(formatter, token - 1, "else"))
        return false;
    return gap_has(formatter, token, '\n') ||
           (is(formatter, token - 1, ",") && overflows(formatter, token));
}

static void break_line(struct formatter *formatter, size_t indent, bool leaves_blank)
{
    /* Even if this line is empty: a backslash may have carried a directive on to it. */
    if (formatter->out->size > formatter->text_start)
        buffer_append_string(formatter->out, leaves_blank ? "\n\n" : "\n");
    formatter->line_start = formatter->out->size;
    buffer_printf(formatter->out, "%*s", (int)indent, "");
}

static void copy_text(struct formatter *formatter, uint32_t start, uint32_t end)
{
    const char *text = formatter->source->text;
    const char *newline = memrchr(text + start, '\n', end - start);

    if (newline)
        formatter->line_start = formatter->out->size + (size_t)(newline + 1 - (text + start));
    buffer_append(formatter->out, text + start, end - start);
}

/* What is left of a gap once its comments are written. */
struct gap {
    unsigned newlines;
    bool had_comment;
    bool wants_blank; /* before whatever next starts a line */
    bool allows_blank;
};

static bool leaves_blank(const struct gap *gap)
{
    return gap->wants_blank || (gap->allows_blank && gap->newlines > 1);
}

/* A comment stays on a line of its own, or after what it followed. */
static void copy_comments(struct formatter *formatter, uint32_t at, uint32_t end, size_t indent,
                          struct gap *gap)
{
    while (at < end) {
        uint32_t comment_end = token_skip_comment(formatter->source, at);

        if (comment_end == at) {
            gap->newlines += formatter->source->text[at++] == '\n';
            continue;
        }
        if (gap->newlines) {
            break_line(formatter, indent, leaves_blank(gap));
            gap->wants_blank = false;
            gap->allows_blank = true;
        } else {
            buffer_append_byte(formatter->out, ' ');
        }
        while (strchr(" \t\r", formatter->source->text[comment_end - 1]))
            comment_end--;
        copy_text(formatter, at, comment_end);
        at = comment_end;
        gap->newlines = 0;
        gap->had_comment = true;
    }
}

static void write_gap(struct formatter *formatter, const struct taken_token *token)
{
    const struct level *level = &VECTOR_LAST(&formatter->levels);
    bool is_first = token == formatter->first;
    bool is_line = is_first || starts_line(formatter, token);
    bool is_closing = token->role == ROLE_BLOCK_CLOSE;
    bool is_outer = is_line || token->role == ROLE_PREDICATE_OPEN || is(formatter, token, "else");
    size_t indent = is_outer ? level->indent : level->continuation;
    struct gap gap = {
        .newlines = is_first,
        .wants_blank = !is_first && token->starts_statement && formatter->levels.count == 1 &&
                       token[-1].role == ROLE_BLOCK_CLOSE,
        .allows_blank = !is_first && !opens_block(token - 1),
    };

    copy_comments(formatter, is_first ? 0 : token[-1].end, token->start, indent, &gap);
    if (is_line)
        break_line(formatter, is_closing ? indent - INDENT : indent,
                   token->starts_statement && leaves_blank(&gap));
    else if (gap.had_comment ? gap.newlines > 0 : continues_on_new_line(formatter, token))
        break_line(formatter, indent, false);
    else if (gap.had_comment || needs_space(formatter, token))
        buffer_append_byte(formatter->out, ' ');
}

static bool starts_control(const struct formatter *formatter, const struct taken_token *token)
{
    return is(formatter, token, "if") || is(formatter, token, "while") ||
           is(formatter, token, "for") || is(formatter, token, "unroll") || opens_block(token);
}

static void track_levels(struct formatter *formatter, const struct taken_token *token)
{
    struct level *level = &VECTOR_LAST(&formatter->levels);
    struct level inner = {level->indent, level->continuation, level->is_inline, false};
    int step = bracket_step(formatter, token);

    if (token->starts_statement)
        level->is_in_control = starts_control(formatter, token);
    if (opens_block(token)) {
        inner.is_inline = stays_inline(formatter, token);
        inner.indent += INDENT;
        inner.continuation = inner.indent + (size_t)2 * INDENT;
    } else if (step > 0 && column(formatter) <= ALIGNMENT_LIMIT &&
               !gap_has(formatter, token + 1, '\n')) {
        inner.continuation = column(formatter);
    }
    if (opens_block(token) || step > 0)
        VECTOR_PUSH(&formatter->levels, inner);
    else if (token->role == ROLE_BLOCK_CLOSE || step < 0)
        formatter->levels.count--;
}

struct error *script_format(const struct source *source, struct buffer *out)
{
    SCOPED_ARENA(arena);
    SCOPED_FREE token_log tokens = {0};
    struct formatter formatter = {
        .source = source, .out = out, .text_start = out->size, .line_start = out->size};
    struct gap last_gap = {.allows_blank = true};

    TRY(parse_tokens(&arena, source, &tokens));
    formatter.first = tokens.items;
    formatter.end = tokens.count ? tokens.items + tokens.count : NULL;
    VECTOR_PUSH(&formatter.levels, (struct level){.continuation = INDENT});
    VECTOR_EACH (token, &tokens) {
        write_gap(&formatter, token);
        copy_text(&formatter, token->start, token->end);
        track_levels(&formatter, token);
    }
    last_gap.newlines = !tokens.count;
    copy_comments(&formatter, tokens.count ? VECTOR_LAST(&tokens).end : 0, (uint32_t)source->size,
                  0, &last_gap);
    if (column(&formatter))
        buffer_append_byte(out, '\n');
    VECTOR_FREE(&formatter.levels);
    return NULL;
}
