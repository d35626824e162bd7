/* The tables, which docs/clickhouse.md describes. On a cluster each is a Distributed table over one
 * whose name ends in "_local". */
#pragma once

#include "fleet/batch.h"
#include "fleet/clickhouse/client.h"

enum {
    SCHEMA_VERSION = 1,
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
    NAME_SIZE = 256,
};

/* A row's hour since 1970. Unlike toStartOfHour, it does not depend on the server's time zone. */
#define SQL_HOUR "intDiv(toUInt32(time), 3600)"

/* A cohort is the series that differ only in where they run. */
static inline bool is_cohort_label(const char *name)
{
    return strcmp(name, LABEL_HOST) != 0 && strcmp(name, LABEL_CONTAINER) != 0;
}
#define SQL_X_IS_COHORT_LABEL "x != '" LABEL_HOST "' AND x != '" LABEL_CONTAINER "'"

/* These two ids are no content's hash. */
enum {
    STACK_LOST,  /* counts the samples that were lost */
    STACK_OTHER, /* in a reply, those beyond the limit on stacks */
};

enum samples_column {
    SAMPLES_TIME,
    SAMPLES_COHORT,
    SAMPLES_SERIES,
    SAMPLES_LABEL_NAMES,
    SAMPLES_LABEL_VALUES,
    SAMPLES_PERIOD,
    SAMPLES_TOTAL,
    SAMPLES_STACKS,
    SAMPLES_COUNTS,
    SAMPLES_BATCH,
    SAMPLES_SOURCE,
};

enum stacks_column {
    STACKS_ID,
    STACKS_THREAD,
    STACKS_FRAMES,
    STACKS_DAY,
};

enum frames_column {
    FRAMES_ID,
    FRAMES_KIND,
    FRAMES_ADDRESS,
    FRAMES_OBJECT,
    FRAMES_BUILD_ID,
    FRAMES_PROBLEM,
    FRAMES_FUNCTIONS,
    FRAMES_UNNAMED,
    FRAMES_FILES,
    FRAMES_LINES,
    FRAMES_DAY,
};

struct table {
    const char *name;
    const struct column_spec *columns;
    const char *partition;
    const char *order;
    const char *series_key; /* the columns that determine a row's labels */
    const char *version;    /* of equal rows, the one with the most of this stays; may be empty */
    const char *sharding_key;
    unsigned granularity;
    unsigned block_rows; /* how many to read at a time, as rows with arrays can be large */
};

extern const struct table TABLE_SAMPLES;
extern const struct table TABLE_HOURLY_STACKS;
extern const struct table TABLE_HOURLY_TOTALS;
extern const struct table TABLE_STACKS;
extern const struct table TABLE_FRAMES;

/* What a server's tables say of themselves. */
struct schema {
    bool is_complete;
    char cluster[NAME_SIZE];    /* empty on a single server */
    char generation[NAME_SIZE]; /* differs once any table has been made anew; empty if unmarked */
};

/* What a table's name ends in on a shard. */
static inline const char *schema_local_suffix(const struct schema *schema)
{
    return schema->cluster[0] ? "_local" : "";
}

/* Fails on a newer version. Any right on the database is enough for this. */
struct error *schema_read(const struct clickhouse *server, struct schema *schema) MUST_CHECK;
/* The same, and makes the tables if this server lacks any. */
struct error *schema_ensure(const struct clickhouse *server, struct schema *schema) MUST_CHECK;
/* Makes whatever any shard lacks. `schema` comes from `schema_read`, and is brought up to date. */
struct error *schema_create(const struct clickhouse *server, struct schema *schema) MUST_CHECK;
