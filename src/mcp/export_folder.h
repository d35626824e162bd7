/* New files below one folder, and nowhere else. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct export_place {
    int folder_fd; /* start it at -1 */
    char *path;    /* the file's real one */
};

void export_place_deinit(struct export_place *place);

/* `root` is a real path. `wanted` is absolute, or relative to it. Links may be followed as long as
 * they end below it. Hidden files and folders are refused, as programs take settings from those. */
struct error *export_place_find(struct export_place *place, const char *root,
                                const char *wanted) MUST_CHECK;
/* Never replaces a file, nor writes through a link. */
struct error *export_place_write(const struct export_place *place,
                                 const struct buffer *content) MUST_CHECK;
