#include "fleet/moment.h"

#include "base/text.h"

#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

static int64_t seconds_in(char unit)
{
    static const struct {
        char unit;
        int seconds;
    } units[] = {
        {'s', 1},
        {'m', SECONDS_PER_MINUTE},
        {'h', SECONDS_PER_HOUR},
        {'d', SECONDS_PER_DAY},
        {'w', 7 * SECONDS_PER_DAY},
        {'y', 365 * SECONDS_PER_DAY},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].unit == unit)
            return units[i].seconds;
    return 0;
}

bool length_of_time_parse(const char *text, uint64_t *seconds)
{
    int64_t sum = 0;

    do {
        size_t digits = strspn(text, DIGITS);
        int64_t unit = seconds_in(text[digits]);
        int64_t count = strtoll(text, NULL, 10);

        if (digits == 0 || unit == 0 || count > (LAST_UNIX_S - sum) / unit)
            return false;
        sum += count * unit;
        text += digits + 1;
    } while (*text);
    *seconds = (uint64_t)sum;
    return true;
}

static bool take_one_of(const char **text, const char *characters)
{
    bool is_there = **text && strchr(characters, **text);

    *text += is_there;
    return is_there;
}

/* A "+" that was not encoded for its URL arrives as a space. Gives 0 if there is no sign. */
static int take_sign(const char **text)
{
    return take_one_of(text, "+ ") ? 1 : take_one_of(text, "-") ? -1 : 0;
}

static bool take_number(const char **text, size_t digits, int highest, int *number)
{
    if (strspn(*text, DIGITS) < digits)
        return false;
    for (*number = 0; digits > 0; digits--)
        *number = *number * 10 + *(*text)++ - '0';
    return *number <= highest;
}

static void skip_fraction(const char **text)
{
    if (**text == '.' && strspn(*text + 1, DIGITS))
        *text += 1 + strspn(*text + 1, DIGITS);
}

static bool take_date(const char **text, int64_t *seconds)
{
    int year, month, day;

    if (!take_number(text, 4, 9999, &year) || !take_one_of(text, "-") ||
        !take_number(text, 2, 12, &month) || !take_one_of(text, "-") ||
        !take_number(text, 2, 31, &day))
        return false;

    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};

    *seconds = timegm(&date);
    /* A day that its month lacks has been moved to another. */
    return date.tm_mon == month - 1;
}

static bool take_hours_and_minutes(const char **text, int *seconds)
{
    int hours, minutes;

    if (!take_number(text, 2, 23, &hours) || !take_one_of(text, ":") ||
        !take_number(text, 2, 59, &minutes))
        return false;
    *seconds = hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE;
    return true;
}

static bool read_rfc_3339(const char *text, int64_t *seconds)
{
    int of_day, of_minute = 0, offset = 0, sign = 0;

    if (!take_date(&text, seconds))
        return false;
    if (!*text)
        return true;
    if (!take_one_of(&text, "Tt ") || !take_hours_and_minutes(&text, &of_day) ||
        (take_one_of(&text, ":") && !take_number(&text, 2, 60, &of_minute)))
        return false;
    skip_fraction(&text);
    if (!take_one_of(&text, "Zz")) {
        sign = take_sign(&text);
        if (!sign || !take_hours_and_minutes(&text, &offset))
            return false;
    }
    *seconds += of_day + of_minute - sign * offset;
    return !*text;
}

static bool read_unix_seconds(const char *text, int64_t *seconds)
{
    const char *end = text + strspn(text, DIGITS);

    if (end == text)
        return false;
    skip_fraction(&end);
    *seconds = strtoll(text, NULL, 10);
    return !*end;
}

static bool read_offset(const char *text, int64_t *seconds)
{
    uint64_t length = 0;
    int sign = take_sign(&text);

    if (sign ? !length_of_time_parse(text, &length) : *text != '\0')
        return false;
    *seconds = sign * (int64_t)length;
    return true;
}

struct error *moment_parse(const char *text, struct moment *moment)
{
    int64_t *seconds = &moment->seconds;

    *moment = (struct moment){.is_from_now = text_starts_with(text, "now")};
    if (moment->is_from_now ? !read_offset(text + strlen("now"), seconds)
                            : !read_unix_seconds(text, seconds) && !read_rfc_3339(text, seconds))
        return error_hint(error_usage("'%.80s' is not a time", text),
                          "now, now-1h (in s, m, h, d, w or y), Unix seconds, or "
                          "2026-01-31T12:00:00Z with its zone");
    if (*seconds > LAST_UNIX_S)
        return error_hint(error_usage("'%.80s' is after the year 2100", text),
                          "give Unix time in seconds, not in a smaller unit");
    return NULL;
}

uint64_t moment_unix_s(struct moment moment, uint64_t now_unix_s)
{
    int64_t seconds = moment.seconds + (moment.is_from_now ? (int64_t)now_unix_s : 0);

    return seconds < 0 ? 0 : (uint64_t)(seconds < LAST_UNIX_S ? seconds : LAST_UNIX_S);
}
