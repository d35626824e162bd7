/* A request's body on its way to an operation, in a temporary file. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* All zeros is no upload. */
struct upload {
    char *path;
    int fd;
    uint64_t size;
};

struct error *upload_open(struct upload *upload, const char *folder) MUST_CHECK;
/* Removes the file. */
void upload_close(struct upload *upload);
struct error *upload_append(struct upload *upload, const void *data, size_t size) MUST_CHECK;

/* If `content_type` says that it is a form, leaves only the content of the form's first file.
 * `*file_name` is then that file's name, or NULL, for the caller to free. */
struct error *upload_unwrap(struct upload *upload, const char *content_type,
                            char **file_name) MUST_CHECK;

/* Removes what a server that was killed left behind. */
void upload_remove_stale(const char *folder);
