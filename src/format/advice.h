/* The end of the text report: what is missing from the profile, why, and how to get it. */
#pragma once

#include "format/page.h"
#include "profile/breakdown.h"

/* Each prints nothing when there is nothing to say. */
void advise_on_cuts(const struct page *page, const struct tally *tally,
                    const struct breakdown *breakdown);
void advise_on_names(const struct page *page, const struct tally *tally,
                     const struct breakdown *breakdown);
