/* A map as its script sees it: one row for each key, in the order in which they are printed. */
#pragma once

#include "base/vector.h"
#include "trace/printer.h"

/* An entry of the kernel's, with the values of all CPUs merged. It points into the snapshot. */
struct cell {
    const uint8_t *key;
    uint8_t *value;
    uint64_t bucket;
};

struct row {
    const struct cell *cells; /* by bucket; just one if the map has no buckets */
    size_t cell_count;
    uint64_t rank;     /* rows are in its order, and then in their keys' */
    uint64_t key_rank; /* settles most ties without a visit to the keys */
};

struct table {
    const struct script_map *map;
    VECTOR(struct cell) cells;
    VECTOR(struct row) rows;
};

/* Keeps the last `top` rows, or all for 0. */
void table_init(struct table *table, const struct script_map *map, struct map_snapshot *snapshot,
                struct stacks *stacks, uint64_t top);
void table_deinit(struct table *table);

static inline uint64_t cell_count_value(const struct cell *cell)
{
    uint64_t count;

    memcpy(&count, cell->value, sizeof(count));
    return count;
}

static inline struct tseries_value cell_series_value(const struct cell *cell)
{
    struct tseries_value value;

    memcpy(&value, cell->value, sizeof(value));
    return value;
}

/* A number whose unsigned order is the value's own. */
static inline uint64_t rank_of(uint64_t number, bool is_signed)
{
    return number ^ (uint64_t)is_signed << 63;
}
