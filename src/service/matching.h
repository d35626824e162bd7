/* Restates two profiles in the terms of one, so that the same code has the same id in both.
 *
 * A function is its plain name and whether it is the kernel's. Its object does not count, since
 * builds are often named apart, and neither does inlining, which compilers decide anew. Code with
 * no symbol keeps its offset only where both ran the same build; elsewhere it is "[OBJECT]". */
#pragma once

#include "service/analysis.h"

/* It may not move. What was taken to have been renamed is in the profile's notices. */
struct matching {
    struct profile profile;
    struct tally before;
    struct tally after;
};

void matching_init(struct matching *matching, struct analysis *before, struct analysis *after);
/* For two views of one capture, whose ids agree already. `before` was opened last, so it has every
 * row, and it must outlive the matching. */
void matching_init_alike(struct matching *matching, struct analysis *before,
                         struct analysis *after);
void matching_deinit(struct matching *matching);
