#include "fleet/clickhouse/client.h"

#include "base/random.h"
#include "base/text.h"
#include "format/gzip.h"

#include <ctype.h>
#include <errno.h>

/* The server holds its reply until the query has ended, so that the status tells of any failure. */
#define TARGET "/?wait_end_of_query=1&skip_unavailable_shards=0"
/* Otherwise a Distributed table answers before the shards have the rows. */
#define WRITING_TARGET TARGET "&insert_distributed_sync=1"

static const size_t REPLY_LIMIT = 1024 * MIB;

/* ClickHouse's own numbers. */
enum {
    CODE_UNKNOWN_TABLE = 60,
    CODE_UNKNOWN_DATABASE = 81,
    CODE_READ_ONLY = 164,
    CODE_UNKNOWN_USER = 192,
    CODE_WRONG_PASSWORD = 193,
    CODE_REQUIRED_PASSWORD = 194,
    CODE_NETWORK_ERROR = 210,
    CODE_TOO_MANY_PARTS = 252,
    CODE_NO_SHARD_ANSWERS = 279,
    CODE_DATABASE_DENIED = 291,
    CODE_DDL_PROHIBITED = 392,
    CODE_BAD_EXPRESSION = 427,
    CODE_ACCESS_DENIED = 497,
    CODE_AUTHENTICATION_FAILED = 516,
};

const struct column_spec ID_COLUMNS[] = {{"id", "UInt64"}, {0}};

bool sql_is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_' && *at != '-')
            return false;
    return *name;
}

void sql_append_literal(struct buffer *sql, const char *text)
{
    buffer_append_byte(sql, '\'');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(sql, *at < 0x80 && isalnum(*at) ? "%c" : "\\x%02x", *at);
    buffer_append_byte(sql, '\'');
}

struct error *clickhouse_init(struct clickhouse *server, const struct endpoint *endpoint,
                              int silence_seconds)
{
    const char *path = endpoint_path(endpoint);

    *server = (struct clickhouse){.endpoint = endpoint,
                                  .database = *path ? path + 1 : "hotline",
                                  .cluster = endpoint_parameter(endpoint, "cluster"),
                                  .silence_seconds = silence_seconds};
    TRY(endpoint_check_parameters(endpoint, (const char *const[]){"cluster", "shards", NULL}));
    if (!sql_is_plain_name(server->database))
        return error_usage("the database's name may have only letters, digits, _ and -");
    if (server->cluster && !sql_is_plain_name(server->cluster))
        return error_usage("the cluster's name may have only letters, digits, _ and -");
    if (!server->cluster && endpoint_parameter(endpoint, "shards"))
        return error_hint(error_usage("the URL has shards= but no cluster="),
                          "name their cluster, as in the servers' <remote_servers>");
    return NULL;
}

/* `said` starts with "Code: ". */
static struct error *exception_error(const struct clickhouse *server, const char *said)
{
    const char *message = strstr(said, "Exception: ");
    long code = strtol(said + strlen("Code: "), NULL, 10);

    message = message ? message + strlen("Exception: ") : said;

    const char *end = strstr(message, ", e.what()") ?: message + strlen(message);
    SCOPED_FREE char *quote = endpoint_quote(server->endpoint, message, (size_t)(end - message));
    struct error *error = error_new("ClickHouse says: %s (code %ld)", quote, code);

    if (code == CODE_NO_SHARD_ANSWERS && strstr(quote, "There is no table"))
        code = CODE_UNKNOWN_TABLE;
    switch (code) {
    case CODE_UNKNOWN_TABLE:
    case CODE_UNKNOWN_DATABASE:
        return error_numbered(ENOENT,
                              error_hint(error, "hotline push and serve make missing tables, "
                                                "given the right to and the shards' addresses"));
    case CODE_UNKNOWN_USER:
    case CODE_WRONG_PASSWORD:
    case CODE_REQUIRED_PASSWORD:
    case CODE_AUTHENTICATION_FAILED:
        error_free(error);
        return error_hint(error_new("ClickHouse refused the user or the password (code %ld)", code),
                          "check the credentials");
    case CODE_READ_ONLY:
    case CODE_DATABASE_DENIED:
    case CODE_DDL_PROHIBITED:
    case CODE_ACCESS_DENIED:
        return error_numbered(
            EPERM, error_hint(error, "give this user more rights: docs/clickhouse.md lists them"));
    case CODE_NETWORK_ERROR:
    case CODE_NO_SHARD_ANSWERS:
        return error_hint(error, "check that every shard runs");
    case CODE_TOO_MANY_PARTS:
        return error_hint(error, "push at longer intervals, or add shards");
    case CODE_BAD_EXPRESSION:
        error->is_usage = true;
        return error_hint(error, "write the regular expression in RE2's syntax");
    default:
        return error;
    }
}

static struct error *post(const struct clickhouse *server, struct endpoint_request request,
                          struct buffer *reply)
{
    int status;

    request.sibling = server->shard;
    request.reply_limit = REPLY_LIMIT;
    request.silence_seconds = server->silence_seconds;
    TRY(endpoint_post(server->endpoint, &request, &status, reply));
    if (status == 200)
        return NULL;
    if (text_starts_with(buffer_string(reply), "Code: "))
        return exception_error(server, buffer_string(reply));

