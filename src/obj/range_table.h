/* A sorted table from address ranges to small numbers. All zeros is an empty table. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct range_row {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

struct range_table {
    VECTOR(struct range_row) rows;
    bool needs_sorting;
};

void range_table_deinit(struct range_table *table);
size_t range_table_memory(const struct range_table *table);

/* Returns false when the table is full. Where ranges overlap, the one that starts first wins, and
 * then the lowest value. */
bool range_table_add(struct range_table *table, uint64_t start, uint64_t end, uint32_t value);
/* The same, but to save memory it joins the range to the last one added if they have the same value
 * and no more than alignment lies between them. */
bool range_table_add_padded(struct range_table *table, uint64_t start, uint64_t end,
                            uint32_t value);
bool range_table_find(struct range_table *table, uint64_t address, uint32_t *value);
