/* Preloaded into hotline, it brings about what a busy machine or a set clock does by chance. Each
 * meddling is turned on by its variable. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* The answer is there before the sender runs again. */
ssize_t send(int fd, const void *data, size_t size, int flags)
{
    ssize_t sent = REAL(send)(fd, data, size, flags);

    if (sent > 0 && getenv("SLOW_AFTER_SENDING"))
        sleep(1);
    return sent;
}

/* The wall clock is an hour ahead until a file appears. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const char *path = getenv("CLOCK_AHEAD_UNTIL");
    int result = REAL(clock_gettime)(clock, now);

    if (clock == CLOCK_REALTIME && path && access(path, F_OK) != 0)
        now->tv_sec += 3600;
    return result;
}

/* As on a disk that spins, whatever the real one is doing. */
int fsync(int fd)
{
    return getenv("SLOW_SYNC") ? usleep(10000) : REAL(fsync)(fd);
}

/* Writing in that folder again takes longer than an agent waits for a silent server. */
int mkdir(const char *path, mode_t mode)
{
    const char *name = getenv("SLOW_FOLDER");

    if (name && strstr(path, name))
        sleep(16);
    return REAL(mkdir)(path, mode);
}
