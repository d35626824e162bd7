#include "sys/program_run.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static const size_t OUTPUT_LIMIT = 64 * KIB;

/* Returns an errno. */
static int spawn(const struct program_run *run, int output_fd, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (run->input_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, run->input_fd, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    int number = posix_spawnp(pid, run->arguments[0], &actions, &attributes,
                              (char *const *)run->arguments, environ);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return number;
}

static struct error *read_output(const struct program_run *run, int fd, struct buffer *output)
{
    uint64_t end_ns = run->timeout_ns ? clock_now(CLOCK_MONOTONIC) + run->timeout_ns : UINT64_MAX;

    while (clock_now(CLOCK_MONOTONIC) < end_ns) {
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_timeout_ms(end_ns)) <= 0)
            continue;

        ssize_t size = read(fd, buffer_reserve(output, KIB), KIB);

        if (size <= 0)
            return NULL;
        output->size += (size_t)size;
        if (output->size > OUTPUT_LIMIT)
            return error_new("%s printed more than %zu KB", run->arguments[0], OUTPUT_LIMIT / KIB);
    }
    return error_new("%s did not end in time", run->arguments[0]);
}

struct error *program_run(const struct program_run *run, struct buffer *output)
{
    const char *program = run->arguments[0];
    int ends[2];
    int status = 0;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(errno, "cannot run %s", program);

    SCOPED_FD reading = ends[0];
    int number = spawn(run, ends[1], &pid);

    close(ends[1]);
    if (number)
        return error_system(number, "cannot run %s", program);

    struct error *error = read_output(run, reading, output);

    if (error)
        kill(pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (error || status == 0)
        return error;
    return WIFSIGNALED(status)
               ? error_new("%s died of signal %d", program, WTERMSIG(status))
               : error_new("%s exited with status %d", program, WEXITSTATUS(status));
}
