/* Waits in known places, and prints how many microseconds each function took by its own clock.
 *
 *   waits known SECONDS     sleeps, reads a pipe and spins, in turn
 *   waits hung              has threads that block for ever; prints "ready"
 *   waits replaced          has a thread other than the first exec `sleep 2`
 *   waits rally SECONDS NS [TURNS]
 *                           two threads hand a byte back and forth, working NS before each turn,
 *                           with a long nap once in TURNS */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TIMED(total, call)        \
    do {                          \
        long long start = now();  \
        call;                     \
        (total) += now() - start; \
    } while (0)

static int there[2];
static int back[2];
static long long work_ns;
static long long turns_per_nap;
static volatile int sink;

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static APART void spin(long long ns)
{
    for (long long end = now() + ns; now() < end;)
        sink++;
}

static APART void short_nap(void)
{
    sink += usleep(3000);
}

static APART void long_nap(void)
{
    sink += usleep(90000);
}

static APART int receive(int fd)
{
    char byte = 0;

    sink += (int)read(fd, &byte, 1);
    return byte;
}

static APART void send_byte(int fd, char byte)
{
    sink += (int)write(fd, &byte, 1);
}

static void *answer(void *slowly)
{
    pthread_setname_np(pthread_self(), "partner");
    while (receive(there[0])) {
        if (slowly)
            usleep(40000);
        spin(work_ns);
        send_byte(back[1], 1);
    }
    return NULL;
}

static APART void ask(void)
{
    send_byte(there[1], 1);
    sink += receive(back[0]);
}

static void converse(double seconds, int is_rally)
{
    long long begun = now(), turns = 0, asking = 0, spinning = 0, short_naps = 0, long_naps = 0;
    pthread_t partner;

    pthread_create(&partner, NULL, answer, is_rally ? NULL : &partner);
    for (; now() - begun < (long long)(seconds * 1e9); turns++) {
        TIMED(asking, ask());
        TIMED(spinning, spin(is_rally ? work_ns : 30000000));
        for (int i = 0; i < 10 && !is_rally; i++)
            TIMED(short_naps, short_nap());
        if (!is_rally || turns % turns_per_nap == turns_per_nap / 2)
            TIMED(long_naps, long_nap());
    }
    send_byte(there[1], 0);
    pthread_join(partner, NULL);
    printf("{\"ask\": %lld, \"spin\": %lld, \"short_nap\": %lld, \"long_nap\": %lld, "
           "\"elapsed\": %lld, \"turns\": %lld}\n",
           asking / 1000, spinning / 1000, short_naps / 1000, long_naps / 1000,
           (now() - begun) / 1000, turns);
}

static APART void wait_for_lock(pthread_mutex_t *lock)
{
    sink += pthread_mutex_lock(lock);
}

static void *locker(void *lock)
{
    pthread_setname_np(pthread_self(), "locker");
    wait_for_lock(lock);
    return NULL;
}

static APART void descend(int depth)
{
    volatile char room[1000];

    room[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        sink += receive(there[0]);
    sink += room[0];
}

static APART void hang(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;

    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, locker, &lock);
    puts("ready");
    fflush(stdout);
    descend(99);
    sink++;
}

static void *replacer(void *unused)
{
    pthread_setname_np(pthread_self(), "replacer");
    long_nap();
    execlp("sleep", "sleep", "2", NULL);
    return unused;
}

static void be_replaced(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, replacer, NULL);
    pthread_join(thread, NULL);
}

int main(int count, char **arguments)
{
    if (count < 2 || pipe(there) != 0 || pipe(back) != 0)
        return 2;
    work_ns = count > 3 ? strtoll(arguments[3], NULL, 10) : 0;
    turns_per_nap = count > 4 ? strtoll(arguments[4], NULL, 10) : 20000;
    if (count > 2)
        converse(strtod(arguments[2], NULL), strcmp(arguments[1], "rally") == 0);
    else if (strcmp(arguments[1], "replaced") == 0)
        be_replaced();
    else
        hang();
    return 0;
}
