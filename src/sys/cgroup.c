#include "sys/cgroup.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

static int open_group(const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs file_system;

    if (fd < 0 || fstatfs(fd, &file_system) != 0 ||
        (file_system.f_type != CGROUP2_SUPER_MAGIC && file_system.f_type != CGROUP_SUPER_MAGIC))
        return -1;
    return fd_take(&fd);
}

/* The mount that perf events follow: a version 1 controller if there is one. NULL for none. */
static char *find_hierarchy(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct mntent mount;
    char line[4096];
    char *found = NULL;

    while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
        if ((strcmp(mount.mnt_type, "cgroup") == 0 && hasmntopt(&mount, "perf_event")) ||
            (strcmp(mount.mnt_type, "cgroup2") == 0 && !found)) {
            free(found);
            found = xstrdup(mount.mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

struct error *cgroup_open(const char *path, int *fd)
{
    *fd = open_group(path);
    if (*fd >= 0)
        return NULL;

    SCOPED_FREE char *hierarchy = find_hierarchy();

    if (!hierarchy)
        return error_hint(error_new("no cgroup2 file system is mounted"),
                          "-p PID, for one process and its children");

    SCOPED_FREE char *below = xasprintf("%s/%s", hierarchy, path);

    *fd = open_group(below);
    if (*fd < 0)
        return error_hint(error_new("there is no such cgroup"),
                          "a folder under %s; /proc/PID/cgroup names a process's", hierarchy);
    return NULL;
}

bool cgroup_list_processes(int fd, struct proc_tasks *processes)
{
    SCOPED_FREE char *ids = file_read_text("/proc/self/fd/%d/cgroup.procs", fd);
    DIR *folder = fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    bool is_whole = ids != NULL;

    for (char *rest = ids, *line; (line = strsep(&rest, "\n"));) {
        uint32_t id = (uint32_t)strtoul(line, NULL, 10);

        if (id)
            VECTOR_PUSH(&processes->list, (struct proc_task){.id = id});
    }
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
            strcmp(entry->d_name, "..") == 0)
            continue;

        SCOPED_FD below = openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (below >= 0)
            is_whole &= cgroup_list_processes(below, processes);
    }
    closedir(folder);
    return is_whole;
}
