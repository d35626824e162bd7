/* The run's counter totals as a table, with the ratios that `perf stat` gives beside them. */
#pragma once

#include "format/page.h"

/* Prints nothing when there are none. */
void page_counters(const struct page *page, const struct profile *profile);
