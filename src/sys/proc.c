#include "sys/proc.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct numbers {
    VECTOR(uint32_t) list;
};

static void numbers_deinit(struct numbers *numbers)
{
    VECTOR_FREE(&numbers->list);
}

#define SCOPED_NUMBERS(name) CLEANUP(numbers_deinit) struct numbers name = {0}

/* The numbers on the line that starts with `label`, which includes the newline before it. */
static size_t read_field(const char *text, const char *label, struct numbers *numbers)
{
    const char *at = text ? strstr(text, label) : NULL;

    numbers->list.count = 0;
    for (at = at ? at + strlen(label) : "";;) {
        char *end;

        at += strspn(at, " \t");
        if (*at < '0' || *at > '9')
            return numbers->list.count;
        VECTOR_PUSH(&numbers->list, (uint32_t)strtoul(at, &end, 10));
        at = end;
    }
}

struct error *procfs_init(struct procfs *procfs)
{
    SCOPED_FREE char *status = file_read_text("/proc/self/status");
    SCOPED_NUMBERS(ids);

    if (!status)
        return error_hint(error_system(errno, "cannot read /proc/self/status"),
                          "mount -t proc proc /proc");

    size_t count = read_field(status, "\nNSpid:", &ids);

    procfs->depth = count ? (unsigned)count - 1 : 0;
    return NULL;
}

uint32_t proc_folder(const struct procfs *procfs, uint32_t pid)
{
    if (procfs->depth == 0)
        return pid;

    SCOPED_FD pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    SCOPED_FREE char *info = file_read_text("/proc/self/fdinfo/%d", pid_fd);
    SCOPED_NUMBERS(ids);

    return read_field(info, "\nPid:", &ids) ? ids.list.items[0] : 0;
}

static uint32_t id_of_folder(const struct procfs *procfs, uint32_t folder)
{
    if (procfs->depth == 0)
        return folder;

    SCOPED_FREE char *status = file_read_text("/proc/%u/status", folder);
    SCOPED_NUMBERS(ids);

    return read_field(status, "\nNSpid:", &ids) > procfs->depth ? ids.list.items[procfs->depth] : 0;
}

static void list_tasks(const struct procfs *procfs, const char *path, struct proc_tasks *tasks)
{
    DIR *directory = opendir(path);

    tasks->list.count = 0;
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint32_t folder = (uint32_t)strtoul(entry->d_name, NULL, 10);
        uint32_t id = folder ? id_of_folder(procfs, folder) : 0;

        if (id)
            VECTOR_PUSH(&tasks->list, (struct proc_task){id, folder});
    }
    closedir(directory);
}

void proc_list_processes(const struct procfs *procfs, struct proc_tasks *processes)
{
    size_t kept = 0;

    list_tasks(procfs, "/proc", processes);
    /* An outer /proc also shows the namespaces beside ours. */
    VECTOR_EACH (process, &processes->list)
        if (proc_folder(procfs, process->id) == process->folder)
            processes->list.items[kept++] = *process;
    processes->list.count = kept;
}

void proc_list_threads(const struct procfs *procfs, uint32_t pid, struct proc_tasks *threads)
{
    SCOPED_FREE char *path = xasprintf("/proc/%u/task", proc_folder(procfs, pid));

    list_tasks(procfs, path, threads);
}

void proc_tasks_deinit(struct proc_tasks *tasks)
{
    VECTOR_FREE(&tasks->list);
}

bool proc_read_status(const struct procfs *procfs, uint32_t folder, struct proc_status *status)
{
    SCOPED_FREE char *text = file_read_text("/proc/%u/status", folder);
    SCOPED_NUMBERS(numbers);

    if (read_field(text, "\nNStgid:", &numbers) <= procfs->depth &&
        read_field(text, "\nTgid:", &numbers) <= procfs->depth)
        return false;
    status->pid = numbers.list.items[procfs->depth];
    status->inner_pid = VECTOR_LAST(&numbers.list);
    status->has_exited = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX");
    status->thread_count = read_field(text, "\nThreads:", &numbers) ? numbers.list.items[0] : 0;
    if (!read_field(text, "\nUid:", &numbers))
        return false;
    status->uid = VECTOR_LAST(&numbers.list);
    if (!read_field(text, "\nGid:", &numbers))
        return false;
    status->gid = VECTOR_LAST(&numbers.list);
    read_field(text, "\nGroups:", &numbers);
    status->groups.count = 0;
    VECTOR_EACH (group, &numbers.list)
        VECTOR_PUSH(&status->groups, *group);
    return true;
}

