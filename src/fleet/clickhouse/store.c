#include "fleet/store.h"

#include "fleet/clickhouse/maintenance.h"
#include "fleet/clickhouse/profile_reader.h"
#include "fleet/clickhouse/selection.h"
#include "fleet/clickhouse/shards.h"

#include <inttypes.h>
#include <strings.h>

#define SUMS "sum(total) AS s, sum(toFloat64(total) * period_ns) AS c"

enum {
    SILENCE_SECONDS = 120,
    MAINTENANCE_SILENCE_SECONDS = 1800,
    STACK_LIMIT = 200000,
    NAME_LIMIT = 10000,
};

struct store {
    struct endpoint *endpoint;
    struct clickhouse server;
};

static struct error *set_up(struct store *store, const struct endpoint_options *options)
{
    static const char SCHEME[] = "clickhouse";
    SCOPED_SHARDS(shards);

    if (strcspn(options->url, "+:") != strlen(SCHEME) ||
        strncasecmp(options->url, SCHEME, strlen(SCHEME)) != 0)
        return error_hint(error_usage("only ClickHouse can be read as a store"),
                          "write clickhouse://HOST, or clickhouse+https://HOST");
    TRY(endpoint_open(options, CLICKHOUSE_PORT, CLICKHOUSE_TLS_PORT, &store->endpoint));
    TRY(clickhouse_init(&store->server, store->endpoint, SILENCE_SECONDS));
    return shards_from_url(&store->server, &shards);
}

struct error *store_open(const struct endpoint_options *options, struct store **opened)
{
    struct store *store = xcalloc(1, sizeof(*store));
    struct error *error = set_up(store, options);

    if (error)
        store_close(store);
    else
        *opened = store;
    return error;
}

void store_close(struct store *store)
{
    if (store)
        endpoint_close(store->endpoint);
    free(store);
}

const char *store_shown(const struct store *store)
{
    return endpoint_shown(store->endpoint);
}

struct error *store_maintain(struct store *store, uint64_t now_unix_s, uint64_t retention_s)
{
    struct clickhouse patient = store->server;

    patient.silence_seconds = MAINTENANCE_SILENCE_SECONDS;
    return clickhouse_maintain(&patient, now_unix_s, retention_s);
}

struct error *store_read_profile(struct store *store, const struct store_selection *selection,
                                 struct profile *profile)
{
    return clickhouse_read_profile(&store->server, selection, STACK_LIMIT, profile);
}

void store_tally_deinit(struct store_tally *tally)
{
    VECTOR_FREE(&tally->totals);
    string_table_deinit(&tally->strings);
}

/* `k` is text, unless the question has steps. */
static struct error *read_tally(struct store *store, struct question question, size_t limit,
                                struct store_tally *tally)
{
    const struct column_spec columns[] = {{"k", question.step_s ? "UInt64" : "String"},
                                          {"sample_count", "UInt64"},
                                          {"cpu_ns", "Float64"},
                                          {0}};
    SCOPED_BUFFER(source);
    SCOPED_NATIVE_ROWS(rows);

    limit = limit < UINT32_MAX ? limit : UINT32_MAX;
    question.rollup = &TABLE_HOURLY_TOTALS;
    TRY(selection_append_sql(&store->server, &question, &source));
    TRY(clickhouse_select(&store->server, columns, &rows,
                          "SELECT k, sum(s) AS sample_count, sum(c) AS cpu_ns FROM %s GROUP BY k "
                          "ORDER BY %sk LIMIT %zu",
                          buffer_string(&source), question.step_s ? "" : "sample_count DESC, ",
                          limit + 1));
    tally->has_more = rows.count > limit;
    for (size_t row = 0; row < rows.count && row < limit; row++) {
        const char *text = question.step_s ? "" : native_text(&rows, row, 0);
        uint32_t kept = string_table_intern(&tally->strings, text);

        VECTOR_PUSH(
            &tally->totals,
            (struct store_total){.text = string_table_text(&tally->strings, kept),
                                 .unix_s = question.step_s ? native_number(&rows, row, 0) : 0,
                                 .samples = native_number(&rows, row, 1),
                                 .cpu_ns = native_real(&rows, row, 2)});
    }
    return NULL;
}

struct error *store_label_names(struct store *store, const struct store_selection *selection,
                                struct store_tally *names)
{
    struct question question = {.selection = selection,
                                .columns = "label AS k, " SUMS,
                                .array_join = "label_names AS label"};

    return read_tally(store, question, NAME_LIMIT, names);
}

struct error *store_label_values(struct store *store, const struct store_selection *selection,
                                 const char *name, size_t limit, struct store_tally *values)
{
    SCOPED_BUFFER(columns);

    sql_append_label(&columns, name);
    buffer_append_string(&columns, " AS k, " SUMS);
    return read_tally(store,
                      (struct question){.selection = selection, .columns = buffer_string(&columns)},
                      limit, values);
}

struct error *store_timeline(struct store *store, const struct store_selection *selection,
                             uint64_t step_s, struct store_tally *steps)
{
    if (!step_s)
        return error_usage("a step must be at least a second long");

    SCOPED_FREE char *columns = xasprintf(
        "toUInt64(intDiv(toUInt32(time), %" PRIu64 ") * %" PRIu64 ") AS k, " SUMS, step_s, step_s);

    return read_tally(
        store, (struct question){.selection = selection, .columns = columns, .step_s = step_s},
        SIZE_MAX, steps);
}
