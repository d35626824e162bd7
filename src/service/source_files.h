/* The source that a profile's lines refer to: its text on this machine, and links to it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/file_view.h"
#include "debuginfod/client.h"
#include "profile/profile.h"

/* All may be NULL. */
struct repository {
    const char *name;     /* "org/repo" on GitHub, or a URL */
    const char *revision; /* "main" by default */
    const char *strip;    /* where the repository was when the program was built */
};

struct error *repository_check(const struct repository *repository) MUST_CHECK;

/* The URL of a location's line, for the caller to free. NULL if there is no repository or line, or
 * if the path cannot be placed in the repository: no link is better than a wrong one. */
char *repository_link(const struct repository *repository, const struct profile *profile,
                      uint32_t location);

/* All zeros is empty. */
struct source_text {
    struct buffer content;
    VECTOR(const char *) lines; /* without their endings */
};

/* Looks through `view`, if there is one, and then here: at the path, and below the current folder
 * at what `strip` leaves of it. */
struct error *source_text_load(struct source_text *text, const char *path,
                               const struct file_view *view, const char *strip) MUST_CHECK;
/* Into an empty text. Sets errno on failure. */
bool source_text_read(struct source_text *text, int fd);

enum source_download {
    SOURCE_IS_ABSENT,
    SOURCE_IS_COMING,
    SOURCE_IS_HERE,
};

/* A file as it was compiled into an object. */
struct source_origin {
    const struct profile *profile;
    uint32_t object;
    const char *path;
};

struct artifact source_artifact(struct source_origin origin);
/* Replaces the text only if the file is here. */
enum source_download source_text_download(struct source_text *text, struct debuginfod *client,
                                          struct source_origin origin, enum patience patience);
void source_text_deinit(struct source_text *text);

/* What follows the first `length` bytes of `folder` in `path`, or NULL. */
const char *path_below(const char *path, const char *folder, size_t length);

/* Where source may have gone since the build. */
struct source_places {
    const char *const *folders;
    size_t folder_count;
    const char *const *path_maps; /* "FROM=TO" */
    size_t path_map_count;
};

struct error *source_places_check(const struct source_places *places) MUST_CHECK;
/* Tries each map, each folder with ever shorter ends of `path`, and then `path` itself. The caller
 * frees `*found_at`. */
struct error *source_text_find(struct source_text *text, const char *path,
                               const struct source_places *places, char **found_at) MUST_CHECK;
