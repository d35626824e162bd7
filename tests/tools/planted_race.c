/* A data race, by which scripts/check-threads sees that ThreadSanitizer reports one. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct shared {
    _Alignas(64) volatile long count;
    _Alignas(64) atomic_bool has_counted;
};

static void *count(void *context)
{
    struct shared *shared = context;

    shared->count++;
    atomic_store_explicit(&shared->has_counted, 1, memory_order_relaxed);
    return NULL;
}

int main(void)
{
    struct shared shared = {0};
    pthread_t thread;

    if (pthread_create(&thread, NULL, count, &shared) != 0)
        return 1;
    /* The sanitizer can miss accesses that truly coincide. A relaxed flag orders nothing for it. */
    while (!atomic_load_explicit(&shared.has_counted, memory_order_relaxed))
        sched_yield();
    shared.count++;
    return pthread_join(thread, NULL);
}
