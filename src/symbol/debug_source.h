/* Somewhere slow that has debug files by build id. It is reached through pointers so that the agent
 * need not link debuginfod/client.h, which provides one. Threads may share it. */
#pragma once

#include <stdint.h>

/* How long to wait for a file that is not here yet. */
enum patience {
    ASK_NOBODY, /* only what is here already */
    WAIT_NEVER,
    WAIT_BRIEFLY, /* two seconds, for all of a run of files together */
    WAIT_FULLY,
};

struct debug_source {
    /* `build_id` is in hex, and `name` is for messages. Returns a descriptor, or -1. For a file
     * that is still on its way, it sets `*ticket`, to more than any before. */
    int (*open)(struct debug_source *source, const char *build_id, const char *name,
                enum patience patience, uint64_t *ticket);
    /* Every download up to this ticket is over, for better or worse. */
    uint64_t (*last_ended)(struct debug_source *source);
};
