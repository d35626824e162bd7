/* Two threads that call their way at random through many functions, so that almost every sample
 * has a stack of its own. ROOMS names a file with a line ROOM(number) for each function. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

enum {
    DEPTH = 12
};

static void (*choose(uint64_t *seed))(uint64_t *, int);

#define ROOM(number)                                    \
    static void room##number(uint64_t *seed, int depth) \
    {                                                   \
        if (depth > 0)                                  \
            choose(seed)(seed, depth - 1);              \
        for (int i = 0; depth == 0 && i < 5000; i++)    \
            __asm__ volatile("");                       \
    }
#ifdef ROOMS
#include ROOMS
#endif
ROOM(_last)
#undef ROOM

static void (*const rooms[])(uint64_t *, int) = {
#define ROOM(number) room##number,
#ifdef ROOMS
#include ROOMS
#endif
    room_last,
};

static void (*choose(uint64_t *seed))(uint64_t *, int)
{
    *seed = *seed * 6364136223846793005U + 1;
    return rooms[(*seed >> 33) % (sizeof(rooms) / sizeof(*rooms))];
}

/* It rests about half of the time, to leave a core for the profiler. */
static void *wander(void *seed)
{
    for (;;) {
        for (int i = 0; i < 400; i++)
            choose(seed)(seed, DEPTH);
        usleep(1000);
    }
    return NULL;
}

int main(void)
{
    static uint64_t seeds[] = {1, 2};
    pthread_t thread;

    if (pthread_create(&thread, NULL, wander, &seeds[0]) != 0)
        return 1;
    wander(&seeds[1]);
}
