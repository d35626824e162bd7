#include "fleet/clickhouse/shards.h"

#include "base/text.h"

enum {
    MEMBER_HOST,
    MEMBER_REPLICA,
    MEMBER_IS_LOCAL,
};

static const struct column_spec MEMBER_COLUMNS[] = {
    {"host", "String"}, {"replica", "UInt32"}, {"here", "UInt8"}, {0}};

void shards_deinit(struct shards *shards)
{
    VECTOR_FREE(&shards->servers);
    arena_deinit(&shards->origins);
}

struct error *shards_hint(struct error *error)
{
    return error_hint(error, "give every shard's HTTP address in the URL: "
                             "?cluster=NAME&shards=HOST:PORT,HOST:PORT");
}

struct error *shard_error(const struct clickhouse *shard, struct error *error)
{
    return error && shard->shard ? error_context(error, "on the shard %s", shard->shard) : error;
}

static struct error *add_shard(struct shards *shards, const struct clickhouse *server,
                               const char *address)
{
    SCOPED_FREE char *origin = NULL;
    struct error *error = endpoint_sibling(server->endpoint, address, &origin);
    struct clickhouse shard = *server;

    if (error)
        return shards_hint(error_context(error, "cannot use a shard's address"));
    VECTOR_EACH (other, &shards->servers)
        if (other->shard && strcmp(other->shard, origin) == 0)
            return shards_hint(error_new("two shards would both be at %s", origin));
    shard.shard = arena_strdup(&shards->origins, origin);
    VECTOR_PUSH(&shards->servers, shard);
    return NULL;
}

struct error *shards_from_url(const struct clickhouse *server, struct shards *shards)
{
    const char *listed = endpoint_parameter(server->endpoint, "shards");
    SCOPED_FREE char *addresses = listed ? xstrdup(listed) : NULL;

    for (char *rest = addresses; rest;)
        TRY(add_shard(shards, server, strsep(&rest, ",")));
    return NULL;
}

static struct error *read_members(const struct clickhouse *server, const char *cluster,
                                  struct native_rows *members)
{
    TRY(clickhouse_select(server, MEMBER_COLUMNS, members,
                          "SELECT toString(host_name) AS host, toUInt32(replica_num) AS replica, "
                          "toUInt8(is_local) AS here FROM system.clusters WHERE cluster = '%s'",
                          cluster));
    if (!members->count)
        return error_hint(error_new("ClickHouse knows no cluster '%s'", cluster),
                          "SELECT DISTINCT cluster FROM system.clusters lists those that it does");
    return NULL;
}

static struct error *add_member(struct shards *shards, const struct clickhouse *server,
                                const struct native_rows *members, size_t row)
{
    const char *host = native_text(members, row, MEMBER_HOST);
    SCOPED_FREE char *address = xasprintf(strchr(host, ':') ? "[%s]" : "%s", host);

    for (size_t other = 0; other < row; other++)
        if (strcmp(native_text(members, other, MEMBER_HOST), host) == 0)
            return shards_hint(error_new("shards share a host, so their HTTP ports are unknown"));
    if (!native_number(members, row, MEMBER_IS_LOCAL))
        return add_shard(shards, server, address);
    VECTOR_PUSH(&shards->servers, *server);
    return NULL;
}

struct error *shards_find(const struct clickhouse *server, const char *cluster,
                          struct shards *shards)
{
    SCOPED_NATIVE_ROWS(members);

    if (!*cluster) {
        VECTOR_PUSH(&shards->servers, *server);
        return NULL;
    }
    TRY(read_members(server, cluster, &members));
    TRY(shards_from_url(server, shards));
    if (shards->servers.count >= members.count)
        return NULL;
    if (shards->servers.count)
        return shards_hint(error_new("the cluster '%s' has %zu servers, and the URL lists %zu",
                                     cluster, members.count, shards->servers.count));
    for (size_t row = 0; row < members.count; row++)
        TRY(add_member(shards, server, &members, row));
    return NULL;
}

struct error *shards_check_unreplicated(const struct clickhouse *server, const char *cluster)
{
    SCOPED_NATIVE_ROWS(members);

    TRY(read_members(server, cluster, &members));
    for (size_t row = 0; row < members.count; row++)
        if (native_number(&members, row, MEMBER_REPLICA) > 1)
            return error_hint(
                error_new("the cluster '%s' has replicas, and hotline makes no replicated tables",
                          cluster),
                "name a cluster with one replica a shard, or make the tables yourself, as "
                "docs/clickhouse.md says");
    return NULL;
}
