#include "lang/token.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool starts_word(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static uint32_t word_end(const char *text, uint32_t offset)
{
    while (starts_word(text[offset]) || is_digit(text[offset]))
        offset++;
    return offset;
}

uint32_t token_skip_comment(const struct source *source, uint32_t offset)
{
    const char *text = source->text + offset;

    if (text[0] != '/')
        return offset;
    if (text[1] == '/')
        return offset + (uint32_t)strcspn(text, "\n");
    if (text[1] != '*')
        return offset;
    for (const char *at = text + 2; *at; at++) {
        if (at[0] == '*' && at[1] == '/')
            return (uint32_t)(at + 2 - source->text);
    }
    return offset;
}

uint32_t token_space_size(const char *text)
{
    if (text[0] == '\xc2' && text[1] == '\xa0')
        return 2;
    return text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r');
}

static uint32_t skip_layout(const struct source *source, uint32_t offset)
{
    for (;;) {
        uint32_t space = token_space_size(source->text + offset);
        uint32_t next = space ? offset + space : token_skip_comment(source, offset);

        if (next == offset)
            return offset;
        offset = next;
    }
}

static struct token scan_string(const char *text, uint32_t start)
{
    uint32_t end = start + 1;

    while (text[end] && text[end] != '"' && text[end] != '\n')
        end += text[end] == '\\' && text[end + 1] ? 2 : 1;
    if (text[end] != '"')
        return (struct token){TOKEN_UNCLOSED, start, end};
    return (struct token){TOKEN_STRING, start, end + 1};
}

static uint32_t symbol_size(const char *text)
{
    uint32_t code_point;

    if ((text[0] == '<' || text[0] == '>') && text[1] == text[0])
        return text[2] == '=' ? 3 : 2;
    if (!text[0])
        return 1;
    if ((text[1] == '=' && strchr("+-*/%&|^<>=!", text[0])) ||
        (text[1] == text[0] && strchr("+-&|.", text[0])) || (text[0] == '-' && text[1] == '>'))
        return 2;

    size_t size = utf8_decode(text, &code_point);

    return size ? (uint32_t)size : 1;
}

struct token token_scan(const struct source *source, uint32_t offset)
{
    const char *text = source->text;
    uint32_t start = skip_layout(source, offset);

    if (start >= source->size)
        return (struct token){TOKEN_END, start, start};

    char first = text[start];
    char second = text[start + 1];

    if (starts_word(first) || is_digit(first))
        return (struct token){is_digit(first) ? TOKEN_NUMBER : TOKEN_WORD, start,
                              word_end(text, start)};
    if (first == '"')
        return scan_string(text, start);
    if (first == '@')
        return (struct token){TOKEN_MAP, start,
                              starts_word(second) ? word_end(text, start + 1) : start + 1};
    if (first == '$' && second == '#')
        return (struct token){TOKEN_PARAMETER, start, start + 2};
    if (first == '$' && (starts_word(second) || is_digit(second)))
        return (struct token){is_digit(second) ? TOKEN_PARAMETER : TOKEN_VARIABLE, start,
                              word_end(text, start + 1)};
    if (first == '/' && second == '*')
        return (struct token){TOKEN_UNCLOSED, start, start + 2};
    return (struct token){TOKEN_SYMBOL, start, start + symbol_size(text + start)};
}

bool token_is(const struct source *source, struct token token, const char *text)
{
    size_t size = token.end - token.start;

    return source->text[token.start] == text[0] && strlen(text) == size &&
           !memcmp(source->text + token.start, text, size);
}

static unsigned digit_value(char c)
{
    if (is_digit(c))
        return (unsigned)(c - '0');
    return isxdigit((unsigned char)c) ? (unsigned)((c | 0x20) - 'a') + 10 : 16;
}

static const char too_large[] = "overflow error, maximum value is 18446744073709551615";

