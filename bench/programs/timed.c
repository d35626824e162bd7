/* timed SECONDS FILE CMD...
 *
 * Runs CMD over and over for SECONDS, with its output discarded. Then writes to FILE the CPU
 * seconds of all that it ran, itself included, and the monotonic time at which it finished. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t start(char **command, const sigset_t *blocked)
{
    pid_t child = fork();

    if (child == 0) {
        setpgid(0, 0);
        sigprocmask(SIG_UNBLOCK, blocked, NULL);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        execvp(command[0], command);
        perror(command[0]);
        _exit(127);
    }
    if (child > 0)
        setpgid(child, child);
    return child;
}

/* Returns whether every run that finished succeeded. */
static bool repeat(char **command, const sigset_t *signals)
{
    for (;;) {
        pid_t child = start(command, signals);
        int status = 0;

        if (child < 0)
            return false;
        while (waitpid(child, &status, WNOHANG) == 0) {
            int received = sigwaitinfo(signals, NULL);

            if (received > 0 && received != SIGCHLD)
                return kill(-child, SIGKILL) == 0 && received == SIGALRM;
        }
        if (status != 0)
            return false;
    }
}

static double cpu_seconds(int who)
{
    struct rusage usage;

    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    FILE *file = argc > 3 ? fopen(argv[2], "we") : NULL;
    struct timespec now;
    sigset_t signals;

    if (!file) {
        fputs("usage: timed SECONDS WRITABLE_FILE CMD...\n", stderr);
        return 2;
    }
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* The orphans of a killed run become ours, and so does their CPU time. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    alarm((unsigned)strtoul(argv[1], NULL, 10));

    bool succeeded = repeat(argv + 3, &signals);

    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    clock_gettime(CLOCK_MONOTONIC, &now);
    fprintf(file, "%f %f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN),
            (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    return fclose(file) != 0 || !succeeded;
}
