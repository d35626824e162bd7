/* Batches to rows. Sending a batch again makes equal rows, which count once. */
#pragma once

#include "fleet/batch.h"
#include "fleet/endpoint.h"

struct clickhouse_writer;

/* Reaches nothing. It borrows `endpoint`. */
struct error *clickhouse_writer_open(const struct endpoint *endpoint,
                                     struct clickhouse_writer **writer) MUST_CHECK;
void clickhouse_writer_close(struct clickhouse_writer *writer);

/* Stores their samples as one block, after the names that these need. */
struct error *clickhouse_writer_send(struct clickhouse_writer *writer, const struct batch *batches,
                                     size_t count, uint64_t now_unix_s) MUST_CHECK;
