/* A command that is started in two steps, so that it can be watched from its first instruction. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/types.h>

struct child_options {
    char *const *arguments;
    uid_t uid; /* -1 to run as ourselves */
    gid_t gid;
    bool stdout_to_stderr;
    const char *path;  /* of the program, or NULL to search for the first argument */
    bool ends_with_us; /* it gets SIGTERM if we die */
    /* Its input, output and errors, if it is not to share ours, nor our handling of signals. */
    const int *standard_fds;
};

struct child {
    pid_t pid;  /* 0 before it is forked and after it is reaped */
    int socket; /* until it is released */
    const char *program;
    int status; /* as a shell would report it, once it is reaped */
};

/* Forks a process that waits. Call it before starting threads, or changing signals or limits. */
struct error *child_fork(const struct child_options *options, struct child *child) MUST_CHECK;
/* Lets it run the command. If it cannot, it is reaped, with status 126 or 127. */
struct error *child_release(struct child *child) MUST_CHECK;
/* Returns whether it has ended. */
bool child_reap(struct child *child, bool wait);
/* Ends a child that was never released. */
void child_deinit(struct child *child);
