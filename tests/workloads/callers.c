/* callers COUNT [PLACE [ARGUMENT]]: calls `hit` COUNT times by way of `left` and twice as often by
 * way of `right`. Each call is one sched_get_priority_min. Built with LIBRARY, it has no main. */
#include "workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#ifndef LEAF
#define LEAF hit
#endif
#ifndef FRAME_BYTES
#define FRAME_BYTES 16
#endif

static FRAME void LEAF(void)
{
    char padding[FRAME_BYTES] = {0};
    __asm__ volatile("" : : "r"(padding) : "memory");
    sched_get_priority_min(SCHED_OTHER);
}

static FRAME void middle(void)
{
    LEAF();
}

static FRAME void left(void)
{
    middle();
}

static FRAME void right(void)
{
    middle();
}

FRAME void both(long count)
{
    for (long i = 0; i < 3 * count; i++)
        i % 3 ? right() : left();
}

#ifndef LIBRARY
static long count;

static FRAME void *in_thread(void *unused)
{
    both(count);
    return unused;
}

static FRAME void on_signal(__attribute__((unused)) int signal_number)
{
    both(count);
}

static FRAME void interrupted(int flags)
{
    static char room[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
}

static FRAME void recurse(int depth)
{
    depth > 1 ? recurse(depth - 1) : both(count);
    __asm__ volatile("");
}

static FRAME void use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    ((void (*)(long))dlsym(library, "both"))(count);
    dlclose(library);
}

int main(int argc, char **argv)
{
    const char *place = argc > 2 ? argv[2] : "";
    pthread_t thread;

    count = (long)number(argv[1]);
    if (!strcmp(place, "waiting"))
        checkpoint("ready");
    if (!strcmp(place, "thread"))
        CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
    else if (!strcmp(place, "handler") || !strcmp(place, "alternate"))
        interrupted(!strcmp(place, "alternate") ? SA_ONSTACK : 0);
    else if (!strcmp(place, "deep"))
        recurse((int)number(argv[3]));
    else if (!strcmp(place, "libraries"))
        for (int i = 3; i < argc; i++)
            use_library(argv[i]);
    else
        both(count);
    if (!strcmp(place, "exec"))
        execv(argv[3], argv + 3);
    return 0;
}
#endif
