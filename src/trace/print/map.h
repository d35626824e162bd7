/* Whole maps, in each output format. */
#pragma once

#include "trace/print/table.h"
#include "trace/print/value.h"

void append_map(struct speller *speller, struct buffer *out, const struct table *table,
                struct style style);

/* Whether its keys hold stacks, and its values are weights that can be added up. */
bool can_fold(const struct table *table);
void append_folded(struct speller *speller, struct buffer *out, const struct table *table,
                   uint64_t divisor);
