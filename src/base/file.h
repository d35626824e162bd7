/* Descriptors, and whole reads and writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <errno.h>
#include <sys/types.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY /* musl has none */
#define TEMP_FAILURE_RETRY(call)                               \
    ({                                                         \
        long call_result;                                      \
        while ((call_result = (call)) == -1 && errno == EINTR) \
            continue;                                          \
        call_result;                                           \
    })
#endif

/* Closes the descriptor, if it is open, and sets it to -1. Keeps errno. */
void fd_close(int *fd);
#define SCOPED_FD CLEANUP(fd_close) int

/* Moves a descriptor out of a scoped variable. */
static inline int fd_take(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Returns how many bytes were read: fewer than `size` at the end of the file or on an error. */
size_t fd_read_at(int fd, void *data, size_t size, uint64_t offset);
/* Appends up to the end of the file. Sets errno on failure: EFBIG after `limit` bytes. */
bool fd_read_all(int fd, size_t limit, struct buffer *content);
/* Sets errno on failure. */
bool fd_write_all(int fd, const void *data, size_t size);

/* The text of a file that the kernel provides, for the caller to free. NULL sets errno. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1, 2);

/* An empty file that has no name, in memory if the kernel allows. -1 sets errno. */
int open_memory_file(const char *label);

/* Makes each missing folder above the last name. Sets errno at the first that cannot be made. */
bool make_parent_folders(const char *path, mode_t mode);

/* What follows the last slash. */
const char *path_basename(const char *path);
