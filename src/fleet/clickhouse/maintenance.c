#include "fleet/clickhouse/maintenance.h"

#include "fleet/clickhouse/hours.h"
#include "fleet/clickhouse/shards.h"

#include <errno.h>
#include <inttypes.h>

enum {
    /* For an hour's last batches. Later ones only make it be rolled up again. */
    CLOSING_DELAY_S = 5 * 60,
};

struct upkeep {
    const struct clickhouse *server;
    struct schema schema;
    struct error *first_error; /* one hour's failure must not hold up the others */
};

static void note(struct upkeep *upkeep, struct error *error)
{
    if (upkeep->first_error)
        error_free(error);
    else
        upkeep->first_error = error;
}

/* On each shard, drops it or merges its parts. */
static struct error *change_partition(const struct upkeep *upkeep, const struct table *table,
                                      uint64_t partition, bool is_drop)
{
    SCOPED_SHARDS(shards);

    TRY(shards_find(upkeep->server, upkeep->schema.cluster, &shards));
    VECTOR_EACH (shard, &shards.servers)
        TRY(shard_error(
            shard, clickhouse_run(shard,
                                  is_drop ? "ALTER TABLE `%s`.%s%s DROP PARTITION %" PRIu64
                                          : "OPTIMIZE TABLE `%s`.%s%s PARTITION %" PRIu64 " FINAL",
                                  shard->database, table->name,
                                  schema_local_suffix(&upkeep->schema), partition)));
    return NULL;
}

static struct error *drop_partition(const struct upkeep *upkeep, const struct table *table,
                                    uint64_t partition)
{
    return change_partition(upkeep, table, partition, true);
}

static struct error *merge_copies(const struct upkeep *upkeep, uint64_t hour)
{
    return change_partition(upkeep, &TABLE_SAMPLES, hour, false);
}

static struct error *drop_before(const struct upkeep *upkeep, const struct table *table,
                                 const char *condition)
{
    SCOPED_NATIVE_ROWS(partitions);

    TRY(clickhouse_select(upkeep->server, ID_COLUMNS, &partitions,
                          "SELECT toUInt64(p) AS id FROM (SELECT %s AS p FROM `%s`.%s WHERE %s "
                          "GROUP BY p) ORDER BY id",
                          table->partition, upkeep->server->database, table->name, condition));
    for (size_t row = 0; row < partitions.count; row++)
        TRY(drop_partition(upkeep, table, native_number(&partitions, row, 0)));
    return NULL;
}

/* Each table goes before those that it depends on. */
static struct error *drop_expired(const struct upkeep *upkeep, uint64_t first_kept_s)
{
    SCOPED_FREE char *old_hours = span_condition((struct span){0, first_kept_s});
    SCOPED_FREE char *old_days = xasprintf("day < %" PRIu64, first_kept_s / DAY_S);

    TRY(drop_before(upkeep, &TABLE_HOURLY_STACKS, old_hours));
    TRY(drop_before(upkeep, &TABLE_HOURLY_TOTALS, old_hours));
    TRY(drop_before(upkeep, &TABLE_SAMPLES, old_hours));
    TRY(drop_before(upkeep, &TABLE_STACKS, old_days));
    return drop_before(upkeep, &TABLE_FRAMES, old_days);
}

static struct error *roll_up_totals(const struct clickhouse *server, struct span hour)
{
    SCOPED_FREE char *when = span_condition(hour);

    return clickhouse_run(
        server,
        "INSERT INTO `%s`.hourly_totals SELECT toDateTime(%" PRIu64 ") AS start, cohort, series, "
        "any(label_names), any(label_values), any(period_ns), sum(total), count() "
        "FROM `%s`.samples FINAL WHERE %s GROUP BY cohort, series",
        server->database, hour.from_s, server->database, when);
}

/* A cohort's hour is one row, so it is replaced whole. Its sums and its count of rows come from one
 * reading of `samples`. Labels are joined afterwards, or they would be copied for each stack. */
static struct error *roll_up_stacks(const struct clickhouse *server, struct span hour)
{
    SCOPED_FREE char *when = span_condition(hour);

