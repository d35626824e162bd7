/* How the samples of a tally reach functions: the direct calls of one, and whole stacks. */
#pragma once

#include "service/outline.h"
#include "service/rankings.h"

/* The ranks are names of the outline, with the weight that passes through each direct call. A stack
 * counts once for each, however often it makes that call. */
void rank_calls(const struct outline *outline, const struct tally *tally, uint32_t function,
                struct ranking *callers, struct ranking *callees);

/* The ranks are rows of the outline. Stacks that read the same are one, whatever their thread.
 * `is_row_wanted` may be NULL. */
void rank_stacks(const struct outline *outline, const struct tally *tally,
                 const bool *is_row_wanted, struct ranking *stacks);
