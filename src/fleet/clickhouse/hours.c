#include "fleet/clickhouse/hours.h"

#include <errno.h>
#include <inttypes.h>

static const struct column_spec HOUR_COLUMNS[] = {
    {"hour", "UInt64"}, {"stored_rows", "UInt64"}, {"covered_rows", "UInt64"}, {0}};

void hours_deinit(struct hours *hours)
{
    VECTOR_FREE(&hours->list);
}

char *span_condition(struct span span)
{
    return xasprintf("(time >= toDateTime(%" PRIu64 ") AND time < toDateTime(%" PRIu64 "))",
                     span.from_s, span.to_s);
}

/* Both select an hour `h` and its number of rows `s`. This one reads no row. */
static char *count_by_parts(const struct clickhouse *server, const struct schema *schema,
                            struct span span)
{
    SCOPED_FREE char *parts = schema->cluster[0]
                                  ? xasprintf("cluster('%s', 'system', 'parts')", schema->cluster)
                                  : xstrdup("system.parts");

    return xasprintf("toUInt32OrZero(partition) AS h, sum(rows) AS s FROM %s WHERE active AND "
                     "database = '%s' AND table = 'samples%s' AND h >= %" PRIu64
                     " AND h < %" PRIu64,
                     parts, server->database, schema_local_suffix(schema), span.from_s / HOUR_S,
                     span.to_s / HOUR_S);
}

static char *count_by_rows(const struct clickhouse *server, struct span span)
{
    SCOPED_FREE char *when = span_condition(span);

    return xasprintf(SQL_HOUR " AS h, count() AS s FROM `%s`.samples WHERE %s", server->database,
                     when);
}

static struct error *read_counts(const struct clickhouse *server, const struct table *rollup,
                                 struct span span, const char *stored, struct native_rows *rows)
{
    SCOPED_FREE char *when = span_condition(span);

    return clickhouse_select(
        server, HOUR_COLUMNS, rows,
        "SELECT toUInt64(h) AS hour, sum(s) AS stored_rows, sum(c) AS covered_rows FROM ("
        "SELECT toUInt64(0) AS c, %s GROUP BY h UNION ALL "
        "SELECT sum(covered) AS c, " SQL_HOUR " AS h, toUInt64(0) AS s FROM `%s`.%s FINAL "
        "WHERE %s GROUP BY h) GROUP BY hour ORDER BY hour",
        stored, server->database, rollup->name, when);
}

struct error *hours_read(const struct clickhouse *server, const struct schema *schema,
                         const struct table *rollup, struct span span, struct hours *hours)
{
    SCOPED_FREE char *by_parts = count_by_parts(server, schema, span);
    SCOPED_FREE char *by_rows = count_by_rows(server, span);
    SCOPED_NATIVE_ROWS(rows);
    struct error *error = read_counts(server, rollup, span, by_parts, &rows);

    if (error && error->number != EPERM)
        return error;
    if (failed(error))
        TRY(read_counts(server, rollup, span, by_rows, &rows));
    for (size_t row = 0; row < rows.count; row++)
        VECTOR_PUSH(&hours->list,
                    (struct hour){native_number(&rows, row, 0), native_number(&rows, row, 1),
                                  native_number(&rows, row, 2)});
    return NULL;
}
