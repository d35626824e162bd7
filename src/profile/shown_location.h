/* What views call a frame, whether or not it was ever named. */
#pragma once

#include "profile/profile.h"

/* The frame's innermost location. For a frame with none, adds a stand-in to the profile's tables
 * and leaves the frame as it is, so that it can still be named. */
static inline uint32_t shown_location(struct profile *profile, uint32_t frame_id)
{
    struct frame frame = profile->frames.items[frame_id];

    if (frame.location)
        return frame.location;

    uint32_t function = profile_unnamed_function(profile, frame.object, frame.address);

    return profile_location(profile, (struct location){.function = function});
}
