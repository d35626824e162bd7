/* Restates two profiles in the terms of one, so that the same code has the same id in both.
 *
 * A function is its plain name and whether it is the kernel's. Its object does not count, since
 * builds are often named apart, and neither does inlining, which compilers decide anew. Code with
 * no symbol keeps its offset only where both ran the same build; elsewhere it is "[OBJECT]". */
#pragma once

#include "service/analysis.h"

/* It may not move. */
struct matching {
    struct profile profile;
    struct tally before;
    struct tally after;
    /* Ids of strings, when all that sets the threads apart is one name. Otherwise 0. */
    uint32_t old_thread_name;
    uint32_t new_thread_name;
};

void matching_init(struct matching *matching, struct analysis *before, struct analysis *after);
void matching_deinit(struct matching *matching);
