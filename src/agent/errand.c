#include "agent/errand.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static void *run_errand(void *context)
{
    struct errand *errand = context;

    errand->result = errand->run(errand->context, errand->sockets[1]);
    shutdown(errand->sockets[1], SHUT_WR);
    return NULL;
}

static void close_sockets(const struct errand *errand)
{
    close(errand->sockets[0]);
    close(errand->sockets[1]);
}

struct error *errand_start(struct errand *errand, struct error *(*run)(void *, int), void *context)
{
    *errand = (struct errand){.run = run, .context = context};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errand->sockets) != 0)
        return error_system(errno, "cannot start a thread");

    int number = pthread_create(&errand->thread, NULL, run_errand, errand);

    if (number) {
        close_sockets(errand);
        return error_system(number, "cannot start a thread");
    }
    errand->is_running = true;
    return NULL;
}

int errand_fd(const struct errand *errand)
{
    return errand->is_running ? errand->sockets[0] : -1;
}

struct error *errand_finish(struct errand *errand)
{
    if (!errand->is_running)
        return NULL;
    shutdown(errand->sockets[0], SHUT_WR);
    pthread_join(errand->thread, NULL);
    close_sockets(errand);
    errand->is_running = false;
    return TAKE(errand->result);
}