void proc_status_deinit(struct proc_status *status)
{
    VECTOR_FREE(&status->groups);
}

bool proc_read_stat(uint32_t folder, uint32_t thread_folder, struct proc_stat *stat)
{
    SCOPED_FREE char *text = thread_folder
                                 ? file_read_text("/proc/%u/task/%u/stat", folder, thread_folder)
                                 : file_read_text("/proc/%u/stat", folder);
    char *name = text ? strchr(text, '(') : NULL;
    char *rest = name ? strrchr(name, ')') : NULL;

    if (!rest || strlen(rest) < 4)
        return false;
    snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(rest - name - 1), name + 1);
    stat->state = rest[2];
    rest += 3;
    for (size_t field = STAT_FIRST_NUMBER; field < COUNT_OF(stat->fields); field++)
        stat->fields[field] = strtoull(rest, &rest, 10);
    return true;
}

bool proc_has_exited(const struct procfs *procfs, uint32_t pid)
{
    SCOPED_STATUS(status);

    return !proc_read_status(procfs, proc_folder(procfs, pid), &status) ||
           (status.has_exited && status.thread_count <= 1);
}

bool proc_read_name(uint32_t folder, char name[THREAD_NAME_SIZE])
{
    SCOPED_FREE char *line = file_read_text("/proc/%u/comm", folder);

    if (!line || !line[0])
        return false;
    snprintf(name, THREAD_NAME_SIZE, "%.*s", (int)strlen(line) - 1, line);
    return true;
}

bool proc_has_open(uint32_t folder, const char *path)
{
    SCOPED_FREE char *links = xasprintf("/proc/%u/fd", folder);
    DIR *directory = opendir(links);
    bool is_open = false;

    if (!directory)
        return false;
    for (const struct dirent *entry; !is_open && (entry = readdir(directory));) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(dirfd(directory), entry->d_name, target, sizeof(target));

        is_open = size == (ssize_t)strlen(path) && memcmp(target, path, (size_t)size) == 0;
    }
    closedir(directory);
    return is_open;
}

char *proc_read_command_line(uint32_t folder)
{
    SCOPED_FREE char *path = xasprintf("/proc/%u/cmdline", folder);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[1024];
    size_t length = fd_read_at(fd, line, sizeof(line) - 1, 0);

    while (length && !line[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!line[i])
            line[i] = ' ';
    line[length] = '\0';
    return xstrdup(line);
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". False unless it is executable. */
static bool parse_code_range(char *line, struct code_range *range)
{
    char *at = line;

    range->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    range->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6 || at[3] != 'x')
        return false;
    range->offset = strtoull(at + 5, &at, 16);

    unsigned device_major = (unsigned)strtoul(at, &at, 16);
    unsigned device_minor = (unsigned)strtoul(at + (*at == ':'), &at, 16);

    range->device = makedev(device_major, device_minor);
    range->inode = strtoull(at, &at, 10);
    range->path = at + strspn(at, " ");
    return true;
}

size_t proc_read_code_ranges(uint32_t folder, code_range_sink *sink, void *context)
{
    SCOPED_FREE char *maps = file_read_text("/proc/%u/maps", folder);
    SCOPED_FREE char *root_link = xasprintf("/proc/%u/root", folder);
    char root[PATH_MAX];
    ssize_t root_length = readlink(root_link, root, sizeof(root) - 1);
    size_t count = 0;

    root[root_length > 1 ? root_length : 0] = '\0';
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct code_range range = {0};

        if (!parse_code_range(line, &range))
            continue;
        /* /proc gives a chrooted process's paths from our root. */
        if (text_starts_with(range.path, root) && range.path[strlen(root)] == '/')
            range.path += strlen(root);
        sink(context, &range);
        count++;
    }
    return count;
}

void proc_find_mapped_inode(uint32_t folder, struct code_range *range)
{
    SCOPED_FREE char *mapping =
        xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, folder, range->start, range->end);
    SCOPED_FREE char *below_root = xasprintf("/proc/%u/root%s", folder, range->path);
    struct stat file;

    /* By now the range may hold another file, so the link is only for one that has no name. */
    if (range->path[0] == '/' && (stat(below_root, &file) == 0 || stat(mapping, &file) == 0 ||
                                  stat(range->path, &file) == 0)) {
        range->device = file.st_dev;
        range->inode = file.st_ino;
    }
}
