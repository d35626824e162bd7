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
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef SYS_setgroups32
#define SYS_setgroups32 SYS_setgroups
#define SYS_setresuid32 SYS_setresuid
#define SYS_setresgid32 SYS_setresgid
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

    snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
    /* Before Linux 3.12, fstatfs refuses such a descriptor. */
    if (path_fd < 0 || fstat(path_fd, &status) != 0 ||
        (fstatfs(path_fd, &file_system) != 0 && statfs(link, &file_system) != 0))
        return -1;
    /* Files in /proc claim to be regular, but describe the reader and may block. */
    if (!S_ISREG(status.st_mode) || file_system.f_type == PROC_SUPER_MAGIC) {
        errno = EINVAL;
        return -1;
    }
    /* Without O_NONBLOCK, the owner could stall us with a lease. */
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Returns an O_PATH descriptor. */
static int find_below(int root_fd, const char *path, enum link_policy links)
{
    int flags = O_PATH | O_CLOEXEC | (links == REFUSE_FINAL_LINK ? O_NOFOLLOW : 0);
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT};
    int path_fd = -1;

    /* EAGAIN means that a rename somewhere raced with a ".." in the path. */
    for (int tries = 0; tries < 8 && path_fd < 0 && (tries == 0 || errno == EAGAIN); tries++)
        path_fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    /* Before Linux 5.6 an absolute link leaves the root, though still with the user's rights. */
    if (path_fd < 0 && errno == ENOSYS)
        path_fd = openat(root_fd, path + strspn(path, "/"), flags);
    return path_fd;
}

static int open_below(int root_fd, const char *path, enum link_policy links)
{
    SCOPED_FD path_fd = find_below(root_fd, path, links);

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

typedef int path_action(int path_fd, const char *name);

/* The real and saved ids stay root's, so the user gains no right to signal or trace us. */
static int act_as_user(const struct file_view *view, const char *path, enum link_policy links,
                       path_action *act, const char *name)
{
    const struct identity *user = &view->user;
    int result = -1;

    if (!view->is_other_user || (become(user) && syscall(SYS_setresgid32, -1, user->gid, -1) == 0 &&
                                 syscall(SYS_setresuid32, -1, user->uid, -1) == 0)) {
        SCOPED_FD path_fd = find_below(view->root_fd, path, links);

        result = path_fd < 0 ? -1 : act(path_fd, name);
    }

    int number = errno;

    if (view->is_other_user) {
        syscall(SYS_setresuid32, -1, view->self.uid, -1);
        syscall(SYS_setresgid32, -1, view->self.gid, -1);
        become(&view->self);
    }
    errno = number;
    return result;
}

static int connect_to(int path_fd, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    SCOPED_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    (void)name;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
        return -1;
    return fd_take(&fd);
}

static int create_in(int folder_fd, const char *name)
{
    return mknodat(folder_fd, name, S_IFREG | S_IRUSR | S_IWUSR, 0);
}

static int remove_from(int folder_fd, const char *name)
{
    return unlinkat(folder_fd, name, 0);
}

int file_view_connect(const struct file_view *view, const char *path)
{
    return act_as_user(view, path, REFUSE_FINAL_LINK, connect_to, NULL);
}

bool file_view_create(const struct file_view *view, const char *folder, const char *name)
{
    return act_as_user(view, folder, FOLLOW_LINKS, create_in, name) == 0;
}

bool file_view_remove(const struct file_view *view, const char *folder, const char *name)
{
    return act_as_user(view, folder, FOLLOW_LINKS, remove_from, name) == 0;
}

int open_regular_file(const char *path)
{
    SCOPED_FD path_fd = open(path, O_PATH | O_CLOEXEC);

    return reopen_regular(path_fd);
}
