/* The file system as someone else sees it: below their root, with their permissions.
 *
 * Every path that a profiled program can influence is opened through a view. So a link cannot lead
 * out of a container, root reads nothing that the program's user could not, and a FIFO or device
 * in a file's place is never opened. Views are immutable, and may be shared between threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct credentials {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
};

struct file_view;

/* Takes `root_fd`, a directory. A NULL `user` means our own permissions. */
struct file_view *file_view_new(int root_fd, const struct credentials *user);
/* Our own view, rooted at `path`. NULL sets errno. */
struct file_view *file_view_at(const char *path);
/* The same root, with another user's permissions. */
struct file_view *file_view_as(const struct file_view *view, const struct credentials *user);
struct file_view *file_view_retain(struct file_view *view);
void file_view_release(struct file_view *view);

uid_t file_view_uid(const struct file_view *view);

enum link_policy {
    FOLLOW_LINKS,
    REFUSE_FINAL_LINK
};

/* Opens a regular file for reading. -1 sets errno: EINVAL for any other kind of file. */
int file_view_open(const struct file_view *view, const char *path, enum link_policy links);

/* Follows a link in /proc with our own rights, and opens the file with the view's. */
int file_view_open_proc_link(const struct file_view *view, const char *link);

/* These act with the view's user as the effective one, which is what a socket's peer is told. On
 * failure they set errno. The first returns a socket that never blocks, or -1. */
int file_view_connect(const struct file_view *view, const char *path);
/* An empty file, which must not exist. */
bool file_view_create(const struct file_view *view, const char *folder, const char *name);
bool file_view_remove(const struct file_view *view, const char *folder, const char *name);

/* The same care for a path of our own choosing. */
int open_regular_file(const char *path);
