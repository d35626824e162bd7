/* Finding and reading the files that a script imports. */
#pragma once

#include "lang/source_archive.h"

#include <sys/types.h>

struct file_identity {
    dev_t device;
    ino_t inode;
};

struct importer {
    struct arena *arena;
    const struct source *script;    /* the one that the user named */
    struct source_archive *archive; /* or NULL */
    VECTOR(struct file_identity) seen;
};

typedef VECTOR(const struct source *) source_list;

void importer_deinit(struct importer *importer);

/* Appends the script or header that `name` refers to, or those of a folder in order of name,
 * unless they were read before. It is looked for beside `from`, then beside the user's script. */
struct error *importer_read(struct importer *importer, const struct source *from, const char *name,
                            source_list *sources) MUST_CHECK;