static const char *read_digits(const char **at, const char *end, unsigned base, uint64_t *number)
{
    if (*at == end || digit_value(**at) >= base)
        return "invalid integer";
    for (*number = 0; *at < end && (**at == '_' || digit_value(**at) < base); ++*at) {
        if (**at != '_' && (__builtin_mul_overflow(*number, base, number) ||
                            __builtin_add_overflow(*number, digit_value(**at), number)))
            return too_large;
    }
    return (*at)[-1] == '_' ? "trailing underscore in integer literal" : NULL;
}

static const char *read_exponent(const char **at, const char *end, uint64_t *number)
{
    uint64_t exponent;
    const char *problem = read_digits(at, end, 10, &exponent);

    for (; !problem && exponent && *number; exponent--) {
        if (__builtin_mul_overflow(*number, 10, number))
            return too_large;
    }
    return problem;
}

/* A duration becomes nanoseconds. C's suffixes change nothing. */
static const char *apply_suffix(const char *suffix, size_t size, uint64_t *number)
{
    static const struct {
        const char *suffix;
        uint64_t factor;
    } units[] = {
        {"ns", 1},          {"us", 1000},         {"ms", 1000000},       {"s", 1000000000},
        {"m", 60000000000}, {"h", 3600000000000}, {"d", 86400000000000},
    };
    static const char *const widths[] = {"", "u", "l", "ul", "lu", "ll", "ull", "llu"};

    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        if (strlen(widths[i]) == size && !strncasecmp(widths[i], suffix, size))
            return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].suffix) == size && !memcmp(units[i].suffix, suffix, size))
            return __builtin_mul_overflow(*number, units[i].factor, number) ? too_large : NULL;
    }
    return is_digit(*suffix) ? "invalid digit in integer" : "invalid integer suffix";
}

const char *literal_read_integer(const char *text, size_t size, uint64_t *number)
{
    const char *end = text + size;
    unsigned base = 10;

    if (size > 1 && text[0] == '0') {
        char mark = (char)(text[1] | 0x20);

        base = mark == 'x' ? 16 : mark == 'b' ? 2 : 8;
        text += base == 8 ? 0 : 2;
    }

    const char *problem = read_digits(&text, end, base, number);

    if (!problem && text < end && (*text == 'e' || *text == 'E')) {
        text++;
        problem = read_exponent(&text, end, number);
    }
    return problem ? problem : apply_suffix(text, (size_t)(end - text), number);
}

/* `escape` starts as the backslash and the character after it, and grows over any digits. */
static struct error *read_escape(struct span *escape, struct buffer *bytes)
{
    static const char letters[] = "ntr\"\\";
    static const char meanings[] = "\n\t\r\"\\";
    const char *text = escape->source->text;
    char letter = text[escape->start + 1];
    const char *known = strchr(letters, letter);
    unsigned base = letter == 'x' || letter == 'X' ? 16 : 8;
    unsigned value = base == 8 ? digit_value(letter) : 0;

    if (known) {
        buffer_append_byte(bytes, (uint8_t)meanings[known - letters]);
        return NULL;
    }
    if (value >= 8)
        return error_hint(error_at(*escape, "syntax: invalid escape character '\\%c'", letter),
                          "the escapes are \\n, \\t, \\r, \\\", \\\\, \\NNN and \\xNN");
    while (escape->end < escape->start + 4 && digit_value(text[escape->end]) < base)
        value = value * base + digit_value(text[escape->end++]);
    if (base == 16 && escape->end == escape->start + 2)
        return error_at(*escape, "syntax: invalid hex escape sequence");
    if (value > UINT8_MAX)
        return error_at(*escape, "syntax: octal escape sequence out of range");
    buffer_append_byte(bytes, (uint8_t)value);
    return NULL;
}

struct error *literal_read_string(struct span span, struct buffer *bytes)
{
    for (uint32_t at = span.start + 1; at + 1 < span.end;) {
        struct span escape = {.source = span.source, .start = at, .end = at + 2};

        if (span.source->text[at] != '\\') {
            buffer_append_byte(bytes, (uint8_t)span.source->text[at++]);
            continue;
        }
        TRY(read_escape(&escape, bytes));
        at = escape.end;
    }
    return NULL;
}
