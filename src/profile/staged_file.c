#include "profile/staged_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

struct error *staged_file_error(const struct staged_file *file, int number)
{
    const char *name = strcmp(file->path, "-") == 0 ? "standard output" : file->path;
    struct error *error = error_system(number, "cannot write %s", name);

    if (number == ENOSPC || number == EDQUOT)
        return error_hint(error, "free some space, or name a file on another disk with -o");
    if (number == EACCES || number == EPERM || number == EROFS || number == ENOENT)
        return error_hint(error, "name a file in a folder that you can write to with -o");
    return error;
}

/* The links in /dev and /proc, such as /dev/stdout and /dev/fd/63, are the system's own. */
static bool holds_system_links(int folder_fd)
{
    struct statfs file_system;
    struct stat folder;
    struct stat devices;

    if (fstatfs(folder_fd, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC)
        return true;
    return fstat(folder_fd, &folder) == 0 && stat("/dev", &devices) == 0 &&
           folder.st_dev == devices.st_dev && folder.st_ino == devices.st_ino;
}

static int create_temporary(struct staged_file *file, mode_t mode)
{
    for (int tries = 0; tries < 16; tries++) {
        uint64_t unique = hash_combine(clock_now(CLOCK_REALTIME), (uint64_t)getpid());
        SCOPED_FREE char *name = xasprintf(".hotline-%08x.tmp", (unsigned)unique);
        int fd = openat(file->folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);

        if (fd >= 0)
            file->temporary_name = TAKE(name);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
    return -1;
}

static int open_in_folder(struct staged_file *file, const char *name, mode_t mode)
{
    const int stream_flags = O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC;
    struct stat present;

    if (fstatat(file->folder_fd, *name ? name : ".", &present, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? create_temporary(file, mode) : -1;
    if (S_ISDIR(present.st_mode)) {
        errno = EISDIR;
        return -1;
    }
    /* What was private stays so. */
    if (S_ISREG(present.st_mode))
        return create_temporary(file, mode & (present.st_mode | S_IRUSR | S_IWUSR));
    if (S_ISLNK(present.st_mode) && !holds_system_links(file->folder_fd))
        return create_temporary(file, mode);
    file->is_stream = true;
    return openat(file->folder_fd, name,
                  stream_flags | (S_ISLNK(present.st_mode) ? 0 : O_NOFOLLOW));
}

struct error *staged_file_open(struct staged_file *file, const char *path, mode_t mode)
{
    const char *name = path_basename(path);
    SCOPED_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);

    *file = (struct staged_file){.fd = -1, .folder_fd = -1, .path = xstrdup(path)};
    if (!*path)
        return error_usage("the output file's name is empty");
    if (strcmp(path, "-") == 0) {
        file->is_stream = true;
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    } else {
        file->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (file->folder_fd >= 0)
            file->fd = open_in_folder(file, name, mode);
    }
    return file->fd < 0 ? staged_file_error(file, errno) : NULL;
}

struct error *staged_file_publish(struct staged_file *file)
{
    const char *name = path_basename(file->path);

    if (!file->temporary_name)
        return NULL;
    if (renameat(file->folder_fd, file->temporary_name, file->folder_fd, name) != 0)
        return staged_file_error(file, errno);
    free(TAKE(file->temporary_name));
    return NULL;
}

void staged_file_close(struct staged_file *file)
{
    if (file->temporary_name)
        unlinkat(file->folder_fd, file->temporary_name, 0);
    free(TAKE(file->temporary_name));
    free(TAKE(file->path));
    fd_close(&file->fd);
    fd_close(&file->folder_fd);
}

int open_scratch_file(void)
{
    const char *folder = secure_getenv("TMPDIR");
    int fd = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    return fd >= 0 ? fd : open_memory_file("hotline");
}
