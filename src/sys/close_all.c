#include "sys/close_all.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    THREAD_LIMIT = 64
};

struct closing {
    const int *fds;
    size_t count;
    atomic_size_t next;
};

static void *close_some(void *context)
{
    struct closing *closing = context;

    for (size_t i = closing->next++; i < closing->count; i = closing->next++)
        close(closing->fds[i]);
    return NULL;
}

void close_all(const int *fds, size_t count)
{
    struct closing closing = {fds, count, 0};
    pthread_t threads[THREAD_LIMIT];
    pthread_attr_t attributes;
    size_t started = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    while (started < THREAD_LIMIT && closing.next + 1 < count && started + 1 < count &&
           pthread_create(&threads[started], &attributes, close_some, &closing) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    close_some(&closing);
    while (started)
        pthread_join(threads[--started], NULL);
}
