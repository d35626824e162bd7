#include "fleet/push/origins.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/push/group_table.h"

#include <limits.h>

/* What /proc said of a process's cgroups is believed for this long. */
static const uint64_t MEMBERSHIP_LIFE_NS = 100 * NS_PER_MS;
/* Or for this long, if it only runs on, in a program that is older than that. */
static const uint64_t SETTLED_MEMBERSHIP_LIFE_NS = NS_PER_SECOND;

enum {
    ROOT_GROUP = 1
};

struct known_process {
    char *program; /* NULL in an exec */
    struct membership membership;
    uint64_t membership_hash; /* of the text that it was read from; 0 while there is none */
    uint64_t asked_ns;
    uint64_t last_group; /* that a sample of it, or else of its parent, has told */
    uint64_t started_ns; /* its fork or last exec; 0 if that was not seen */
};

struct origins {
    struct procfs procfs;
    struct map processes; /* by pid */
    struct group_table groups;
    bool has_one_hierarchy;
    /* Until an init system enables some controller, samples show every task in the root. */
    bool samples_tell_groups;
};

static void free_process(struct known_process *process)
{
    if (!process)
        return;
    membership_deinit(&process->membership);
    free(process->program);
    free(process);
}

static struct known_process *add_process(struct origins *origins, uint32_t pid)
{
    struct map_entry *entry = map_insert(&origins->processes, pid);

    free_process(entry->pointer);
    return entry->pointer = xcalloc(1, sizeof(struct known_process));
}

static void set_program(struct known_process *process, const char *path)
{
    static const char DELETED[] = " (deleted)";
    const char *name = path_basename(path);
    size_t length = strlen(name) - (text_ends_with(name, DELETED) ? strlen(DELETED) : 0);

    free(process->program);
    process->program = xasprintf("%.*s", (int)length, name);
}

/* Whether the folder is still that of the process which had its pid at `time_ns`. One that is
 * exiting shows the root in place of its cgroups of version 1. */
static bool is_same_process(uint32_t folder, uint64_t time_ns, struct proc_stat *stat)
{
    uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t since_boot_ns = time_ns + clock_difference(CLOCK_BOOTTIME, CLOCK_MONOTONIC);

    return proc_read_stat(folder, 0, stat) && !(stat->fields[STAT_FLAGS] & EXITING_FLAG) &&
           stat->fields[STAT_START_TICKS] * tick_ns <= since_boot_ns;
}

/* A main thread that has exited shows nothing, while the others go on. */
static uint32_t folder_of(const struct origins *origins, struct task_id task)
{
    return origins->procfs.depth ? proc_folder(&origins->procfs, task.pid) : task.tid;
}

static void ask_for_membership(struct origins *origins, struct known_process *process,
                               struct task_id task, uint64_t time_ns)
{
    uint32_t folder = folder_of(origins, task);
    SCOPED_FREE char *text = file_read_text("/proc/%u/cgroup", folder);
    uint64_t hash = text ? hash_bytes(text, strlen(text), 0) | 1 : 0;
    struct proc_stat stat;

    process->asked_ns = clock_now(CLOCK_MONOTONIC);
    if (!hash || hash == process->membership_hash || !is_same_process(folder, time_ns, &stat))
        return;
    origins->has_one_hierarchy = membership_read(&process->membership, text) <= 1;
    process->membership_hash = hash;
}

static void ask_for_program(struct known_process *process, uint32_t folder, uint64_t time_ns)
{
    SCOPED_FREE char *link = xasprintf("/proc/%u/exe", folder);
    char path[PATH_MAX] = "";
    ssize_t length = readlink(link, path, sizeof(path) - 1);
    struct proc_stat stat;

    if (!is_same_process(folder, time_ns, &stat))
        set_program(process, ORIGIN_UNKNOWN);
    else if (stat.fields[STAT_FLAGS] & KERNEL_THREAD_FLAG)
        set_program(process, ORIGIN_KERNEL);
    else
        set_program(process, length > 0 ? path : ORIGIN_UNKNOWN);
}

static struct known_process *look_up(struct origins *origins, struct task_id task, uint64_t time_ns)
{
    struct known_process *process = add_process(origins, task.pid);

    ask_for_program(process, folder_of(origins, task), time_ns);
    ask_for_membership(origins, process, task, time_ns);
    return process;
}

static struct known_process *get_process(struct origins *origins, struct task_id task,
                                         uint64_t time_ns)
{
    struct known_process *process = map_get_pointer(&origins->processes, task.pid);

    return process ? process : look_up(origins, task, time_ns);
}

static void forget_processes(struct origins *origins)
{
    MAP_EACH (entry, &origins->processes)
        free_process(entry->pointer);
    map_deinit(&origins->processes);
}

/* Those that run already may be gone by the time their first sample is read. */
static void start_over(struct origins *origins)
{
    SCOPED_TASKS(tasks);

    forget_processes(origins);
    group_table_scan(&origins->groups);
    proc_list_processes(&origins->procfs, &tasks);

    uint64_t now = clock_now(CLOCK_MONOTONIC);

    VECTOR_EACH (task, &tasks.list) {
        const struct known_process *process =
            look_up(origins, (struct task_id){task->id, task->id}, now);

        /* Another of its threads may tell. */
        if (strcmp(process->program, ORIGIN_UNKNOWN) == 0) {
            free_process(map_get_pointer(&origins->processes, task->id));
            map_remove(&origins->processes, task->id);
        }
    }
}

struct origins *origins_new(const struct procfs *procfs)
{
    struct origins *origins = xcalloc(1, sizeof(*origins));

    origins->procfs = *procfs;
    start_over(origins);
    return origins;
}

