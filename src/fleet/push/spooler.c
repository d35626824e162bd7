#include "fleet/push/spooler.h"

#include "format/wording.h"

#include <pthread.h>
#include <sys/eventfd.h>

enum {
    QUEUE_LIMIT = 8
};

enum spool_state {
    HAS_ROOM,
    IS_AT_LIMIT,
    IS_FAILING,
};

struct spooler {
    struct spool *spool;
    int added_fd;
    struct push_log log;
    pthread_t thread;

    /* The thread's own. */
    enum spool_state state;
    uint64_t lost_in_state;
    uint64_t lost;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_work;
    pthread_cond_t has_room;
    struct batch *queue[QUEUE_LIMIT];
    size_t queued;
    uint64_t overflow; /* what batches that found no room held or told of, for the next to tell */
    uint64_t turned_away; /* the samples that they held */
    bool should_end;
};

static void enter_state(struct spooler *spooler, enum spool_state state)
{
    if (spooler->state != HAS_ROOM)
        spooler->log.notice("%s samples were lost %s", figure_count(spooler->lost_in_state).text,
                            spooler->state == IS_AT_LIMIT ? "to the spool's limit"
                                                          : "while the spool could not be written");
    spooler->state = state;
    spooler->lost_in_state = 0;
}

static void write_batch(struct spooler *spooler, struct batch *batch)
{
    uint64_t samples = batch_samples(batch);
    struct spool_load dropped;
    struct error *error = spool_add(spooler->spool, batch, &dropped);
    enum spool_state state = error ? IS_FAILING : dropped.batches ? IS_AT_LIMIT : HAS_ROOM;
    bool is_news = state != spooler->state && (samples || state != HAS_ROOM);
    uint64_t lost = dropped.samples + (error ? samples : 0);

    /* At the limit, a small batch may fit where a larger one was. */
    if (spooler->state == IS_AT_LIMIT && state == HAS_ROOM && !spool_is_half_empty(spooler->spool))
        is_news = false;
    if (is_news)
        enter_state(spooler, state);
    if (is_news && error)
        spooler->log.error(error = error_context(error, "samples are being lost"));
    else if (is_news && state == IS_AT_LIMIT)
        spooler->log.notice("the spool is at its limit, so the oldest batches are being dropped, "
                            "starting with %s samples",
                            figure_count(lost).text);
    spooler->lost_in_state += lost;
    spooler->lost += lost;
    error_free(error);
}

/* NULL when it is time to end. */
static struct batch *next_batch(struct spooler *spooler, uint64_t *overflow)
{
    struct batch *batch = NULL;

    pthread_mutex_lock(&spooler->lock);
    while (!spooler->queued && !spooler->should_end)
        pthread_cond_wait(&spooler->has_work, &spooler->lock);
    if (spooler->queued) {
        batch = spooler->queue[0];
        spooler->queued--;
        for (size_t i = 0; i < spooler->queued; i++)
            spooler->queue[i] = spooler->queue[i + 1];
        pthread_cond_signal(&spooler->has_room);
    }
    *overflow = spooler->overflow;
    spooler->overflow = 0;
    pthread_mutex_unlock(&spooler->lock);
    return batch;
}

static void *run(void *context)
{
    struct spooler *spooler = context;
    uint64_t overflow;

    for (struct batch *batch; (batch = next_batch(spooler, &overflow));) {
        if (overflow)
            spooler->log.notice("%s samples were lost, as the spool's disk is too slow",
                                figure_count(overflow).text);
        batch->lost += overflow;
        write_batch(spooler, batch);
        batch_free(batch);
        eventfd_write(spooler->added_fd, 1);
    }
    enter_state(spooler, HAS_ROOM);
    return NULL;
}

static void free_spooler(struct spooler *spooler)
{
    pthread_cond_destroy(&spooler->has_work);
    pthread_cond_destroy(&spooler->has_room);
    pthread_mutex_destroy(&spooler->lock);
    free(spooler);
}

struct error *spooler_start(struct spool *spool, int added_fd, struct push_log log,
                            struct spooler **started)
{
    struct spooler *spooler = xcalloc(1, sizeof(*spooler));

    *spooler = (struct spooler){.spool = spool, .added_fd = added_fd, .log = log};
    pthread_mutex_init(&spooler->lock, NULL);
    pthread_cond_init(&spooler->has_work, NULL);
    pthread_cond_init(&spooler->has_room, NULL);

    int number = pthread_create(&spooler->thread, NULL, run, spooler);

    if (number)
        free_spooler(TAKE(spooler));
    *started = spooler;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

void spooler_await_room(struct spooler *spooler)
{
    pthread_mutex_lock(&spooler->lock);
    while (spooler->queued == QUEUE_LIMIT)
        pthread_cond_wait(&spooler->has_room, &spooler->lock);
    pthread_mutex_unlock(&spooler->lock);
}

void spooler_add(struct spooler *spooler, struct batch *batch)
{
    pthread_mutex_lock(&spooler->lock);
    if (spooler->queued < QUEUE_LIMIT) {
        spooler->queue[spooler->queued++] = TAKE(batch);
    } else {
        spooler->overflow += batch_samples(batch) + batch->lost;
        spooler->turned_away += batch_samples(batch);
    }
    pthread_mutex_unlock(&spooler->lock);
    pthread_cond_signal(&spooler->has_work);
    batch_free(batch);
}

uint64_t spooler_finish(struct spooler *spooler)
{
    if (!spooler)
        return 0;
    pthread_mutex_lock(&spooler->lock);
    spooler->should_end = true;
    pthread_mutex_unlock(&spooler->lock);
    pthread_cond_signal(&spooler->has_work);
    pthread_join(spooler->thread, NULL);

    uint64_t lost = spooler->lost + spooler->turned_away;

    free_spooler(spooler);
    return lost;
}
