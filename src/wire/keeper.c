#include "wire/keeper.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "base/thread.h"

static const uint64_t INTERVAL_NS = NS_PER_SECOND;

struct link_keeper {
    struct wire_link *link;
    pthread_t thread;
    bool has_thread; /* without one, the link is only as good as it was */
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_stopped;
};

static void *keep(void *context)
{
    struct link_keeper *keeper = context;
    HOLD_MUTEX(&keeper->lock);

    while (!keeper->is_stopped)
        if (!condition_wait_until(&keeper->stopped, &keeper->lock,
                                  clock_now(CLOCK_MONOTONIC) + INTERVAL_NS))
            wire_link_keep_alive(keeper->link);
    return NULL;
}

struct link_keeper *link_keeper_start(struct wire_link *link)
{
    struct link_keeper *keeper = xmalloc(sizeof(*keeper));

    *keeper = (struct link_keeper){.link = link, .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init_monotonic(&keeper->stopped);
    keeper->has_thread = thread_start_without_signals(&keeper->thread, keep, keeper) == 0;
    return keeper;
}

void link_keeper_stop(struct link_keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->is_stopped = true;
    pthread_cond_signal(&keeper->stopped);
    pthread_mutex_unlock(&keeper->lock);
    if (keeper->has_thread)
        pthread_join(keeper->thread, NULL);
    pthread_cond_destroy(&keeper->stopped);
    free(keeper);
}
