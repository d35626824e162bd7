/* The container and the systemd unit that a cgroup's path points to. */
#pragma once

#include "base/memory.h"

/* Each is NULL when there is none. All zeros is nobody. */
struct owner {
    char *container; /* its whole id, or its name where the runtime uses names */
    char *unit;
};

void owner_deinit(struct owner *owner);
struct owner owner_copy(const struct owner *owner);

/* Fills in whichever of the two the owner still lacks. */
void owner_read_path(struct owner *owner, const char *path);

/* What /proc/PID/cgroup says of a process. */
struct membership {
    struct owner followed; /* in the hierarchy that perf events follow */
    struct owner other;    /* in any of the others */
};

void membership_deinit(struct membership *membership);
/* Replaces what it held, and returns how many hierarchies there are. `text` is changed. */
size_t membership_read(struct membership *membership, char *text);