    return clickhouse_run(
        server,
        "INSERT INTO `%s`.hourly_stacks SELECT toDateTime(%" PRIu64 ") AS start, cohort, "
        "arrayFilter(x -> " SQL_X_IS_COHORT_LABEL ", names) AS kept_names, "
        "arrayFilter((v, x) -> " SQL_X_IS_COHORT_LABEL ", texts, names) AS kept_texts, "
        "period, all_samples, all_stacks, all_counts, all_rows FROM ("
        "SELECT cohort, sumIf(s, stack != %d) AS all_samples, groupArray(stack) AS all_stacks, "
        "groupArray(s) AS all_counts, sum(r) AS all_rows FROM ("
        "SELECT cohort, stack, sum(n) AS s, countIf(place = 1) AS r FROM `%s`.samples FINAL "
        "ARRAY JOIN stacks AS stack, counts AS n, arrayEnumerate(stacks) AS place WHERE %s "
        "GROUP BY cohort, stack SETTINGS max_block_size = %u) GROUP BY cohort"
        ") AS sums ALL INNER JOIN ("
        "SELECT cohort, argMin(label_names, series) AS names, "
        "argMin(label_values, series) AS texts, any(period_ns) AS period "
        "FROM `%s`.samples WHERE %s GROUP BY cohort"
        ") AS labels USING cohort",
        server->database, hour.from_s, STACK_LOST, server->database, when, TABLE_SAMPLES.block_rows,
        server->database, when);
}

static struct error *count_distinct_rows(const struct clickhouse *server, struct span hour,
                                         uint64_t *count)
{
    SCOPED_FREE char *when = span_condition(hour);
    SCOPED_NATIVE_ROWS(rows);

    TRY(clickhouse_select(server, ID_COLUMNS, &rows,
                          "SELECT count() AS id FROM `%s`.samples FINAL WHERE %s", server->database,
                          when));
    *count = rows.count ? native_number(&rows, 0, 0) : 0;
    return NULL;
}

static struct error *mend_hour(const struct upkeep *upkeep, const struct table *rollup,
                               const struct hour *hour)
{
    struct span span = {hour->number * HOUR_S, (hour->number + 1) * HOUR_S};
    uint64_t distinct;

    TRY(count_distinct_rows(upkeep->server, span, &distinct));
    /* Samples were removed by other means. No new roll-up would replace one that covers more. */
    if (hour->covered > distinct)
        TRY(drop_partition(upkeep, rollup, hour->number));
    if (distinct && hour->covered != distinct)
        TRY(rollup == &TABLE_HOURLY_STACKS ? roll_up_stacks(upkeep->server, span)
                                           : roll_up_totals(upkeep->server, span));
    return hour->stored > distinct ? merge_copies(upkeep, hour->number) : NULL;
}

/* The newest first, as those are asked for most. */
static struct error *roll_up(struct upkeep *upkeep, const struct table *rollup, struct span closed)
{
    SCOPED_HOURS(hours);

    TRY(hours_read(upkeep->server, &upkeep->schema, rollup, closed, &hours));
    for (size_t i = hours.list.count; i-- > 0;) {
        const struct hour *hour = &hours.list.items[i];
        struct error *error =
            hour->stored == hour->covered ? NULL : mend_hour(upkeep, rollup, hour);

        if (error && error->number == ECANCELED)
            return error;
        if (error)
            note(upkeep, error_context(error, "cannot roll up an hour"));
    }
    return NULL;
}

static uint64_t hour_before(uint64_t now_unix_s, uint64_t age_s)
{
    uint64_t then_s = now_unix_s > age_s ? now_unix_s - age_s : 0;

    return (then_s < LAST_SECOND ? then_s : LAST_SECOND) / HOUR_S * HOUR_S;
}

/* By the earlier of two clocks, so that one which is set far ahead does not empty the store. */
static struct error *find_first_kept(const struct clickhouse *server, uint64_t now_unix_s,
                                     uint64_t retention_s, uint64_t *first_kept_s)
{
    uint64_t its_now_s = 0;

    TRY(clickhouse_select_number(server, "toUInt32(now())", &its_now_s));
    *first_kept_s = hour_before(its_now_s < now_unix_s ? its_now_s : now_unix_s, retention_s);
    return NULL;
}

static struct error *keep_up(struct upkeep *upkeep, struct span closed)
{
    struct error *error = closed.from_s ? drop_expired(upkeep, closed.from_s) : NULL;

    if (error)
        note(upkeep, error_context(error, "cannot drop what is past retention"));
    if (closed.from_s < closed.to_s) {
        note(upkeep, roll_up(upkeep, &TABLE_HOURLY_STACKS, closed));
        note(upkeep, roll_up(upkeep, &TABLE_HOURLY_TOTALS, closed));
    }
    return TAKE(upkeep->first_error);
}

struct error *clickhouse_maintain(const struct clickhouse *server, uint64_t now_unix_s,
                                  uint64_t retention_s)
{
    struct upkeep upkeep = {.server = server};
    struct span closed = {0, hour_before(now_unix_s, CLOSING_DELAY_S)};

    TRY(schema_ensure(server, &upkeep.schema));
    if (retention_s)
        TRY(find_first_kept(server, now_unix_s, retention_s, &closed.from_s));

    struct error *error = keep_up(&upkeep, closed);

    if (!error || error->number != ENOENT)
        return error;
    /* Another shard lacks a table. */
    error_free(error);
    TRY(schema_create(server, &upkeep.schema));
    return keep_up(&upkeep, closed);
}
