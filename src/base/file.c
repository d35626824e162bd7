#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const size_t TEXT_LIMIT = 256 * MIB;
static const size_t READ_STEP = 16 * KIB;

void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved;
}

size_t fd_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size && offset <= (uint64_t)INT64_MAX - size) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

bool fd_read_all(int fd, size_t limit, struct buffer *content)
{
    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(fd, buffer_reserve(content, READ_STEP), READ_STEP);

        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return false;
        if (got > 0) {
            content->size += (size_t)got;
            total += (size_t)got;
        }
    }
    errno = EFBIG;
    return false;
}

bool fd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);

        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

char *file_read_text(const char *path_format, ...)
{
    SCOPED_BUFFER(path);
    SCOPED_BUFFER(content);
    va_list arguments;

    va_start(arguments, path_format);
    buffer_vprintf(&path, path_format, arguments);
    va_end(arguments);

    SCOPED_FD fd = open(buffer_string(&path), O_RDONLY | O_CLOEXEC);

    return fd >= 0 && fd_read_all(fd, TEXT_LIMIT, &content) ? buffer_take_string(&content) : NULL;
}

int open_memory_file(const char *label)
{
    const char *const folders[] = {"/dev/shm", secure_getenv("TMPDIR"), "/tmp", "/run", "."};
    int fd = memfd_create(label, MFD_CLOEXEC);

    /* Linux has that call since 3.17. */
    for (size_t i = 0; fd < 0 && i < COUNT_OF(folders); i++) {
        SCOPED_FREE char *path = folders[i] ? xasprintf("%s/.hotline-XXXXXX", folders[i]) : NULL;

        fd = path ? mkostemp(path, O_CLOEXEC) : -1;
        if (fd >= 0)
            unlink(path);
    }
    return fd;
}

bool make_parent_folders(const char *path, mode_t mode)
{
    SCOPED_FREE char *start = xstrdup(path);

    for (char *end = start; *end && (end = strchr(end + 1, '/')); *end = '/') {
        if (!end[strspn(end, "/")])
            break;
        *end = '\0';
        if (access(start, F_OK) != 0 && mkdir(start, mode) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
