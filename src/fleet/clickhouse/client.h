/* Statements over ClickHouse's HTTP interface. Errors are numbered ENOENT for a missing table or
 * database, EPERM for a lack of rights, and EFBIG for a request that is too large. */
#pragma once

#include "fleet/clickhouse/native.h"
#include "fleet/endpoint.h"

enum {
    CLICKHOUSE_PORT = 8123,
    CLICKHOUSE_TLS_PORT = 8443,
};

/* Threads may share one. Its names need no escaping between backquotes or quotes. */
struct clickhouse {
    const struct endpoint *endpoint;
    const char *database;
    const char *cluster; /* or NULL */
    const char *shard;   /* from `endpoint_sibling`, or NULL for the URL's own server */
    int silence_seconds;
};

/* Checks the URL, and reaches nothing. It borrows `endpoint`. */
struct error *clickhouse_init(struct clickhouse *server, const struct endpoint *endpoint,
                              int silence_seconds) MUST_CHECK;

/* A statement with no result. */
struct error *clickhouse_run(const struct clickhouse *server, const char *format, ...)
    PRINTF_LIKE(2, 3) MUST_CHECK;
/* Fills empty `rows` with the whole result, which must have these columns, or fails. */
struct error *clickhouse_select(const struct clickhouse *server, const struct column_spec *columns,
                                struct native_rows *rows, const char *format, ...)
    PRINTF_LIKE(4, 5) MUST_CHECK;
/* The same, where `sql` can say "IN wanted" for the ids of `wanted`, a block of ID_COLUMNS. */
struct error *clickhouse_select_among(const struct clickhouse *server,
                                      const struct column_spec *columns, struct native_rows *rows,
                                      const char *sql,
                                      const struct native_block *wanted) MUST_CHECK;
extern const struct column_spec ID_COLUMNS[];
/* The value of an expression that needs no table. */
struct error *clickhouse_select_number(const struct clickhouse *server, const char *expression,
                                       uint64_t *number) MUST_CHECK;

/* Succeeds once every shard has its rows. */
struct error *clickhouse_insert(const struct clickhouse *server, const char *table,
                                const struct native_block *block) MUST_CHECK;

/* A string literal of any text: all but letters and digits are spelt in hexadecimal. */
void sql_append_literal(struct buffer *sql, const char *text);
/* Whether a database or a cluster may be called so. */
bool sql_is_plain_name(const char *name);
