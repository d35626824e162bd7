/* The run's counter totals as a table, with the ratios that `perf stat` gives beside them. */
#pragma once

#include "format/page.h"

#include <jansson.h>

/* Prints nothing when there are none. */
void page_counters(const struct page *page, const struct profile *profile);

/* As PerfLens's `perf_stat`: {NAME: {"value", "comment"}}, with clocks in milliseconds. */
json_t *perf_stat_value(const struct profile *profile);
