/* Files from the servers in DEBUGINFOD_URLS. One thread downloads them, in order, and whoever asks
 * says how long to wait. Threads may share a client. Every function accepts NULL for it. */
#pragma once

#include "debuginfod/cache.h"
#include "symbol/debug_source.h"

/* Neither function may call the client, and either may be NULL. */
struct debuginfod_listener {
    /* On any thread, one at a time. */
    void (*notice)(void *context, const char *text, bool is_problem);
    /* Ten times a second on a thread that waits fully, and then with NULL. False cancels. */
    bool (*waiting)(void *context, const char *status);
    void *context;
};

struct debuginfod;

/* NULL when no server is set. Reaches nothing. */
struct debuginfod *debuginfod_open(struct debuginfod_listener listener);
/* Ends every download and every wait, for good. The cache can still be read. */
void debuginfod_cancel(struct debuginfod *client);
void debuginfod_close(struct debuginfod *client);

struct debug_source *debuginfod_source(struct debuginfod *client);

/* As `debug_source.open`. `ticket` may be NULL. */
int debuginfod_get(struct debuginfod *client, struct artifact artifact, enum patience patience,
                   uint64_t *ticket);
/* Where it is or would be, for the caller to free. */
char *debuginfod_path_of(const struct debuginfod *client, struct artifact artifact);
/* As `debug_source.last_ended`. */
uint64_t debuginfod_last_ended(struct debuginfod *client);
/* Waits fully for all that was asked for. */
void debuginfod_await(struct debuginfod *client);
/* A line on the download under way, for the caller to free. NULL when there is none. */
char *debuginfod_status(struct debuginfod *client);
