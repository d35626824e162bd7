/* An output file that is written under a temporary name and takes its place only when asked to, so
 * that a failure destroys nothing. A link in that place is replaced, never followed. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct staged_file {
    int fd;
    bool is_stream; /* `fd` is standard output, a pipe or a device, and nothing is staged */
    char *path;
    int folder_fd;
    char *temporary_name; /* NULL once published */
};

/* "-" is standard output. The file must be closed also after a failure. */
struct error *staged_file_open(struct staged_file *file, const char *path, mode_t mode) MUST_CHECK;
/* Moves the file into its place. It may still be written to. */
struct error *staged_file_publish(struct staged_file *file) MUST_CHECK;
/* Removes the file unless it was published. */
void staged_file_close(struct staged_file *file);

/* The error for a failed write to the file. */
struct error *staged_file_error(const struct staged_file *file, int number) RETURNS_ERROR;

/* A file with no name, for data on its way to or from a pipe. -1 sets errno. */
int open_scratch_file(void);
