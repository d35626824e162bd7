/* Times as people give them to a fleet's store, in whole seconds. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    SECONDS_PER_MINUTE = 60,
    SECONDS_PER_HOUR = 60 * SECONDS_PER_MINUTE,
    SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR,
};

/* The start of the year 2100. */
#define LAST_UNIX_S INT64_C(4102444800)

struct moment {
    int64_t seconds;
    bool is_from_now; /* or else from the start of 1970 */
};

/* Unix seconds, RFC 3339, a date alone in UTC, "now", or the like of "now-1h". */
struct error *moment_parse(const char *text, struct moment *moment) MUST_CHECK;
/* From 0 to LAST_UNIX_S. */
uint64_t moment_unix_s(struct moment moment, uint64_t now_unix_s);

/* Such as "30d" or "1h30m". The units are s, m, h, d, w and y, and cannot be left out. */
bool length_of_time_parse(const char *text, uint64_t *seconds);
