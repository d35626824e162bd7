/* When much of a profile has no names: which objects lack them, why, and how to get them. */
#pragma once

#include "profile/tally.h"

enum {
    NAMING_GAP_LIMIT = 3
};

struct naming_gap {
    uint32_t object;
    uint64_t weight;
    const char *cause;   /* continues a sentence that starts with the object */
    char *fix;           /* NULL when there is none */
    const char *command; /* to run after the fix, or NULL */
};

struct naming_gaps {
    uint64_t weight; /* of all samples that ran in a function with no name */
    size_t count;    /* 0 when that is too little to mention */
    struct naming_gap gaps[NAMING_GAP_LIMIT];
};

struct naming_gaps naming_gaps_find(const struct tally *tally);
void naming_gaps_deinit(struct naming_gaps *gaps);
#define SCOPED_NAMING_GAPS(name, tally) \
    CLEANUP(naming_gaps_deinit) struct naming_gaps name = naming_gaps_find(tally)
