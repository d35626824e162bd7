/* A folder that lasts for one input. */
#pragma once

#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

static inline char *make_scratch(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = xasprintf("%s/hotline-fuzz-XXXXXX", parent ? parent : "/tmp");

    if (!mkdtemp(path))
        abort();
    return path;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static inline void remove_scratch(char **path)
{
    nftw(*path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(*path);
}

/* For the caller to close. */
static inline int create_in(const char *folder, const char *name)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        abort();
    return fd;
}
