/* What /proc says about processes. Ids are those of our own PID namespace, even when /proc was
 * mounted in an outer one. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    THREAD_NAME_SIZE = 16
};

struct procfs {
    unsigned depth; /* how many PID namespaces ours lies below the one that /proc shows */
};

struct error *procfs_init(struct procfs *procfs) MUST_CHECK;

/* A thread, with the number of its folder in /proc. */
struct proc_task {
    uint32_t id;
    uint32_t folder;
};

struct proc_tasks {
    VECTOR(struct proc_task) list;
};

void proc_tasks_deinit(struct proc_tasks *tasks);
#define SCOPED_TASKS(name) CLEANUP(proc_tasks_deinit) struct proc_tasks name = {0}

/* The number of a process's folder, or 0 if that cannot be told. */
uint32_t proc_folder(const struct procfs *procfs, uint32_t pid);
void proc_list_processes(const struct procfs *procfs, struct proc_tasks *processes);
/* Empty if the process is gone. */
void proc_list_threads(const struct procfs *procfs, uint32_t pid, struct proc_tasks *threads);

struct proc_status {
    uint32_t pid;       /* of the process, if this is one of its threads */
    uint32_t inner_pid; /* as the process sees itself */
    bool has_exited;
    uint32_t thread_count;
    uid_t uid; /* the ids that its file accesses are checked against */
    gid_t gid;
    VECTOR(gid_t) groups;
};

bool proc_read_status(const struct procfs *procfs, uint32_t folder, struct proc_status *status);
void proc_status_deinit(struct proc_status *status);
#define SCOPED_STATUS(name) CLEANUP(proc_status_deinit) struct proc_status name = {0}

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum stat_field {
    STAT_FIRST_NUMBER = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_VIRTUAL_BYTES = 23,
    STAT_RESIDENT_PAGES = 24,
};

/* Bits of STAT_FLAGS. */
enum {
    EXITING_FLAG = 0x4,
    KERNEL_THREAD_FLAG = 0x200000,
};

struct proc_stat {
    char name[THREAD_NAME_SIZE];
    char state;
    uint64_t fields[STAT_RESIDENT_PAGES + 1];
};

/* Of one thread or, with a `thread_folder` of 0, of the whole process. */
bool proc_read_stat(uint32_t folder, uint32_t thread_folder, struct proc_stat *stat);

static inline uint64_t proc_cpu_ticks(const struct proc_stat *stat)
{
    return stat->fields[STAT_USER_TICKS] + stat->fields[STAT_SYSTEM_TICKS];
}

/* Whether the process is gone, or all its threads have exited. */
bool proc_has_exited(const struct procfs *procfs, uint32_t pid);

bool proc_read_name(uint32_t folder, char name[THREAD_NAME_SIZE]);
/* The arguments with spaces between them, for the caller to free. Empty for a kernel thread. */
char *proc_read_command_line(uint32_t folder);
/* `path` is as the process sees it. */
bool proc_has_open(uint32_t folder, const char *path);

/* A range of executable memory, as the kernel describes it in /proc and in perf's records. */
struct code_range {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    uint64_t generation;  /* of the inode; 0 when unknown */
    const char *path;     /* from the process's root */
    const char *build_id; /* in hex, if a recorded mapping states it; else NULL */
};

typedef void code_range_sink(void *context, const struct code_range *range);

/* Returns how many ranges there were: none for a kernel thread, or one that has exited. */
size_t proc_read_code_ranges(uint32_t folder, code_range_sink *sink, void *context);
/* Fills in the device and inode of a range's file: by its path if the process cannot tell. */
void proc_find_mapped_inode(uint32_t folder, struct code_range *range);
