#include "sys/child.h"

#include "base/file.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128
};

static bool become_user(uid_t uid, gid_t gid)
{
    const struct passwd *user = getpwuid(uid);

    if (user ? initgroups(user->pw_name, gid) != 0 : setgroups(1, &gid) != 0)
        return false;
    /* sudo set these for root, whose home the user cannot write to. */
    if (user) {
        setenv("HOME", user->pw_dir, true);
        setenv("USER", user->pw_name, true);
        setenv("LOGNAME", user->pw_name, true);
    }
    return setgid(gid) == 0 && setuid(uid) == 0;
}

static bool stand_apart(const int *standard_fds)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(standard_fds[fd], fd) < 0)
            return false;
    return true;
}

/* Tells the parent that it is ready, waits for its word, and reports errno if `exec` fails. */
static _Noreturn void run_when_released(const struct child_options *options, int socket)
{
    bool is_ready = (options->uid == (uid_t)-1 || become_user(options->uid, options->gid)) &&
                    (!options->standard_fds || stand_apart(options->standard_fds)) &&
                    (!options->stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) &&
                    (!options->ends_with_us || prctl(PR_SET_PDEATHSIG, SIGTERM) == 0);
    int number = is_ready ? 0 : errno;
    char go;

    if (!fd_write_all(socket, &number, sizeof(number)) || number || read(socket, &go, 1) != 1)
        _exit(STATUS_NOT_EXECUTABLE);
    execvp(options->path ? options->path : options->arguments[0], options->arguments);
    number = errno;
    fd_write_all(socket, &number, sizeof(number));
    _exit(number == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

/* 0 also when the socket closes, as it does on `exec`. */
static int receive_errno(int socket)
{
    int number;

    return TEMP_FAILURE_RETRY(read(socket, &number, sizeof(number))) == sizeof(number) ? number : 0;
}

struct error *child_fork(const struct child_options *options, struct child *child)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return error_system(errno, "cannot start %s", options->arguments[0]);

    SCOPED_FD ours = sockets[0];
    SCOPED_FD theirs = sockets[1];
    pid_t pid = fork();

    if (pid < 0)
        return error_system(errno, "cannot start %s", options->arguments[0]);
    if (pid == 0) {
        close(ours);
        run_when_released(options, theirs);
    }
    fd_close(&theirs);
    *child = (struct child){.pid = pid, .socket = fd_take(&ours), .program = options->arguments[0]};

    int number = receive_errno(child->socket);

    if (number)
        return error_hint(
            error_system(number, "cannot run %s as uid %u", child->program, (unsigned)options->uid),
            "add --as-root to run it as root");
    return NULL;
}

struct error *child_release(struct child *child)
{
    SCOPED_FD socket = fd_take(&child->socket);
    int number = send(socket, "", 1, MSG_NOSIGNAL) == 1 ? receive_errno(socket) : errno;

    if (!number)
        return NULL;
    child_reap(child, true);
    if (number == ENOENT)
        return error_hint(error_new("cannot run %s: command not found", child->program),
                          "check its name, or give its full path");
    return error_hint(error_system(number, "cannot run %s", child->program),
                      "check that it is a program, and executable (chmod +x)");
}

bool child_reap(struct child *child, bool wait)
{
    int status = 0;

    if (!child->pid)
        return true;
    if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, wait ? 0 : WNOHANG)) == 0)
        return false;
    child->pid = 0;
    child->status =
        WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

void child_deinit(struct child *child)
{
    if (child->pid && child->socket >= 0) {
        fd_close(&child->socket);
        child_reap(child, true);
    }
}
