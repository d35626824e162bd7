/* Brings one file into the cache, from the first server that has it. It blocks. */
#pragma once

#include "debuginfod/cache.h"
#include "debuginfod/settings.h"

struct downloader {
    struct debuginfod_settings *settings; /* in whose servers it notes failures */
    const struct debuginfod_cache *cache;
    int cancel_fd;

    /* First with no bytes, when a server is asked. `total` is 0 while it is not known. */
    void (*progress)(void *context, const char *server, uint64_t bytes, uint64_t total);
    /* Takes the error. A file that no server has is no problem. */
    void (*problem)(void *context, struct error *error);
    void *context;
};

/* How long a server that failed, or a file that did, is left alone. */
enum {
    RETRY_MINUTES = 10
};

void download_artifact(const struct downloader *downloader, const struct artifact *artifact);
/* Such as "the debug file of libc.so.6", for the caller to free. */
char *artifact_describe(const struct artifact *artifact);
