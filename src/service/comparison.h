/* What changed between two profiles of one event. */
#pragma once

#include "format/diff.h"
#include "service/matching.h"

/* How much a function's cost is taken to vary from run to run, at the least. */
#define DEFAULT_LEAST_SPREAD 0.07

/* The first two are borrowed. */
struct compared_profile {
    const char *name; /* for messages and headings */
    struct analysis *analysis;
    bool has_same_ids; /* as the other; see `matching_init_alike` */
};

struct comparison {
    struct matching matching;
    struct diff_report report; /* for a format */
};

/* Fails when one has no samples, or the two measure different things. The comparison may not move,
 * and needs `comparison_deinit` also after a failure. */
struct error *comparison_init(struct comparison *comparison, struct compared_profile before,
                              struct compared_profile after, double least_spread) MUST_CHECK;
void comparison_deinit(struct comparison *comparison);
