/* The source files that a server may show. A profile can name any path, so only files below the
 * roots are ever opened: the source folder, the sysroot, and where the path maps lead. Hidden
 * files and folders in them are left alone too. Threads may share it. */
#pragma once

#include "service/source_files.h"

struct source_roots {
    const char *folder;
    const char *sysroot;          /* may be NULL */
    const char *const *path_maps; /* "FROM=TO" */
    size_t path_map_count;
    /* If set, folders up to a NULL. Outside them, only a file that every user may read is shown. */
    const char *const *entrusted;
};

struct source_tree;

/* Copies the roots, and lists the folder's files in the background. */
struct error *source_tree_new(const struct source_roots *roots,
                              struct source_tree **tree) MUST_CHECK;
struct source_tree *source_tree_retain(struct source_tree *tree);
/* Accepts NULL. */
void source_tree_release(struct source_tree *tree);

/* Of the source folder; 0 until it has been listed. */
size_t source_tree_file_count(struct source_tree *tree, bool *is_ready);

/* `path` is as the profile has it. */
bool source_tree_has(struct source_tree *tree, const char *path);
/* The caller frees `*found_at`. A file that is not below a root is an error with ENOENT. */
struct error *source_tree_load(struct source_tree *tree, const char *path, struct source_text *text,
                               char **found_at) MUST_CHECK;
