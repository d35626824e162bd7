#include "process/view_table.h"

#include "base/file.h"
#include "base/hash.h"

#include <fcntl.h>
#include <sys/stat.h>

/* A view keeps its container's mounts alive, so the table starts again when it has this many. */
enum {
    VIEW_LIMIT = 64
};

void view_table_deinit(struct view_table *table)
{
    MAP_EACH (entry, &table->views)
        file_view_release(entry->pointer);
    map_deinit(&table->views);
}

/* Linux 3.15 tells it this way, and statx only from 5.8. */
static bool find_mount_id(int fd, uint64_t *id)
{
    SCOPED_FREE char *facts = file_read_text("/proc/self/fdinfo/%d", fd);
    const char *line = facts ? strstr(facts, "mnt_id:") : NULL;

    if (line)
        *id = strtoull(line + strlen("mnt_id:"), NULL, 10);
    return line != NULL;
}

struct file_view *view_table_get(struct view_table *table, uint32_t folder,
                                 const struct proc_status *status)
{
    SCOPED_FREE char *root_path = xasprintf("/proc/%u/root", folder);
    SCOPED_FD root_fd = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat root;

    if (root_fd < 0 || fstat(root_fd, &root) != 0)
        return NULL;

    struct credentials user = {status->uid, status->gid, status->groups.items,
                               status->groups.count};
    uint64_t mount;

    /* Each mount namespace has its own mounts, and an id is not reused while we hold its mount. */
    if (!find_mount_id(root_fd, &mount))
        return file_view_new(fd_take(&root_fd), &user);

    uint64_t facts[] = {mount, root.st_ino, user.uid, user.gid};
    uint64_t key = hash_bytes(user.groups, user.group_count * sizeof(gid_t),
                              hash_bytes(facts, sizeof(facts), 0)) >>
                   1;

    if (table->views.count >= VIEW_LIMIT)
        view_table_deinit(table);

    struct map_entry *entry = map_insert(&table->views, key);

    if (!entry->pointer)
        entry->pointer = file_view_new(fd_take(&root_fd), &user);
    return file_view_retain(entry->pointer);
}
