/* The servers of a cluster, each by its own HTTP port. Without ZooKeeper there is no ON CLUSTER, so
 * tables are made and partitions dropped on one after another. */
#pragma once

#include "fleet/clickhouse/client.h"

struct shards {
    VECTOR(struct clickhouse) servers;
    struct arena origins;
};

void shards_deinit(struct shards *shards);
#define SCOPED_SHARDS(name) CLEANUP(shards_deinit) struct shards name = {0}

/* Those of the URL's shards=, if any. It reaches nothing. */
struct error *shards_from_url(const struct clickhouse *server, struct shards *shards) MUST_CHECK;
/* Those, or else the hosts of `cluster` at the URL's port. For "", just `server`. */
struct error *shards_find(const struct clickhouse *server, const char *cluster,
                          struct shards *shards) MUST_CHECK;
/* Fails unless the server knows `cluster`, and it has one replica a shard. */
struct error *shards_check_unreplicated(const struct clickhouse *server,
                                        const char *cluster) MUST_CHECK;

/* Says on which shard `error` arose. Passes NULL through. */
struct error *shard_error(const struct clickhouse *shard, struct error *error) MUST_CHECK;
/* Gives `error` the hint to list the shards. */
struct error *shards_hint(struct error *error) RETURNS_ERROR;
