#include "cli/trace_target.h"

#include "base/file.h"
#include "trace/printer.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TERMINATION_WAIT_MS = 2000
};

static bool is_executable(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Searched here, so that a script sees one execve and none that fail. */
static const char *find_program(struct arena *arena, const char *name)
{
    const char *folders = getenv("PATH");

    if (strchr(name, '/'))
        return is_executable(name) ? name : NULL;
    for (const char *folder = folders ? folders : "/usr/bin:/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        const char *path =
            arena_printf(arena, "%.*s%s/%s", length, folder, length ? "" : ".", name);

        if (is_executable(path))
            return path;
        folder += length;
        if (!*folder)
            return NULL;
    }
}

static struct error *fork_command(struct trace_target *target, struct arena *arena,
                                  const struct trace_settings *settings)
{
    SCOPED_VECTOR(char *) words = {0};
    bool is_folded = settings->format == OUTPUT_FOLDED;
    char *rest;

    for (char *word = strtok_r(arena_strdup(arena, settings->command), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest))
        VECTOR_PUSH(&words, word);
    if (!words.count)
        return error_new("Failed to fork child: the command is empty");
    VECTOR_PUSH(&words, NULL);

    target->program = find_program(arena, words.items[0]);
    if (!target->program)
        return error_new("Failed to fork child: Path '%s' does not exist or is not executable",
                         words.items[0]);
    return child_fork(&(struct child_options){.arguments = words.items,
                                              .uid = (uid_t)-1,
                                              .gid = (gid_t)-1,
                                              .stdout_to_stderr = is_folded,
                                              .path = target->program,
                                              .ends_with_us = true},
                      &target->child);
}

struct error *trace_target_open(struct trace_target *target, struct arena *arena,
                                const struct trace_settings *settings)
{
    *target = (struct trace_target){.pid = settings->pid, .fd = -1};
    if (settings->command) {
        TRY(fork_command(target, arena, settings));
        target->pid = target->child.pid;
    }
    if (target->pid)
        target->fd = (int)syscall(SYS_pidfd_open, target->pid, 0);
    if (target->pid && target->fd < 0)
        return error_system(errno, "Failed to attach to pid: %d", target->pid);
    return NULL;
}

struct error *trace_target_release(struct trace_target *target)
{
    return target->child.pid ? child_release(&target->child) : NULL;
}

static bool ends_within(const struct trace_target *target, int milliseconds)
{
    return poll(&(struct pollfd){target->fd, POLLIN, 0}, 1, milliseconds) > 0;
}

bool trace_target_has_ended(const struct trace_target *target)
{
    return ends_within(target, 0);
}

void trace_target_close(struct trace_target *target)
{
    struct child *child = &target->child;

    child_deinit(child);
    if (!child_reap(child, false)) {
        kill(child->pid, SIGTERM);
        if (!ends_within(target, TERMINATION_WAIT_MS))
            kill(child->pid, SIGKILL);
        child_reap(child, true);
    }
    fd_close(&target->fd);
}
