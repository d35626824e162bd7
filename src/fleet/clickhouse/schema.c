#include "fleet/clickhouse/schema.h"

#include "base/random.h"
#include "fleet/clickhouse/shards.h"

#include <stdio.h>

/* A view that is made last. Its text is read from system.tables, which needs no right to SELECT. */
#define MARK_VIEW "schema_version"
#define MARK_START "hotline schema "

#define SERIES_COLUMNS                                                       \
    {"time", "DateTime"}, {"cohort", "UInt64"}, {"series", "UInt64"},        \
        {"label_names", "Array(String)"}, {"label_values", "Array(String)"}, \
        {"period_ns", "UInt64"},                                             \
    {                                                                        \
        "total", "UInt64"                                                    \
    }

const struct table TABLE_SAMPLES = {
    .name = "samples",
    .columns = (const struct column_spec[]){SERIES_COLUMNS,
                                            {"stacks", "Array(UInt64)"},
                                            {"counts", "Array(UInt64)"},
                                            {"batch", "UInt64"},
                                            {"source", "UInt64"},
                                            {0}},
    .partition = SQL_HOUR,
    .order = "cohort, series, time, batch",
    .series_key = "cohort, series",
    .version = "",
    .sharding_key = "source",
    .granularity = 128,
    .block_rows = 2048,
};

const struct table TABLE_HOURLY_STACKS = {
    .name = "hourly_stacks",
    .columns = (const struct column_spec[]){{"time", "DateTime"},
                                            {"cohort", "UInt64"},
                                            {"label_names", "Array(String)"},
                                            {"label_values", "Array(String)"},
                                            {"period_ns", "UInt64"},
                                            {"total", "UInt64"},
                                            {"stacks", "Array(UInt64)"},
                                            {"counts", "Array(UInt64)"},
                                            {"covered", "UInt64"},
                                            {0}},
    .partition = SQL_HOUR,
    .order = "cohort, time",
    .series_key = "cohort",
    .version = "covered",
    .sharding_key = "cohort",
    .granularity = 4,
    .block_rows = 32,
};

const struct table TABLE_HOURLY_TOTALS = {
    .name = "hourly_totals",
    .columns = (const struct column_spec[]){SERIES_COLUMNS, {"covered", "UInt64"}, {0}},
    .partition = SQL_HOUR,
    .order = "cohort, series, time",
    .series_key = "cohort, series",
    .version = "covered",
    .sharding_key = "series",
    .granularity = 1024,
    .block_rows = 8192,
};

const struct table TABLE_STACKS = {
    .name = "stacks",
    .columns = (const struct column_spec[]){{"id", "UInt64"},
                                            {"thread", "String"},
                                            {"frames", "Array(UInt64)"},
                                            {"day", "UInt32"},
                                            {0}},
    .partition = "day",
    .order = "frames, id",
    .version = "",
    .sharding_key = "id",
    .granularity = 256,
};

const struct table TABLE_FRAMES = {
    .name = "frames",
    .columns = (const struct column_spec[]){{"id", "UInt64"},
                                            {"kind", "UInt8"},
                                            {"address", "UInt64"},
                                            {"object", "String"},
                                            {"build_id", "String"},
                                            {"problem", "UInt8"},
                                            {"functions", "Array(String)"},
                                            {"unnamed", "Array(UInt8)"},
                                            {"files", "Array(String)"},
                                            {"lines", "Array(UInt32)"},
                                            {"day", "UInt32"},
                                            {0}},
    .partition = "day",
    .order = "build_id, id",
    .version = "",
    .sharding_key = "id",
    .granularity = 256,
};

static const struct table *const TABLES[] = {
    &TABLE_SAMPLES, &TABLE_HOURLY_STACKS, &TABLE_HOURLY_TOTALS, &TABLE_STACKS, &TABLE_FRAMES,
};

static const struct column_spec LISTING_COLUMNS[] = {{"name", "String"}, {"mark", "String"}, {0}};

/* NULL if there is no such table. */
static const char *find_mark(const struct native_rows *listing, const char *name,
                             const char *suffix)
{
    SCOPED_FREE char *whole = xasprintf("%s%s", name, suffix);

    for (size_t row = 0; row < listing->count; row++)
        if (strcmp(native_text(listing, row, 0), whole) == 0)
            return native_text(listing, row, 1);
    return NULL;
}

static struct error *read_mark(const struct clickhouse *server, const char *mark,
                               struct schema *schema)
{
    const char *start = strstr(mark, MARK_START);
    char *rest = "";
    unsigned long version = start ? strtoul(start + strlen(MARK_START), &rest, 10) : 0;

    if (version > SCHEMA_VERSION)
        return error_hint(error_new("the database %s has version %lu of the schema, and this "
                                    "hotline knows only version %d",
                                    server->database, version, SCHEMA_VERSION),
                          "upgrade hotline, or name another database in the URL");
    if (sscanf(rest, " generation %255[0-9a-f] cluster %255[A-Za-z0-9_-]", schema->generation,
               schema->cluster) < 1)
        return error_hint(error_new("%s." MARK_VIEW " is not hotline's", server->database),
                          "name another database in the URL");
    return NULL;
}

static struct error *check_cluster(const struct clickhouse *server, const char *found)
{
    if (!server->cluster || strcmp(server->cluster, found) == 0)
        return NULL;
    return error_hint(error_new("the tables in %s were made for %s%s, not for the cluster %s",
                                server->database, *found ? "the cluster " : "a single server",
                                found, server->cluster),
                      "leave out cluster=, or name another database in the URL");
}

struct error *schema_read(const struct clickhouse *server, struct schema *schema)
{
    SCOPED_NATIVE_ROWS(listing);

