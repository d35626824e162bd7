/* The folder of downloaded files, laid out as elfutils does, so that gdb and perf share it.
 *
 * When root uses a folder below one that a user owns, as under sudo, it acts as that user. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

enum artifact_kind {
    ARTIFACT_DEBUG_FILE,
    ARTIFACT_EXECUTABLE,
    ARTIFACT_SOURCE,
};

struct artifact {
    enum artifact_kind kind;
    const char *build_id; /* in hex */
    const char *name;     /* a source file's absolute path; otherwise only for messages */
};

/* As it is spelt in a URL and in the cache. */
const char *artifact_kind_name(enum artifact_kind kind);
/* Whether the file is whole and of the right build, as far as that can be told. */
bool artifact_is_in(const struct artifact *artifact, int fd);

struct debuginfod_cache {
    const char *path;
    uid_t owner; /* to act as, or 0 */
    gid_t group;
};

/* Borrows `path`, and makes nothing. */
struct debuginfod_cache cache_at(const char *path);

/* For the caller to free. */
char *cache_path_of(const struct debuginfod_cache *cache, const struct artifact *artifact);
/* A descriptor, or -1. `*is_missing` says that the servers lacked it a short while ago. */
int cache_open(const struct debuginfod_cache *cache, const struct artifact *artifact,
               bool *is_missing);

/* A file on its way into the cache. It has no name there, so an exit leaves nothing behind. */
struct cache_draft {
    const struct debuginfod_cache *cache;
    int fd;
    char *path; /* on a file system that cannot do without one */
};

/* The draft must be closed also after a failure. */
struct error *cache_draft_open(const struct debuginfod_cache *cache,
                               struct cache_draft *draft) MUST_CHECK;
/* An empty draft stands for a file that the servers lack. */
struct error *cache_draft_publish(struct cache_draft *draft,
                                  const struct artifact *artifact) MUST_CHECK;
void cache_draft_close(struct cache_draft *draft);

/* Removes what has not been used for long, if that is due. */
void cache_clean(const struct debuginfod_cache *cache);
