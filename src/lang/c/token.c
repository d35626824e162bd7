#include "lang/c/token.h"

#include "base/hash.h"

#include <ctype.h>

static uint64_t key_of(const char *text, size_t length)
{
    return hash_bytes(text, length, 0) >> 1;
}

static struct c_name *find_in_chain(struct c_name *name, const char *text, size_t length)
{
    while (name && (strncmp(name->text, text, length) != 0 || name->text[length]))
        name = name->same_hash;
    return name;
}

struct c_name *c_find_name(const struct c_unit *unit, const char *text, size_t length)
{
    return find_in_chain(map_get_pointer(&unit->names, key_of(text, length)), text, length);
}

struct c_name *c_intern(struct c_unit *unit, const char *text, size_t length)
{
    struct map_entry *entry = map_insert(&unit->names, key_of(text, length));
    struct c_name *name = find_in_chain(entry->pointer, text, length);

    if (!name)
        entry->pointer = name =
            ARENA_NEW(unit->arena, struct c_name, .text = arena_strndup(unit->arena, text, length),
                      .same_hash = entry->pointer);
    return name;
}

struct span c_span(struct c_place place)
{
    return (struct span){place.source, place.start, place.start + place.length, NULL};
}

void c_fail(struct c_unit *unit, struct c_place place, const char *format, ...)
{
    SCOPED_BUFFER(message);
    va_list arguments;

    if (unit->error)
        return;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    unit->error = error_at(c_span(place), "%s", buffer_string(&message));
}

bool c_charge(struct c_unit *unit, struct c_place place, size_t work)
{
    unit->work += work;
    if (unit->work > C_WORK_LIMIT)
        c_fail(unit, place, "the C definitions expand to more than %d tokens", C_WORK_LIMIT);
    return !unit->error;
}

void c_append_tokens(struct buffer *out, const struct c_token *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i && tokens[i].has_space)
            buffer_append_byte(out, ' ');
        buffer_append(out, tokens[i].text, tokens[i].length);
    }
}

static char peek(const struct c_lexer *lexer, uint32_t ahead)
{
    return lexer->at + ahead < lexer->end ? lexer->source->text[lexer->at + ahead] : '\n';
}

static struct c_place place_of(const struct c_lexer *lexer, uint32_t start)
{
    uint32_t length = lexer->at - start;

    return (struct c_place){lexer->source, start, length > UINT16_MAX ? UINT16_MAX : length,
                            lexer->origin};
}

static bool skip_splice(struct c_lexer *lexer)
{
    bool is_splice = peek(lexer, 0) == '\\' && lexer->at + 1 < lexer->end && peek(lexer, 1) == '\n';

    lexer->at += is_splice ? 2 : 0;
    return is_splice;
}

static void skip_block_comment(struct c_unit *unit, struct c_lexer *lexer)
{
    const char *text = lexer->source->text;

    lexer->at += 2;

    const char *end = memmem(text + lexer->at, lexer->end - lexer->at, "*/", 2);

    if (!end)
        c_fail(unit, place_of(lexer, lexer->at - 2), "this comment does not end");
    lexer->at = end ? (uint32_t)(end - text) + 2 : lexer->end;
}

static void skip_space(struct c_unit *unit, struct c_lexer *lexer)
{
    for (char c; (c = peek(lexer, 0)) != '\n';) {
        if (isspace((unsigned char)c)) {
            lexer->at++;
        } else if (c == '/' && peek(lexer, 1) == '*') {
            skip_block_comment(unit, lexer);
        } else if (c == '/' && peek(lexer, 1) == '/') {
            while (peek(lexer, 0) != '\n')
                if (!skip_splice(lexer))
                    lexer->at++;
        } else if (!skip_splice(lexer)) {
            return;
        }
    }
}

/* With $ and @, so that a macro may stand for a script's variable or map. */
static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '@' || (c & 0x80);
}

static void skip_number(struct c_lexer *lexer)
{
    for (char c; is_name_character(c = peek(lexer, 0)) || c == '.'; lexer->at++)
        if (strchr("eEpP", c) && (peek(lexer, 1) == '+' || peek(lexer, 1) == '-'))
            lexer->at++;
}

