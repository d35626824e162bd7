#include "trace/job_target.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TERMINATION_WAIT_MS = 2000,
    PIPE_SIZE = 64 * KIB,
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
                                  const struct trace_order *order, const int *standard_fds)
{
    SCOPED_VECTOR(char *) words = {0};
    bool is_folded = order->format == OUTPUT_FOLDED;
    char *rest;

    for (char *word = strtok_r(arena_strdup(arena, order->command), " ", &rest); word;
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
                                              .ends_with_us = true,
                                              .standard_fds = standard_fds},
                      &target->child);
}

/* Returns the end that writes, or -1. */
static int open_pipe(int *reading_end)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *reading_end = ends[0];
    return ends[1];
}

static struct error *fork_into_pipes(struct trace_target *target, struct arena *arena,
                                     const struct trace_order *order)
{
    SCOPED_FD input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    SCOPED_FD output = open_pipe(&target->pipes[0]);
    SCOPED_FD errors = open_pipe(&target->pipes[1]);

    if (input < 0 || output < 0 || errors < 0)
        return error_system(errno, "Failed to fork child");
    return fork_command(target, arena, order, (const int[]){input, output, errors});
}

struct error *trace_target_open(struct trace_target *target, struct arena *arena,
                                const struct trace_order *order, bool pipes_output)
{
    *target = NO_TRACE_TARGET;
    target->pid = order->pid;
    if (order->command) {
        TRY(pipes_output ? fork_into_pipes(target, arena, order)
                         : fork_command(target, arena, order, NULL));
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

struct error *trace_target_relay(struct trace_target *target, const struct trace_sink *sink)
{
    for (size_t i = 0; i < COUNT_OF(target->pipes); i++) {
        char text[PIPE_SIZE];
        ssize_t size = target->pipes[i] < 0 ? 0 : read(target->pipes[i], text, sizeof(text));

        if (size > 0)
            TRY(sink->write(sink->context, i ? TRACE_MESSAGES : TRACE_ANSWER, text, (size_t)size));
        else if (size == 0)
            fd_close(&target->pipes[i]);
    }
    return NULL;
}

void trace_target_end(struct trace_target *target)
{
    struct child *child = &target->child;

    child_deinit(child);
    if (!child_reap(child, false)) {
        kill(child->pid, SIGTERM);
        if (!ends_within(target, TERMINATION_WAIT_MS))
            kill(child->pid, SIGKILL);
        child_reap(child, true);
    }
}

void trace_target_close(struct trace_target *target)
{
    trace_target_end(target);
    fd_close(&target->fd);
    fd_close(&target->pipes[0]);
    fd_close(&target->pipes[1]);
}
