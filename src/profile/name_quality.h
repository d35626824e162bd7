/* How much a frame's location tells, for choosing between names from several sources. */
#pragma once

#include "profile/profile.h"

/* A greater sum of these is better. */
enum {
    HAS_LINE = 1,
    HAS_NAME = 2,
    HAS_NAME_AND_LINE = HAS_NAME | HAS_LINE,
};

/* The one that has a frame of its own. */
static inline uint32_t location_outermost_function(const struct profile *profile, uint32_t location)
{
    while (profile->locations.items[location].inlined_into)
        location = profile->locations.items[location].inlined_into;
    return profile->locations.items[location].function;
}

static inline unsigned location_quality(const struct profile *profile, uint32_t location)
{
    if (!location)
        return 0;

    uint32_t function = location_outermost_function(profile, location);

    return (profile->functions.items[function].is_unnamed ? 0 : HAS_NAME) |
           (profile->locations.items[location].line ? HAS_LINE : 0);
}
