/* Where threads wait. A list of functions cannot show that, as every wait's own time is in the
 * frame that says what kind it is. */
#pragma once

#include "format/page.h"
#include "profile/call_tree.h"
#include "profile/tally.h"

struct wait_place {
    uint32_t state; /* a function */
    uint32_t path;  /* of `paths`: "read < receive < main" */
    uint64_t weight;
    enum label_style style;
};

struct wait_places {
    VECTOR(struct wait_place) rows; /* heaviest first */
    struct row_index index;
    struct string_table paths;
};

/* `profile` is the tally's: it gains rows for frames with no name. */
void wait_places_init(struct wait_places *places, struct profile *profile,
                      const struct tally *tally);
void wait_places_deinit(struct wait_places *places);

/* The text report's table of them. Prints nothing without waits. */
void page_wait_places(const struct page *page, struct profile *profile, const struct tally *tally);
