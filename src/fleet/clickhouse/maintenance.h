/* Roll-ups and retention. Any step may be interrupted, repeated, or run by two servers at once. */
#pragma once

#include "fleet/clickhouse/client.h"

/* As `store_maintain`. */
struct error *clickhouse_maintain(const struct clickhouse *server, uint64_t now_unix_s,
                                  uint64_t retention_s) MUST_CHECK;
