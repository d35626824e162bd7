/* Finds a control group's folder. */
#pragma once

#include "base/error.h"

/* `path` is the folder itself, or the group as /proc/PID/cgroup names it. */
struct error *cgroup_open(const char *path, int *fd) MUST_CHECK;
