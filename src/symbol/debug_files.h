/* Finds the files that hold an object's debug information. One that belongs to another build is
 * never returned. Every result is the caller's to release, and NULL when there is none. */
#pragma once

#include "base/file_view.h"
#include "obj/elf_file.h"
#include "symbol/debug_source.h"

/* Where we look with our own rights. Each directory is a view, so that no path from a binary can
 * lead out of it. */
struct debug_dirs {
    VECTOR(struct file_view *) views;
    struct debug_source *source; /* the last resort, or NULL */
    enum patience patience;
};

/* The given directories, then /usr/lib/debug. */
void debug_dirs_init(struct debug_dirs *dirs, const char *const *paths, size_t count);
void debug_dirs_deinit(struct debug_dirs *dirs);

struct debug_search {
    const struct debug_dirs *dirs;
    struct file_view *view; /* the process's, or NULL */
    char *path;             /* the object's, within `view` */
    uint64_t ticket;        /* of the last file that was still on its way from the source, or 0 */
};

/* The separate debug file, by build id, by `.gnu_debuglink`, or else as NAME.debug. `*found_at` is
 * for the caller to free.
 */
struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *object,
                                 char **found_at);

/* The same from the source, for when that has found none. */
struct elf_file *debug_file_fetch(struct debug_search *search, const struct elf_file *object,
                                  char **found_at);

/* The file that `dwz` moved shared information to, for `file`, which was found at `found_at`. */
struct elf_file *debug_file_find_shared(struct debug_search *search, const struct elf_file *file,
                                        const char *found_at);

typedef bool debug_file_check(void *context, struct elf_file *candidate);

/* The first file that passes `check`: at `path`, beside the object, or in a debug directory. */
struct elf_file *debug_file_find_split(const struct debug_search *search, const char *path,
                                       debug_file_check *check, void *context);
