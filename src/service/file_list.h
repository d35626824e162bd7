/* The files below a folder, by name. Hidden ones are left out, and no link to a folder is followed.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <stdatomic.h>

/* All zeros is empty. */
struct file_list {
    VECTOR(const char *) paths; /* from the folder, and sorted by their last part */
    struct arena texts;
};

/* Stops early once `*is_cancelled`, and at 250,000 files. */
void file_list_read(struct file_list *list, const char *folder, const atomic_bool *is_cancelled);
void file_list_deinit(struct file_list *list);

/* Returns how many paths have the last part `name`. They start at `*first`. */
size_t file_list_find(const struct file_list *list, const char *name, size_t *first);
