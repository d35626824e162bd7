/* Which hours a roll-up can answer for.
 *
 * Each row of a roll-up says how many distinct rows of `samples` it covers, and those are never
 * removed one by one. So if an hour's roll-up covers as many rows as `samples` holds, copies
 * included, it covers them all. A late batch or an interrupted roll-up breaks that equality. */
#pragma once

#include "fleet/clickhouse/schema.h"

/* From `from_s`, up to but not including `to_s`. */
struct span {
    uint64_t from_s;
    uint64_t to_s;
};

/* DateTime goes no further. */
#define LAST_SECOND ((uint64_t)UINT32_MAX)

struct hours {
    VECTOR(struct hour {
        uint64_t number; /* since 1970 */
        uint64_t stored;
        uint64_t covered;
    }) list;
};

void hours_deinit(struct hours *hours);
#define SCOPED_HOURS(name) CLEANUP(hours_deinit) struct hours name = {0}

/* The hours in `span`, which must be whole, that have any rows. They come in order. */
struct error *hours_read(const struct clickhouse *server, const struct schema *schema,
                         const struct table *rollup, struct span span,
                         struct hours *hours) MUST_CHECK;

/* A condition on `time`, for the caller to free. */
char *span_condition(struct span span);