/* An unpaired quote is a token by itself, as prose in a skipped section has many. */
static enum c_token_kind skip_quoted(struct c_lexer *lexer)
{
    char quote = peek(lexer, 0);
    uint32_t length = 1;

    for (char c; (c = peek(lexer, length)) != quote; length += c == '\\' ? 2 : 1)
        if (c == '\n') {
            lexer->at++;
            return C_PUNCTUATOR;
        }
    lexer->at += length + 1;
    return quote == '"' ? C_STRING : C_CHARACTER;
}

static uint32_t punctuator_length(const struct c_lexer *lexer)
{
    char first = peek(lexer, 0), second = peek(lexer, 1);

    if (first == '.')
        return second == '.' && peek(lexer, 2) == '.' ? 3 : 1;
    if (first == second && (first == '<' || first == '>'))
        return peek(lexer, 2) == '=' ? 3 : 2;
    if (first == second && strchr("#&|+-", first))
        return 2;
    return (second == '=' && strchr("<>=!+-*/%&|^", first)) || (first == '-' && second == '>') ? 2
                                                                                               : 1;
}

static enum c_token_kind skip_token(struct c_lexer *lexer)
{
    char c = peek(lexer, 0);

    if (c == '\n')
        return C_END;
    if (isdigit((unsigned char)c) || (c == '.' && isdigit((unsigned char)peek(lexer, 1)))) {
        skip_number(lexer);
        return C_NUMBER;
    }
    if ((c == 'L' || c == 'u' || c == 'U') && (peek(lexer, 1) == '\'' || peek(lexer, 1) == '"')) {
        lexer->at++;
        return skip_quoted(lexer);
    }
    if (c == '"' || c == '\'')
        return skip_quoted(lexer);
    if (!is_name_character(c)) {
        lexer->at += punctuator_length(lexer);
        return C_PUNCTUATOR;
    }
    while (is_name_character(peek(lexer, 0)))
        lexer->at++;
    return C_NAME;
}

static void remove_splices(struct c_unit *unit, struct c_token *token)
{
    char *joined = arena_alloc(unit->arena, token->length);
    uint32_t length = 0;

    for (uint32_t i = 0; i < token->length; i++)
        if (token->text[i] == '\n')
            length--;
        else
            joined[length++] = token->text[i];
    token->text = joined;
    token->length = length;
}

struct c_token c_lex(struct c_unit *unit, struct c_lexer *lexer)
{
    uint32_t before = lexer->at;

    skip_space(unit, lexer);

    uint32_t start = lexer->at;
    struct c_token token = {.text = lexer->source->text + start,
                            .kind = unit->error ? C_END : skip_token(lexer),
                            .has_space = start != before};

    token.length = lexer->at - start;
    token.place = place_of(lexer, start);
    if (token.kind == C_NAME)
        token.name = c_intern(unit, token.text, token.length);
    if (token.kind == C_STRING && memchr(token.text, '\n', token.length))
        remove_splices(unit, &token);
    c_charge(unit, token.place, 1);
    return token;
}

bool c_lex_next_line(struct c_unit *unit, struct c_lexer *lexer)
{
    uint32_t start = lexer->at;

    do
        skip_space(unit, lexer);
    while (skip_token(lexer) != C_END);
    if (lexer->at == lexer->end ||
        !c_charge(unit, place_of(lexer, start), (lexer->at - start) / 16))
        return false;
    lexer->at++;
    return true;
}

void c_lex_text(struct c_unit *unit, const char *text, struct c_place place, c_tokens *out)
{
    size_t size = strlen(text);
    struct c_lexer lexer = {source_new(unit->arena, "<macro>", text, size), 0, 0, place.origin};

    lexer.end = (uint32_t)lexer.source->size;
    c_charge(unit, place, size / 4);
    for (struct c_token token; (token = c_lex(unit, &lexer)).kind != C_END;) {
        token.place = place;
        VECTOR_PUSH(out, token);
    }
}
