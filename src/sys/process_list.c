#include "sys/process_list.h"

#include "base/clock.h"
#include "base/file.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SHORT_ID_LENGTH = 12,
};

static const struct {
    const char *marker; /* what comes before the container's id or name */
    const char *runtime;
    bool uses_names; /* the others use long hashes, which tells their own services apart */
} RUNTIMES[] = {
    {"/docker-", "docker", false},
    {"/docker/", "docker", false},
    {"/libpod-", "podman", false},
    {"/cri-containerd-", "k8s", false},
    {"/crio-", "k8s", false},
    {"/pod", "k8s", false},
    {"/lxc.payload.", "lxc", true},
    {"/lxc/", "lxc", true},
    {"/systemd-nspawn@", "nspawn", true},
    {"/machine-", "machine", true},
};

char *container_of_cgroups(const char *cgroups)
{
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++) {
        const char *id = strstr(cgroups, RUNTIMES[i].marker);

        if (!id)
            continue;
        id += strlen(RUNTIMES[i].marker);
        /* Without systemd, a container is a folder in that of its pod. */
        if (strcmp(RUNTIMES[i].marker, "/pod") == 0) {
            id += strcspn(id, "/\n");
            id += *id == '/';
        }

        size_t length = strcspn(id, "./\n");
        bool is_hash = length >= 32 && strspn(id, "0123456789abcdef") >= length;

        if (is_hash || RUNTIMES[i].uses_names)
            return xasprintf("%s:%.*s", RUNTIMES[i].runtime,
                             is_hash ? SHORT_ID_LENGTH : (int)length, id);
    }
    return NULL;
}

static const char *find_container(struct arena *texts, uint32_t folder)
{
    SCOPED_FREE char *cgroups = file_read_text("/proc/%u/cgroup", folder);
    SCOPED_FREE char *container = cgroups ? container_of_cgroups(cgroups) : NULL;
    SCOPED_FREE char *link = xasprintf("/proc/%u/ns/pid", folder);
    struct stat theirs;
    struct stat ours;

    /* A container that no known runtime made still has its own PID namespace. */
    if (!container && stat(link, &theirs) == 0 && stat("/proc/self/ns/pid", &ours) == 0 &&
        theirs.st_ino != ours.st_ino)
        container = xasprintf("ns:%ju", (uintmax_t)theirs.st_ino);
    return container ? arena_strdup(texts, container) : "";
}

struct scan {
    struct procfs procfs;
    struct process_list *list;
    const struct process_list *before;
    struct map before_by_pid;
    struct map users;
    double ticks_per_second;
};

static const char *find_user(struct scan *scan, uint32_t folder)
{
    SCOPED_STATUS(status);

    if (!proc_read_status(&scan->procfs, folder, &status))
        return "?";

    struct map_entry *known = map_insert(&scan->users, status.uid);

    if (!known->pointer) {
        const struct passwd *user = getpwuid(status.uid);
        SCOPED_FREE char *number = xasprintf("%u", status.uid);

        known->pointer = arena_strdup(&scan->list->texts, user ? user->pw_name : number);
    }
    return known->pointer;
}

/* False for what cannot be sampled: a kernel thread, or a process that has exited. */
static bool read_stat(uint32_t folder, struct process_info *process)
{
    struct proc_stat stat;

    if (!proc_read_stat(folder, 0, &stat))
        return false;
    memcpy(process->name, stat.name, sizeof(process->name));
    process->cpu_ticks = proc_cpu_ticks(&stat);
    process->start_ticks = stat.fields[STAT_START_TICKS];
    return !(stat.fields[STAT_FLAGS] & KERNEL_THREAD_FLAG) &&
           (stat.state != 'Z' || stat.fields[STAT_THREADS] > 1);
}

static double cpu_percent(const struct scan *scan, const struct process_info *process)
{
    const struct process_info *old = map_get_pointer(&scan->before_by_pid, process->pid);
    bool is_known = old && old->start_ticks == process->start_ticks;
    double seconds = is_known ? (double)(scan->list->scanned_ns - scan->before->scanned_ns) / 1e9
                              : (double)clock_now(CLOCK_BOOTTIME) / 1e9 -
                                    (double)process->start_ticks / scan->ticks_per_second;
    uint64_t ticks = process->cpu_ticks - (is_known ? old->cpu_ticks : 0);

    /* A few ticks say little about a rate. */
    return 100 * (double)ticks / scan->ticks_per_second / (seconds > 0.1 ? seconds : 0.1);
}

static void add_process(struct scan *scan, struct proc_task task)
{
    struct process_list *list = scan->list;
    struct process_info process = {.pid = task.id};

    if (!read_stat(task.folder, &process))
        return;

    SCOPED_FREE char *command_line = proc_read_command_line(task.folder);

    process.command_line = arena_strdup(&list->texts, command_line);
    process.user = find_user(scan, task.folder);
    process.container = find_container(&list->texts, task.folder);
    process.cpu_percent = cpu_percent(scan, &process);
    list->cpu_percent += process.cpu_percent;
    VECTOR_PUSH(&list->processes, process);
}

struct error *process_list_scan(struct process_list *list)
{
    struct scan scan = {.list = list, .ticks_per_second = (double)sysconf(_SC_CLK_TCK)};
    SCOPED_TASKS(tasks);

    TRY(procfs_init(&scan.procfs));

    CLEANUP(process_list_deinit) struct process_list before = *list;

    scan.before = &before;
    VECTOR_EACH (process, &before.processes)
        map_insert(&scan.before_by_pid, process->pid)->pointer = process;
    *list = (struct process_list){.scanned_ns = clock_now(CLOCK_MONOTONIC)};
    proc_list_processes(&scan.procfs, &tasks);
    VECTOR_EACH (task, &tasks.list)
        add_process(&scan, *task);
    map_deinit(&scan.before_by_pid);
    map_deinit(&scan.users);
    return NULL;
}

void process_list_deinit(struct process_list *list)
{
    VECTOR_FREE(&list->processes);
    arena_deinit(&list->texts);
}

bool process_is_called(const struct process_info *process, const char *name)
{
    SCOPED_FREE char *program =
        xasprintf("%.*s", (int)strcspn(process->command_line, " "), process->command_line);

    return strcmp(process->name, name) == 0 || strcmp(path_basename(program), name) == 0;
}