    *schema = (struct schema){0};
    TRY(clickhouse_select(server, LISTING_COLUMNS, &listing,
                          "SELECT name, if(name = '" MARK_VIEW "', create_table_query, '') AS mark "
                          "FROM system.tables WHERE database = '%s'",
                          server->database));

    const char *mark = find_mark(&listing, MARK_VIEW, "");

    if (!mark) {
        /* Going on would put a single server's mark on a cluster's tables. */
        if (!server->cluster && find_mark(&listing, TABLE_SAMPLES.name, "_local"))
            return error_hint(
                error_new("the tables in %s are a cluster's, and are unfinished", server->database),
                "add ?cluster=NAME to the URL");
        snprintf(schema->cluster, sizeof(schema->cluster), "%s", server->cluster ?: "");
        return NULL;
    }
    TRY(read_mark(server, mark, schema));
    schema->is_complete = true;
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        if (!find_mark(&listing, TABLES[i]->name, "") ||
            !find_mark(&listing, TABLES[i]->name, schema_local_suffix(schema)))
            schema->is_complete = false;
    return check_cluster(server, schema->cluster);
}

static struct error *create_table(const struct clickhouse *shard, const struct schema *schema,
                                  const struct table *table)
{
    SCOPED_BUFFER(columns);

    for (const struct column_spec *column = table->columns; column->name; column++)
        buffer_printf(&columns, "%s%s %s", columns.size ? ", " : "", column->name, column->type);
    TRY(clickhouse_run(shard,
                       "CREATE TABLE IF NOT EXISTS `%s`.%s%s (%s) ENGINE = ReplacingMergeTree(%s) "
                       "PARTITION BY %s ORDER BY (%s) SETTINGS index_granularity = %u",
                       shard->database, table->name, schema_local_suffix(schema),
                       buffer_string(&columns), table->version, table->partition, table->order,
                       table->granularity));
    if (!schema->cluster[0])
        return NULL;
    return clickhouse_run(shard,
                          "CREATE TABLE IF NOT EXISTS `%s`.%s (%s) "
                          "ENGINE = Distributed('%s', '%s', '%s_local', %s)",
                          shard->database, table->name, buffer_string(&columns), schema->cluster,
                          shard->database, table->name, table->sharding_key);
}

static struct error *create_tables(const struct clickhouse *shard, const struct schema *schema)
{
    SCOPED_NATIVE_ROWS(found);

    /* Asking first spares the right to make databases. */
    TRY(clickhouse_select(shard, (const struct column_spec[]){{"name", "String"}, {0}}, &found,
                          "SELECT name FROM system.databases WHERE name = '%s'", shard->database));
    if (!found.count)
        TRY(clickhouse_run(shard, "CREATE DATABASE IF NOT EXISTS `%s`", shard->database));
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        TRY(create_table(shard, schema, TABLES[i]));
    return NULL;
}

static struct error *create_mark(const struct clickhouse *shard, const struct schema *schema,
                                 const char *generation)
{
    return clickhouse_run(shard,
                          "CREATE VIEW IF NOT EXISTS `%s`." MARK_VIEW " AS SELECT '" MARK_START
                          "%d generation %s%s%s' AS about",
                          shard->database, SCHEMA_VERSION, generation,
                          schema->cluster[0] ? " cluster " : "", schema->cluster);
}

/* Writers must learn that names may have gone, whichever server they speak to. So all marks go
 * before a table is made, and come back when all are there. */
static struct error *create_on_shards(const struct shards *shards, const struct schema *schema)
{
    SCOPED_VECTOR(const struct clickhouse *) marked = {0};
    SCOPED_FREE char *generation = NULL;
    bool is_complete = true;

    VECTOR_EACH (shard, &shards->servers) {
        struct schema own;

        TRY(shard_error(shard, schema_read(shard, &own)));
        is_complete = is_complete && own.is_complete;
        if (own.generation[0])
            VECTOR_PUSH(&marked, shard);
    }
    if (is_complete)
        return NULL;
    VECTOR_EACH (shard, &marked)
        TRY(shard_error(*shard, clickhouse_run(*shard, "DROP TABLE IF EXISTS `%s`." MARK_VIEW,
                                               (*shard)->database)));
    VECTOR_EACH (shard, &shards->servers)
        TRY(shard_error(shard, create_tables(shard, schema)));
    /* The same on all, as a balancer may give a host's requests to each in turn. */
    TRY(random_token(&generation));
    VECTOR_EACH (shard, &shards->servers)
        TRY(shard_error(shard, create_mark(shard, schema, generation)));
    return NULL;
}

static struct error *create_everywhere(const struct clickhouse *asked, const struct schema *schema)
{
    struct clickhouse server = *asked;
    SCOPED_SHARDS(shards);

    /* An empty reply passes for no tables, and then for each of them made and each batch taken. */
    TRY(clickhouse_select_number(asked, "1", &(uint64_t){0}));
    server.cluster = schema->cluster[0] ? schema->cluster : NULL;
    if (server.cluster)
        TRY(shards_check_unreplicated(&server, server.cluster));
    TRY(shards_find(&server, schema->cluster, &shards));
    /* It need not be a shard itself. */
    if (server.cluster)
        VECTOR_PUSH(&shards.servers, server);
    return create_on_shards(&shards, schema);
}

struct error *schema_create(const struct clickhouse *server, struct schema *schema)
{
    struct error *error = create_everywhere(server, schema);

    if (error && !error->hint && schema->cluster[0])
        error = shards_hint(error);
    if (error)
        return error_context(error, "cannot make the tables in %s", server->database);
    return schema_read(server, schema);
}

struct error *schema_ensure(const struct clickhouse *server, struct schema *schema)
{
    TRY(schema_read(server, schema));
    return schema->is_complete ? NULL : schema_create(server, schema);
}
