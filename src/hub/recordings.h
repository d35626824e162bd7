/* The recordings that are in memory: all that are live, and those that were looked at last. */
#pragma once

#include "hub/parts.h"

#include <sys/stat.h>

struct open_recording {
    char *id;

    /* Under the hub's lock. */
    unsigned references;
    uint64_t used;
    bool is_live;
    json_t *metadata;     /* replaced, never changed */
    uint64_t samples;     /* for the cache's limit */
    struct stat file;     /* as it was when memory and disk last agreed */
    size_t renamed_frame; /* the first that its agent has named anew, or SIZE_MAX */

    pthread_mutex_t work; /* held while it is loaded or named */
    struct dataset *dataset;
    uint64_t naming; /* which settings its frames before `next_frame` were named by */
    size_t next_frame;
};

struct error *recordings_open(struct hub *hub, const char *id,
                              struct open_recording **recording) MUST_CHECK;
/* A new one, which need not be on disk yet. Retains `dataset`. */
struct open_recording *recordings_add(struct hub *hub, json_t *metadata, struct dataset *dataset);
/* Accepts NULL. */
void recordings_release(struct hub *hub, struct open_recording *recording);
void recordings_free_all(struct hub *hub);

void recordings_set_live(struct hub *hub, struct open_recording *recording, bool is_live);
/* Improves the names of whatever frames the present settings have not been tried on. */
void recordings_name(struct hub *hub, struct open_recording *recording);
