/* Finds the files that a perf.data refers to: at their paths, below the sysroot, in the debug
 * folders and in perf's build-id cache. One of another build is reported and not used. */
#pragma once

#include "import/perf_data/run.h"
#include "process/object.h"

struct file_place {
    char *path;
    struct file_view *view;
};

/* It may not move. */
struct binaries {
    const struct perf_run *run;
    struct object_finder finder;
    struct file_place root;
    struct file_place cache; /* with no view if there is none */
    VECTOR(struct file_place) debug_dirs;
};

/* Needs `binaries_deinit` also after a failure. */
struct error *binaries_init(struct binaries *binaries, const struct perf_run *run) MUST_CHECK;
void binaries_deinit(struct binaries *binaries);

/* Opens one of the files that perf keeps for a build id, such as "kallsyms", or returns -1. */
int binaries_open_cached(const struct binaries *binaries, const char *build_id, const char *name);
/* Whether the run's kernel was of the release that is running, or does not say. */
bool binaries_share_release(const struct binaries *binaries);
