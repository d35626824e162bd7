/* A profile over time: for each window, the commonest stack of its busiest thread name. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "profile/sample_log.h"
#include "service/live_tree.h"

#define WINDOW_NS (400 * NS_PER_MS)

struct window {
    uint32_t node; /* 0 for a window with no samples */
    uint32_t samples;
};

/* All zeros is empty. It remembers the windows that can no longer change. */
struct timeline {
    struct map known; /* by the thread that is shown, and the window's number */
};

/* Also for when the tree's names change. */
void timeline_clear(struct timeline *timeline);

/* The window numbered `index` from the start, counting only samples from before `until_ns`. */
struct window timeline_window(struct timeline *timeline, struct live_tree *tree,
                              struct sample_log *log, uint64_t index, uint64_t until_ns);