    struct error *error = endpoint_failure(server->endpoint, status, reply);

    return status == 413 ? error_numbered(EFBIG, error) : error;
}

static struct error *foreign_reply(void)
{
    return error_hint(error_new("the reply is cut short, or is not ClickHouse's"),
                      "check that the port is that of ClickHouse's HTTP interface");
}

/* A failure after the status was sent is appended to the reply, as text. */
static struct error *bad_reply(const struct clickhouse *server, struct buffer *reply)
{
    size_t start = reply->size > 16 * KIB ? reply->size - 16 * KIB : 0;
    const char *text = buffer_string(reply);
    const char *said = memmem(text + start, reply->size - start, "Code: ", strlen("Code: "));

    return said ? exception_error(server, said) : foreign_reply();
}

static struct error *post_for_nothing(const struct clickhouse *server,
                                      struct endpoint_request request)
{
    SCOPED_BUFFER(reply);

    TRY(post(server, request, &reply));
    return reply.size ? bad_reply(server, &reply) : NULL;
}

static struct error *post_for_rows(const struct clickhouse *server, struct endpoint_request request,
                                   const struct column_spec *columns, struct native_rows *rows)
{
    SCOPED_BUFFER(reply);

    TRY(post(server, request, &reply));
    return native_decode(reply.data, reply.size, columns, rows) ? NULL : bad_reply(server, &reply);
}

struct error *clickhouse_run(const struct clickhouse *server, const char *format, ...)
{
    SCOPED_BUFFER(sql);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&sql, format, arguments);
    va_end(arguments);
    return post_for_nothing(
        server, (struct endpoint_request){WRITING_TARGET, .body = sql.data, .body_size = sql.size});
}

struct error *clickhouse_select(const struct clickhouse *server, const struct column_spec *columns,
                                struct native_rows *rows, const char *format, ...)
{
    SCOPED_BUFFER(sql);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&sql, format, arguments);
    va_end(arguments);
    buffer_append_string(&sql, " FORMAT Native");
    return post_for_rows(server,
                         (struct endpoint_request){TARGET, .body = sql.data, .body_size = sql.size},
                         columns, rows);
}

struct error *clickhouse_select_number(const struct clickhouse *server, const char *expression,
                                       uint64_t *number)
{
    SCOPED_NATIVE_ROWS(rows);

    TRY(clickhouse_select(server, ID_COLUMNS, &rows, "SELECT toUInt64(%s) AS id", expression));
    if (!rows.count)
        return foreign_reply();
    *number = native_number(&rows, 0, 0);
    return NULL;
}

struct error *clickhouse_select_among(const struct clickhouse *server,
                                      const struct column_spec *columns, struct native_rows *rows,
                                      const char *sql, const struct native_block *wanted)
{
    SCOPED_FREE char *boundary = NULL;
    SCOPED_BUFFER(target);
    SCOPED_BUFFER(body);

    TRY(random_token(&boundary));

    SCOPED_FREE char *header =
        xasprintf("Content-Type: multipart/form-data; boundary=%s\r\n", boundary);

    buffer_append_string(&target, TARGET "&wanted_structure=id+UInt64&wanted_format=Native&query=");
    buffer_append_url_text(&target, sql);
    buffer_append_url_text(&target, " FORMAT Native");
    buffer_printf(&body,
                  "--%s\r\nContent-Disposition: form-data; name=\"wanted\"; filename=\"wanted\"\r\n"
                  "Content-Type: application/octet-stream\r\n\r\n",
                  boundary);
    native_encode(wanted, &body);
    buffer_printf(&body, "\r\n--%s--\r\n", boundary);
    return post_for_rows(server,
                         (struct endpoint_request){buffer_string(&target), header, body.data,
                                                   .body_size = body.size},
                         columns, rows);
}

static struct error *pack(const struct native_block *block, struct buffer *packed)
{
    SCOPED_BUFFER(plain);

    native_encode(block, &plain);
    if (!gzip_pack(plain.data, plain.size, packed))
        return error_numbered(EFBIG, error_new("a block of %zu bytes is too large", plain.size));
    return NULL;
}

struct error *clickhouse_insert(const struct clickhouse *server, const char *table,
                                const struct native_block *block)
{
    SCOPED_BUFFER(sql);
    SCOPED_BUFFER(target);
    SCOPED_BUFFER(body);

    if (!block->row_count)
        return NULL;
    buffer_printf(&sql, "INSERT INTO `%s`.%s ", server->database, table);
    for (size_t i = 0; i < block->column_count; i++)
        buffer_printf(&sql, "%s%s", i ? ", " : "(", block->specs[i].name);
    buffer_append_string(&sql, ") FORMAT Native");
    buffer_append_string(&target, WRITING_TARGET "&query=");
    buffer_append_url_text(&target, buffer_string(&sql));
    TRY(pack(block, &body));
    return post_for_nothing(server, (struct endpoint_request){buffer_string(&target),
                                                              "Content-Encoding: gzip\r\n",
                                                              body.data, .body_size = body.size});
}
