/* The values that take several lines: histograms and time series. */
#pragma once

#include "trace/print/table.h"
#include "trace/print/value.h"

void append_histogram(struct buffer *out, const struct script_map *map, const struct row *row,
                      struct style style);

/* The newest interval of any row. Every row's chart ends there. */
uint64_t series_last_epoch(const struct table *table);
void append_series(struct speller *speller, struct buffer *out, const struct script_map *map,
                   const struct row *row, uint64_t last_epoch, struct style style);
