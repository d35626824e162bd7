#include "service/file_list.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static const size_t FILE_LIMIT = 250000;
static const unsigned DEPTH_LIMIT = 64;

struct walk {
    struct file_list *list;
    const atomic_bool *is_cancelled;
    struct buffer path;
};

static bool is_never_source(const char *name)
{
    return name[0] == '.' || strcmp(name, "node_modules") == 0 ||
           strcmp(name, "__pycache__") == 0 || text_ends_with(name, ".o");
}

static bool is_folder(DIR *parent, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

static DIR *open_folder(int parent, const char *name)
{
    SCOPED_FD fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;

    if (fd < 0 || fstatfs(fd, &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
        system.f_type == SYSFS_MAGIC)
        return NULL;

    DIR *folder = fdopendir(fd);

    if (folder)
        fd_take(&fd);
    return folder;
}

static void list_folder(struct walk *walk, int parent, const char *name, unsigned depth)
{
    DIR *folder = depth < DEPTH_LIMIT ? open_folder(parent, name) : NULL;
    struct file_list *list = walk->list;
    size_t length = walk->path.size;

    if (!folder)
        return;
    for (const struct dirent *entry;
         !*walk->is_cancelled && list->paths.count < FILE_LIMIT && (entry = readdir(folder));) {
        if (is_never_source(entry->d_name))
            continue;
        walk->path.size = length;
        buffer_printf(&walk->path, "%s%s", length ? "/" : "", entry->d_name);
        if (is_folder(folder, entry))
            list_folder(walk, dirfd(folder), entry->d_name, depth + 1);
        else
            VECTOR_PUSH(&list->paths, arena_strdup(&list->texts, buffer_string(&walk->path)));
    }
    closedir(folder);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(path_basename(*(const char *const *)a), path_basename(*(const char *const *)b));
}

void file_list_read(struct file_list *list, const char *folder, const atomic_bool *is_cancelled)
{
    struct walk walk = {list, is_cancelled, {0}};

    list_folder(&walk, AT_FDCWD, folder, 0);
    buffer_deinit(&walk.path);
    VECTOR_SORT(&list->paths, compare_names);
}

void file_list_deinit(struct file_list *list)
{
    VECTOR_FREE(&list->paths);
    arena_deinit(&list->texts);
}

size_t file_list_find(const struct file_list *list, const char *name, size_t *first)
{
    size_t low = 0, high = list->paths.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (compare_names(&list->paths.items[middle], &name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < list->paths.count && compare_names(&list->paths.items[high], &name) == 0)
        high++;
    *first = low;
    return high - low;
}
