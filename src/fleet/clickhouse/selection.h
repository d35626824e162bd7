/* A selection as SQL: roll-ups for the hours that they can answer for, and `samples` for the rest.
 */
#pragma once

#include "fleet/clickhouse/schema.h"
#include "fleet/store.h"

struct question {
    const struct store_selection *selection;
    const struct table *rollup; /* or NULL */
    uint64_t step_s;            /* if not 0, no hour that a step cuts comes from the roll-up */
    const char *columns;        /* what to select; one is called `k`, and the others are sums */
    const char *array_join;     /* or NULL */
    bool wants_losses;
};

/* Appends a subquery, in brackets, whose rows are still to be summed by `k`. Each table is asked
 * apart, so that the shards do the adding up. */
struct error *selection_append_sql(const struct clickhouse *server, const struct question *question,
                                   struct buffer *sql) MUST_CHECK;

/* Whether it is one that a host's losses lack. */
bool is_label_of_process(const char *name);

/* The expression for a label's value. */
void sql_append_label(struct buffer *sql, const char *name);
