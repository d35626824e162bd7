/* Probes. Their names hold paths and wildcards, so they are read as text and not as tokens. */
#include "lang/parser.h"

/* Whether a slash after this text belongs to a path, rather than opening a predicate. */
static bool takes_paths(const char *text, size_t size)
{
    const char *colon = memchr(text, ':', size);

    if (!colon)
        return false;

    const char *equals = memchr(text, '=', (size_t)(colon - text));
    const char *provider = equals ? equals + 1 : text;

    return strchr("uU$\"", *provider) || !strncmp(provider, "it", 2) ||
           memchr(provider, '*', (size_t)(colon - provider));
}

static uint32_t pattern_end(struct parser *parser)
{
    const char *text = parser->source->text;
    uint32_t start = parser->token.start;
    uint32_t end = start;
    bool is_path = false;

    while (text[end] && !token_space_size(text + end) && !strchr("{},;", text[end])) {
        if (text[end] == '/' && !is_path) {
            is_path = takes_paths(text + start, end - start);
            if (!is_path)
                break;
        }
        if (text[end] != '"') {
            end++;
            continue;
        }

        struct token quoted = token_scan(parser->source, end);

        if (quoted.kind != TOKEN_STRING) {
            parser->token = quoted;
            return start;
        }
        end = quoted.end;
    }
    return end;
}

/* A parameter that was not given is empty. */
static void replace_parameters(struct span span, const struct parse_options *options,
                               struct buffer *out)
{
    const char *end = span.source->text + span.end;
    bool is_quoted = false;

    for (const char *at = span.source->text + span.start; at < end;) {
        size_t size = is_quoted && *at == '\\' ? 2 : 1;
        char *after;

        if (!is_quoted && at[0] == '$' && at[1] >= '1' && at[1] <= '9') {
            unsigned long long index = strtoull(at + 1, &after, 10);

            if (index <= options->parameter_count)
                buffer_append_string(out, options->parameters[index - 1]);
            at = after;
            continue;
        }
        is_quoted ^= *at == '"';
        buffer_append(out, at, size);
        at += size;
    }
}

static void split_pattern(struct arena *arena, const char *text, struct probe_pattern *pattern)
{
    SCOPED_VECTOR(const char *) parts = {0};
    SCOPED_BUFFER(part);
    bool is_quoted = false;

    for (; *text; text++) {
        bool ends_label = *text == '=' && !parts.count && !pattern->label && text[1];

        if (*text == '"') {
            is_quoted = !is_quoted;
        } else if (!is_quoted && (*text == ':' || ends_label)) {
            const char *piece = arena_strdup(arena, buffer_string(&part));

            if (ends_label)
                pattern->label = piece;
            else
                VECTOR_PUSH(&parts, piece);
            part.size = 0;
        } else {
            text += is_quoted && text[0] == '\\' && text[1];
            buffer_append_byte(&part, (uint8_t)*text);
        }
    }
    VECTOR_PUSH(&parts, arena_strdup(arena, buffer_string(&part)));
    pattern->parts = ARENA_ITEMS(arena, &parts);
    pattern->part_count = parts.count;
}

/* pattern = [ LABEL "=" ] PART { ":" PART }, with no spaces outside quotes */
static struct probe_pattern rule_pattern(struct parser *parser, const struct parse_options *options)
{
    SCOPED_BUFFER(text);
    struct probe_pattern pattern = {0};
    uint32_t start = parser->token.start;
    uint32_t end = pattern_end(parser);

    if (end == start)
        parser_fail_expecting(
            parser, "a probe",
            "a script looks like: tracepoint:sched:sched_switch { @ = count(); }");
    pattern.span = parser_take_until(parser, end, ROLE_PROBE);
    replace_parameters(pattern.span, options, &text);
    split_pattern(parser->arena, buffer_string(&text), &pattern);
    return pattern;
}

/* predicate = "/" expression "/" */
static struct node *rule_predicate(struct parser *parser)
{
    parser->is_in_predicate = true;

    struct node *predicate = rule_expression(parser);

    parser->is_in_predicate = false;
    parser_expect(parser, "/", ROLE_SUFFIX);
    return predicate;
}

/* clause = pattern { "," pattern } [ "," ] [ predicate ] block */
struct clause rule_clause(struct parser *parser, const struct parse_options *options)
{
    SCOPED_VECTOR(struct probe_pattern) patterns = {0};
    struct clause clause = {.span = parser_next_span(parser)};

    do {
        VECTOR_PUSH(&patterns, rule_pattern(parser, options));
        clause.span.end = VECTOR_LAST(&patterns).span.end;
    } while (parser_accept(parser, ",", ROLE_SUFFIX) && !parser_at(parser, "/") &&
             !parser_at(parser, "{"));
    clause.patterns = ARENA_ITEMS(parser->arena, &patterns);
    clause.pattern_count = patterns.count;
    if (parser_accept(parser, "/", ROLE_PREDICATE_OPEN))
        clause.predicate = rule_predicate(parser);
    if (!parser_at(parser, "{"))
        parser_fail_expecting(parser, "'{'",
                              "a probe's name has no spaces, and its actions go in braces");
    clause.body = without_value(rule_body(parser));
    return clause;
}
