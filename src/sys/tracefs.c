#include "sys/tracefs.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    LISTED_LIMIT = 120
};

static int open_in_detached_mount(const char *name, int flags)
{
    SCOPED_FD context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;

    SCOPED_FD root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

    return root < 0 ? -1 : openat(root, name, flags);
}

static int open_in_tracefs(const char *name, int flags)
{
    SCOPED_FREE char *path = xasprintf("/sys/kernel/tracing/%s", name);
    int fd = open(path, flags);

    return fd >= 0 ? fd : open_in_detached_mount(name, flags);
}

int tracefs_open_file(const char *name)
{
    return open_in_tracefs(name, O_RDONLY | O_CLOEXEC);
}

struct error *tracefs_open_events(int *events_fd)
{
    *events_fd = open_in_tracefs("events", FOLDER_FLAGS);
    if (*events_fd >= 0)
        return NULL;
    if (errno == ENODEV)
        return error_hint(error_new("this kernel has no tracepoints"),
                          "use a kernel built with CONFIG_FTRACE");
    return error_hint(error_system(errno, "cannot read the list of tracepoints"),
                      "run as root, with sudo");
}

static int is_subfolder(const struct dirent *entry)
{
    return entry->d_type == DT_DIR && entry->d_name[0] != '.';
}

/* Appends the names in the folder, those that contain `part` if there are too many. */
static void list_folder(int events_fd, const char *path, const char *part, struct buffer *list)
{
    struct dirent **entries = NULL;
    SCOPED_FREE char *folder = xasprintf("/proc/self/fd/%d/%s", events_fd, path);
    int count = scandir(folder, &entries, is_subfolder, alphasort);
    int listed = 0;

    for (int i = 0; i < count; i++) {
        if (listed < LISTED_LIMIT && (count <= LISTED_LIMIT || strstr(entries[i]->d_name, part)))
            buffer_printf(list, "%s%s", listed++ ? ", " : "", entries[i]->d_name);
        free(entries[i]);
    }
    if (listed < count)
        buffer_printf(list, "%s%d that are not listed", listed ? ", and " : "", count - listed);
    free(entries);
}

static struct error *unknown_tracepoint(int events_fd, const char *group, const char *name)
{
    struct error *error = error_new("this kernel has no tracepoint %s:%s", group, name);
    SCOPED_BUFFER(list);

    list_folder(events_fd, group, name, &list);
    if (list.size)
        return error_hint(error, "one of those in %s: %s", group, buffer_string(&list));
    list_folder(events_fd, ".", "", &list);
    return error_hint(error, "one of its groups: %s", buffer_string(&list));
}

struct error *tracefs_find_tracepoint(const char *name, uint64_t *id)
{
    SCOPED_FD events_fd = -1;
    SCOPED_FREE char *copy = xstrdup(name);
    char *event = copy;
    const char *group = strsep(&event, ":");

    if (!event || !*group || strpbrk(name, "/."))
        return error_usage("'%s' is not a tracepoint, which is written GROUP:NAME", name);
    TRY(tracefs_open_events(&events_fd));

    SCOPED_FREE char *path = xasprintf("%s/%s/id", group, event);
    SCOPED_FD id_fd = openat(events_fd, path, O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(text);

    if (id_fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return unknown_tracepoint(events_fd, group, event);
    if (id_fd < 0 || !fd_read_all(id_fd, KIB, &text))
        return error_hint(error_system(errno, "cannot read tracepoint %s", name),
                          "run as root, with sudo");
    *id = strtoull(buffer_string(&text), NULL, 10);
    return NULL;
}
