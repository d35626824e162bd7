#include "fleet/selector.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define EXAMPLE "{unit=\"api.service\",host=~\"web-.*\"}"

static const char *const test_spellings[] = {
    [LABEL_IS] = "=",
    [LABEL_IS_NOT] = "!=",
    [LABEL_MATCHES] = "=~",
    [LABEL_DOES_NOT_MATCH] = "!~",
};

struct parser {
    const char *start;
    const char *at;
    struct selector *selector;
};

void selector_deinit(struct selector *selector)
{
    VECTOR_FREE(&selector->matchers);
    arena_deinit(&selector->texts);
}

static struct error *refuse(const struct parser *parser, const char *problem)
{
    size_t position = 1;

    for (const char *at = parser->start; at < parser->at; at++)
        position += ((unsigned char)*at & 0xc0) != 0x80;
    return error_usage("%s at character %zu", problem, position);
}

static void skip_space(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(struct parser *parser, const char *word)
{
    skip_space(parser);
    if (!text_starts_with(parser->at, word))
        return false;
    parser->at += strlen(word);
    return true;
}

static size_t name_length(const char *text)
{
    return strspn(text, DIGITS) ? 0 : strspn(text, NAME_CHARACTERS);
}

bool is_label_name(const char *text)
{
    return *text && name_length(text) == strlen(text);
}

static struct error *read_name(struct parser *parser, const char **name)
{
    skip_space(parser);

    size_t length = name_length(parser->at);

    if (length == 0)
        return error_hint(refuse(parser, "expected a label's name"),
                          "a name is a letter or _, then those and digits, as in " EXAMPLE);
    *name = arena_strndup(&parser->selector->texts, parser->at, length);
    parser->at += length;
    return NULL;
}

static struct error *read_test(struct parser *parser, enum label_test *test)
{
    /* Backwards, since "=" is the start of "=~". */
    for (size_t i = COUNT_OF(test_spellings); i-- > 0;) {
        *test = (enum label_test)i;
        if (take(parser, test_spellings[i]))
            return NULL;
    }
    return error_hint(refuse(parser, "expected =, !=, =~ or !~"), "write it as in " EXAMPLE);
}

/* 0 unless `text` starts with that many digits. */
static uint32_t number_in(const char *text, size_t digits, int base)
{
    char copy[sizeof("0010ffff")] = {0};

    if (strspn(text, base == 8 ? "01234567" : DIGITS "abcdefABCDEF") < digits)
        return 0;
    return (uint32_t)strtoul(memcpy(copy, text, digits), NULL, base);
}

static bool append_code_point(struct buffer *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return false;
    buffer_append_byte(out, (uint8_t)(leads[tail] | code >> 6 * tail));
    while (tail-- > 0)
        buffer_append_byte(out, (uint8_t)(0x80 | (code >> 6 * tail & 0x3f)));
    return true;
}

/* Go's escapes, as in Prometheus. `text` follows the backslash. Returns how much of it was used,
 * which is 0 for no escape, and for one of a zero byte. */
static size_t append_escaped(struct buffer *out, const char *text)
{
    static const char letters[] = "abfnrtv\\\"'", meanings[] = "\a\b\f\n\r\t\v\\\"'";
    const char *letter = *text ? strchr(letters, *text) : NULL;

    if (letter) {
        buffer_append_byte(out, (uint8_t)meanings[letter - letters]);
        return 1;
    }
    if (*text == 'u' || *text == 'U') {
        size_t digits = *text == 'u' ? 4 : 8;

        return append_code_point(out, number_in(text + 1, digits, 16)) ? digits + 1 : 0;
    }

    uint32_t byte = *text == 'x' ? number_in(text + 1, 2, 16) : number_in(text, 3, 8);

    if (byte == 0 || byte > UINT8_MAX)
        return 0;
    buffer_append_byte(out, (uint8_t)byte);
    return strlen("x41");
}

static struct error *read_value(struct parser *parser, const char **value)
{
    SCOPED_BUFFER(text);

    skip_space(parser);

    const struct parser opening = *parser;
    char quote = *parser->at;

    if (quote != '"' && quote != '\'' && quote != '`')
        return error_hint(refuse(parser, "expected a value in quotes"), "write it as in " EXAMPLE);
    for (parser->at++; *parser->at != quote; parser->at++) {
        if (!*parser->at)
            return error_hint(refuse(&opening, "nothing closes the quote"), "end the value with %c",
                              quote);
        if (*parser->at != '\\' || quote == '`') {
            buffer_append_byte(&text, (uint8_t)*parser->at);
            continue;
        }

        size_t length = append_escaped(&text, parser->at + 1);

        if (length == 0)
            return error_hint(refuse(parser, "unknown escape"),
                              "write a backslash twice, or put the value in `backquotes`");
        parser->at += length;
    }
    parser->at++;
    *value = arena_strdup(&parser->selector->texts, buffer_string(&text));
    return NULL;
}

static struct error *read_matcher(struct parser *parser)
{
    struct label_matcher matcher = {0};

    if (parser->selector->matchers.count == SELECTOR_MATCHER_LIMIT)
        return error_hint(refuse(parser, "there is one matcher too many"),
                          "at most %d; join values as in host=~\"a|b\"", SELECTOR_MATCHER_LIMIT);
    TRY(read_name(parser, &matcher.label.name));
    TRY(read_test(parser, &matcher.test));
    TRY(read_value(parser, &matcher.label.value));
    VECTOR_PUSH(&parser->selector->matchers, matcher);
    return NULL;
}

static bool is_after_matchers(struct parser *parser)
{
    skip_space(parser);
    return !*parser->at || *parser->at == '}';
}

struct error *selector_parse(struct selector *selector, const char *text)
{
    struct parser parser = {text, text, selector};
    bool has_braces = take(&parser, "{");

    if (strlen(text) > SELECTOR_SIZE_LIMIT)
        return error_hint(error_usage("it is longer than %d bytes", SELECTOR_SIZE_LIMIT),
                          "cover many values with one expression, as in host=~\"web-.*\"");
    while (!is_after_matchers(&parser)) {
        TRY(read_matcher(&parser));
        if (!take(&parser, ",") && !is_after_matchers(&parser))
            return error_hint(refuse(&parser, "expected a comma"), "write it as in " EXAMPLE);
    }
    if (has_braces && !take(&parser, "}"))
        return error_hint(refuse(&parser, "expected }"), "close the brace");
    skip_space(&parser);
    if (*parser.at)
        return error_hint(refuse(&parser, "expected the end"),
                          "put all matchers in one pair of braces, as in " EXAMPLE);
    return NULL;
}

void selector_append_matcher(struct buffer *out, const struct label_matcher *matcher)
{
    SCOPED_BUFFER(value);

    for (const char *at = matcher->label.value; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_append_byte(&value, '\\');
        buffer_append_byte(&value, (uint8_t)*at);
    }
    buffer_printf(out, "%s%s\"", matcher->label.name, test_spellings[matcher->test]);
    text_append_printable(out, buffer_string(&value));
    buffer_append_byte(out, '"');
}

void selector_append(struct buffer *out, const struct selector *selector)
{
    buffer_append_byte(out, '{');
    VECTOR_EACH (matcher, &selector->matchers) {
        if (matcher != selector->matchers.items)
            buffer_append_byte(out, ',');
        selector_append_matcher(out, matcher);
    }
    buffer_append_byte(out, '}');
}
