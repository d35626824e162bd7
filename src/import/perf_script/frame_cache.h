/* What each frame's line stands for. Most lines are repeats, and are then neither parsed nor looked
 * up by name. */
#pragma once

#include "base/map.h"
#include "import/named_frames.h"

struct script_call {
    struct named_call call;
    uint64_t address;
    bool has_object; /* the line states one, or that it is unknown */
};

/* All zeros but for `profile` is ready. Its size is bounded. */
struct frame_cache {
    struct profile *profile;
    struct map by_hash;
    struct arena entries;
    struct buffer text;
};

void frame_cache_deinit(struct frame_cache *cache);
/* NULL if the line is no frame. Valid until the next call. */
const struct script_call *frame_cache_get(struct frame_cache *cache, struct slice line);