void origins_free(struct origins *origins)
{
    if (!origins)
        return;
    forget_processes(origins);
    group_table_deinit(&origins->groups);
    free(origins);
}

bool origins_need_haste(const struct origins *origins)
{
    return !origins->has_one_hierarchy || !origins->samples_tell_groups;
}

static void refresh_membership(struct origins *origins, struct known_process *process,
                               struct task_id task, uint64_t time_ns, uint64_t life_ns)
{
    if (time_ns > process->asked_ns + life_ns || !process->asked_ns)
        ask_for_membership(origins, process, task, time_ns);
}

static void see_fork(struct origins *origins, const struct record *record)
{
    struct known_process *parent = get_process(origins, record->parent, record->time_ns);

    if (origins_need_haste(origins))
        refresh_membership(origins, parent, record->parent, record->time_ns, MEMBERSHIP_LIFE_NS);

    struct known_process *child = add_process(origins, record->task.pid);

    child->program = xstrdup(parent->program ? parent->program : ORIGIN_UNKNOWN);
    child->membership = (struct membership){owner_copy(&parent->membership.followed),
                                            owner_copy(&parent->membership.other)};
    child->membership_hash = parent->membership_hash;
    child->last_group = parent->last_group;
    child->started_ns = record->time_ns;
}

/* Whoever starts a process in another cgroup moves it before its exec. Asking waits for its first
 * sample or fork, or the next sweep, as most short processes live to see none of them. */
static void see_exec(struct origins *origins, const struct record *record)
{
    struct known_process *process = get_process(origins, record->task, record->time_ns);

    free(TAKE(process->program));
    process->asked_ns = 0;
    process->started_ns = record->time_ns;
}

/* The kernel maps a program before its loader. A script's program is its interpreter. Samples wait
 * for the program, so it is given up if its path is too long or the exec ends, with the vDSO. */
static void see_mapping(struct origins *origins, uint32_t pid, const char *path)
{
    struct known_process *process = map_get_pointer(&origins->processes, pid);

    if (!process || process->program)
        return;
    if (path[0] == '/' && path[1] != '/')
        set_program(process, path);
    else if (strcmp(path, "//toolong") == 0 || strcmp(path, "[vdso]") == 0)
        set_program(process, ORIGIN_UNKNOWN);
}

static void see_exit(struct origins *origins, struct task_id task)
{
    struct known_process *process = map_get_pointer(&origins->processes, task.pid);

    if (process && !process->program && task.tid == task.pid)
        set_program(process, ORIGIN_UNKNOWN);
}

void origins_see(struct origins *origins, const struct record_batch *batch,
                 const struct record *record)
{
    /* A pid of 0 is that of every process outside our PID namespace. */
    if (record->type == RECORD_HISTORY_LOST) {
        start_over(origins);
    } else if (record->type == RECORD_CGROUP) {
        group_table_add(&origins->groups, record->cgroup.id,
                        record_batch_bytes(batch, record->cgroup.path));
        origins->samples_tell_groups = true;
    } else if (!record->task.pid) {
        return;
    } else if (record->type == RECORD_FORK && record->task.pid != record->parent.pid) {
        see_fork(origins, record);
    } else if (record->type == RECORD_EXEC) {
        see_exec(origins, record);
    } else if (record->type == RECORD_MAP) {
        see_mapping(origins, record->task.pid, record_batch_bytes(batch, record->map.path));
    } else if (record->type == RECORD_EXIT) {
        see_exit(origins, record->task);
    }
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

struct origin origins_of_sample(struct origins *origins, const struct record *record)
{
    struct known_process *process = get_process(origins, record->task, record->time_ns);
    const struct membership *membership = &process->membership;

    if (record->sample.cgroup)
        process->last_group = record->sample.cgroup;
    origins->samples_tell_groups |= record->sample.cgroup > ROOT_GROUP;

    const struct owner *group = origins->samples_tell_groups
                                    ? group_table_find(&origins->groups, process->last_group)
                                    : NULL;

    if (group && origins->has_one_hierarchy)
        return (struct origin){process->program, group->container, group->unit};

    bool is_settled = process->asked_ns > process->started_ns + SETTLED_MEMBERSHIP_LIFE_NS;

    refresh_membership(origins, process, record->task, record->time_ns,
                       is_settled ? SETTLED_MEMBERSHIP_LIFE_NS : MEMBERSHIP_LIFE_NS);
    if (!group && !process->membership_hash)
        return (struct origin){process->program, ORIGIN_UNKNOWN, ORIGIN_UNKNOWN};
    if (!group)
        group = &membership->followed;
    return (struct origin){process->program, either(group->container, membership->other.container),
                           either(group->unit, membership->other.unit)};
}

const char *origins_program(struct origins *origins, uint32_t pid)
{
    const struct known_process *process = map_get_pointer(&origins->processes, pid);

    return process ? process->program : ORIGIN_UNKNOWN;
}

void origins_sweep(struct origins *origins, const struct capture *capture)
{
    SCOPED_VECTOR(uint32_t) gone = {0};

    MAP_EACH (entry, &origins->processes) {
        struct known_process *process = entry->pointer;
        uint32_t pid = (uint32_t)entry->key;

        if (!capture_follows(capture, pid))
            VECTOR_PUSH(&gone, pid);
        else if (process->started_ns && !process->asked_ns && origins_need_haste(origins))
            ask_for_membership(origins, process, (struct task_id){pid, pid}, process->started_ns);
    }
    VECTOR_EACH (pid, &gone) {
        free_process(map_get_pointer(&origins->processes, *pid));
        map_remove(&origins->processes, *pid);
    }
    if (group_table_is_bloated(&origins->groups))
        group_table_scan(&origins->groups);
}
