/* A selection's stacks, added up by ClickHouse, as a profile. */
#pragma once

#include "fleet/clickhouse/client.h"
#include "fleet/store.h"

/* As `store_read_profile`. Beyond `stack_limit`, the rarest stacks are summed under a stand-in. */
struct error *clickhouse_read_profile(const struct clickhouse *server,
                                      const struct store_selection *selection, size_t stack_limit,
                                      struct profile *profile) MUST_CHECK;
