/* A batch in the making. It counts samples by the stacks of the capture's profile, and copies those
 * stacks once they have their names. */
#pragma once

#include "fleet/batch.h"
#include "fleet/push/origins.h"

struct draft;

/* Every series gets the labels of `host`, which are not borrowed. */
struct draft *draft_new(const struct series *host);
/* Accepts NULL. */
void draft_free(struct draft *draft);

/* The origin must have its program. */
void draft_count(struct draft *draft, struct origin origin, const char *thread_name,
                 uint32_t stack);
/* Copies the stacks that were counted so far, after which `source` may be replaced. */
void draft_take_stacks(struct draft *draft, const struct profile *source);
/* Does that, and gives up the batch, which lacks only its id, its times and its losses. Frees the
 * draft. */
struct batch *draft_finish(struct draft *draft, const struct profile *source);
