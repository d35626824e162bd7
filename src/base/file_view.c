#include "base/file_view.h"

#include "base/file.h"
#include "base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef SYS_setgroups32
#define SYS_setgroups32 SYS_setgroups
#endif

struct identity {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
};

struct file_view {
    atomic_uint references;
    int root_fd;
    bool is_other_user;
    struct identity user;
    struct identity self;
};

static void read_own_identity(struct identity *self)
{
    int count = getgroups(0, NULL);

    self->uid = geteuid();
    self->gid = getegid();
    VECTOR_RESIZE(&self->groups, count > 0 ? (size_t)count : 0);
    if (count > 0 && getgroups(count, self->groups.items) != count)
        self->groups.count = 0;
}

struct file_view *file_view_new(int root_fd, const struct credentials *user)
{
    struct file_view *view = xcalloc(1, sizeof(*view));

    view->references = 1;
    view->root_fd = root_fd;
    read_own_identity(&view->self);
    view->user.uid = user ? user->uid : view->self.uid;
    /* Anyone but root opens files as themselves, which the kernel already limits. */
    view->is_other_user = user && view->self.uid == 0 && user->uid != 0;
    if (view->is_other_user) {
        view->user.gid = user->gid;
        for (size_t i = 0; i < user->group_count; i++)
            VECTOR_PUSH(&view->user.groups, user->groups[i]);
    }
    return view;
}

struct file_view *file_view_at(const char *path)
{
    int root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return root_fd < 0 ? NULL : file_view_new(root_fd, NULL);
}

struct file_view *file_view_as(const struct file_view *view, const struct credentials *user)
{
    return file_view_new(fcntl(view->root_fd, F_DUPFD_CLOEXEC, 0), user);
}

struct file_view *file_view_retain(struct file_view *view)
{
    if (view)
        view->references++;
    return view;
}

void file_view_release(struct file_view *view)
{
    if (!view || --view->references > 0)
        return;
    fd_close(&view->root_fd);
    VECTOR_FREE(&view->user.groups);
    VECTOR_FREE(&view->self.groups);
    free(view);
}

uid_t file_view_uid(const struct file_view *view)
{
    return view->user.uid;
}

/* Changes this thread alone, which libc's setgroups would not. */
static bool become(const struct identity *identity)
{
    bool has_groups = syscall(SYS_setgroups32, identity->groups.count, identity->groups.items) == 0;

    setfsgid(identity->gid);
    setfsuid(identity->uid);
    return has_groups && (uid_t)setfsuid((uid_t)-1) == identity->uid;
}

/* Turns an O_PATH descriptor, whose opening had no side effect, into one that reads. */
static int reopen_regular(int path_fd)
{
    struct stat status;
    struct statfs file_system;
    char link[32];

    if (path_fd < 0 || fstat(path_fd, &status) != 0 || fstatfs(path_fd, &file_system) != 0)
        return -1;
    /* Files in /proc claim to be regular, but describe the reader and may block. */
    if (!S_ISREG(status.st_mode) || file_system.f_type == PROC_SUPER_MAGIC) {
        errno = EINVAL;
        return -1;
    }
    snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
    /* Without O_NONBLOCK, the owner could stall us with a lease. */
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_below(int root_fd, const char *path, enum link_policy links)
{
    int flags = O_PATH | O_CLOEXEC | (links == REFUSE_FINAL_LINK ? O_NOFOLLOW : 0);
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT};
    SCOPED_FD path_fd = -1;

    /* EAGAIN means that a rename somewhere raced with a ".." in the path. */
    for (int tries = 0; tries < 8 && path_fd < 0 && (tries == 0 || errno == EAGAIN); tries++)
        path_fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    /* Before Linux 5.6 an absolute link leaves the root, though still with the user's rights. */
    if (path_fd < 0 && errno == ENOSYS)
        path_fd = openat(root_fd, path + strspn(path, "/"), flags);
    return reopen_regular(path_fd);
}

/* Opens `path` below the root or, if it is NULL, what `path_fd` refers to. */
static int open_as_user(const struct file_view *view, const char *path, enum link_policy links,
                        int path_fd)
{
    int fd = -1;

    errno = EACCES;
    if (!view->is_other_user || become(&view->user))
        fd = path ? open_below(view->root_fd, path, links) : reopen_regular(path_fd);

    int number = errno;

    if (view->is_other_user)
        become(&view->self);
    errno = number;
    return fd;
}

int file_view_open(const struct file_view *view, const char *path, enum link_policy links)
{
    return open_as_user(view, path, links, -1);
}

int file_view_open_proc_link(const struct file_view *view, const char *link)
{
    SCOPED_FD path_fd = open(link, O_PATH | O_CLOEXEC);

    return path_fd < 0 ? -1 : open_as_user(view, NULL, FOLLOW_LINKS, path_fd);
}

int open_regular_file(const char *path)
{
    SCOPED_FD path_fd = open(path, O_PATH | O_CLOEXEC);

    return reopen_regular(path_fd);
}
