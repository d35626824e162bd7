/* The processes that could be sampled, with how busy each is. Kernel threads are left out. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "sys/proc.h"

struct process_info {
    uint32_t pid;
    char name[THREAD_NAME_SIZE];
    const char *user;
    const char *container; /* empty outside any */
    const char *command_line;
    double cpu_percent; /* of one core: since the scan before, or else over its life */
    uint64_t start_ticks;
    uint64_t cpu_ticks;
};

/* All zeros is empty. */
struct process_list {
    VECTOR(struct process_info) processes; /* in no particular order */
    double cpu_percent;                    /* of them all */
    uint64_t scanned_ns;
    struct arena texts;
};

struct error *process_list_scan(struct process_list *list) MUST_CHECK;
void process_list_deinit(struct process_list *list);

/* By the kernel's name for it, or by the last part of its first argument. */
bool process_is_called(const struct process_info *process, const char *name);

/* The container that the content of /proc/PID/cgroup points to, as "docker:3f2a9c1b04de", for the
 * caller to free; or NULL. */
char *container_of_cgroups(const char *cgroups);
