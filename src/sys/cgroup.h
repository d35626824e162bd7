/* Finds a control group's folder. */
#pragma once

#include "sys/proc.h"

/* `path` is the folder itself, or the group as /proc/PID/cgroup names it. */
struct error *cgroup_open(const char *path, int *fd) MUST_CHECK;
/* Appends the ids of the processes in a group and those below it. Returns false if some group
 * would not list its own, as a threaded one does. */
bool cgroup_list_processes(int fd, struct proc_tasks *processes);
