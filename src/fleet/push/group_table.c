#include "fleet/push/group_table.h"

#include "base/file.h"
#include "sys/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

enum {
    SPARE_GROUPS = 1024,
    DEPTH_LIMIT = 32,
};

static void free_owners(struct map *owners)
{
    MAP_EACH (entry, owners) {
        owner_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(owners);
}

void group_table_deinit(struct group_table *table)
{
    free_owners(&table->current);
    free_owners(&table->previous);
}

void group_table_add(struct group_table *table, uint64_t id, const char *path)
{
    struct map_entry *entry = map_insert(&table->current, id);

    if (!entry->pointer)
        entry->pointer = xcalloc(1, sizeof(struct owner));
    owner_deinit(entry->pointer);
    owner_read_path(entry->pointer, path);
}

/* Takes `fd`. A group's id is the inode number of its folder. */
static void add_below(struct group_table *table, int fd, const char *path, unsigned depth)
{
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;

    if (!folder) {
        fd_close(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, "..") == 0)
            continue;
        if (strcmp(entry->d_name, ".") == 0) {
            group_table_add(table, entry->d_ino, path);
        } else if (depth < DEPTH_LIMIT) {
            SCOPED_FREE char *below = xasprintf("%s/%s", path, entry->d_name);

            add_below(table, openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), below,
                      depth + 1);
        }
    }
    closedir(folder);
}

void group_table_scan(struct group_table *table)
{
    int fd;

    free_owners(&table->previous);
    table->previous = table->current;
    table->current = (struct map){0};
    if (!failed(cgroup_open("/", &fd)))
        add_below(table, fd, "", 0);
    table->scanned_count = table->current.count;
}

bool group_table_is_bloated(const struct group_table *table)
{
    return table->current.count > 2 * table->scanned_count + SPARE_GROUPS;
}

const struct owner *group_table_find(const struct group_table *table, uint64_t id)
{
    const struct owner *owner = map_get_pointer(&table->current, id);

    return owner ? owner : map_get_pointer(&table->previous, id);
}
