#include "probe/pattern.h"

#include <ctype.h>
#include <string.h>

bool pattern_has_wildcard(const char *pattern)
{
    return strchr(pattern, '*') != NULL;
}

bool pattern_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *retry = NULL;

    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static unsigned digit_value(char digit)
{
    if (isdigit((unsigned char)digit))
        return (unsigned)(digit - '0');
    return isxdigit((unsigned char)digit) ? (unsigned)(tolower(digit) - 'a' + 10) : UINT8_MAX;
}

static bool read_digits(const char **text, unsigned base, uint64_t *number)
{
    if (digit_value(**text) >= base)
        return false;
    for (*number = 0; **text == '_' || digit_value(**text) < base; ++*text) {
        if (**text != '_' && (__builtin_mul_overflow(*number, base, number) ||
                              __builtin_add_overflow(*number, digit_value(**text), number)))
            return false;
    }
    return true;
}

static bool apply_exponent(const char *text, uint64_t *number)
{
    uint64_t exponent;

    if (!read_digits(&text, 10, &exponent) || *text || exponent >= 20)
        return false;
    while (exponent--) {
        if (__builtin_mul_overflow(*number, 10, number))
            return false;
    }
    return true;
}

static bool apply_unit(const char *text, uint64_t *number)
{
    static const struct {
        const char *name;
        uint64_t factor;
    } UNITS[] = {
        {"", 1},           {"ns", 1},          {"us", 1000},         {"ms", 1000000},
        {"s", 1000000000}, {"m", 60000000000}, {"h", 3600000000000}, {"d", 86400000000000},
    };

    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcmp(text, UNITS[i].name) == 0)
            return !__builtin_mul_overflow(*number, UNITS[i].factor, number);
    }
    return false;
}

bool pattern_parse_number(const char *text, uint64_t *number)
{
    if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x') {
        text += 2;
        return read_digits(&text, 16, number) && !*text;
    }
    if (!read_digits(&text, text[0] == '0' ? 8 : 10, number))
        return false;
    return *text == 'e' ? apply_exponent(text + 1, number) : apply_unit(text, number);
}

struct function_place pattern_parse_place(struct arena *arena, const char *text)
{
    const char *plus = strrchr(text, '+');
    uint64_t number;

    if (pattern_parse_number(text, &number))
        return (struct function_place){.offset = number};
    if (plus && plus != text && pattern_parse_number(plus + 1, &number))
        return (struct function_place){arena_strndup(arena, text, (size_t)(plus - text)), number,
                                       true};
    return (struct function_place){.function = text};
}
