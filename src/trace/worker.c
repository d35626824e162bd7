#include "trace/worker.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/thread.h"

#include <pthread.h>
#include <sys/eventfd.h>

enum {
    QUEUE_LIMIT = 256 * KIB,
    ERROR_TEXT_LIMIT = 1 * MIB,
};

/* In NEWS_ENDED, after the status. Error numbers differ between machines. */
enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED,
    OUTCOME_NOT_ALLOWED,
    OUTCOME_BUSY,
};

struct news {
    enum trace_news_kind kind;
    struct buffer content;
};

struct trace_worker {
    struct trace_parcel *parcel;
    pthread_t thread;
    bool has_thread;
    int news_fd;
    int wake_fd; /* the job's */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    VECTOR(struct news) queue;
    size_t queued_size;
    struct trace_hosting hosting;
    bool may_proceed;
    unsigned interrupts; /* or TRACE_ABANDONED */
    sigset_t signals;
};

static struct trace_worker *lock(struct trace_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    return worker;
}

static void unlock(struct trace_worker **worker)
{
    pthread_mutex_unlock(&(*worker)->lock);
}

#define LOCKED(name, worker) CLEANUP(unlock) struct trace_worker *name = lock(worker)

static struct error *check_wanted(const struct trace_worker *worker)
{
    return worker->interrupts == TRACE_ABANDONED ? error_new("the run was abandoned") : NULL;
}

/* With the lock held. */
static void enqueue(struct trace_worker *worker, enum trace_news_kind kind, const void *data,
                    size_t size)
{
    bool is_first = worker->queue.count == 0;

    if (is_first)
        eventfd_write(worker->news_fd, 1);
    if (is_first || VECTOR_LAST(&worker->queue).kind != kind ||
        VECTOR_LAST(&worker->queue).content.size + size > NEWS_SIZE_LIMIT)
        VECTOR_PUSH(&worker->queue, (struct news){.kind = kind});
    buffer_append(&VECTOR_LAST(&worker->queue).content, data, size);
    worker->queued_size += size;
}

static struct error *tell(void *context, enum trace_news_kind kind, const void *data, size_t size)
{
    LOCKED(worker, context);

    while (worker->queued_size >= QUEUE_LIMIT && worker->interrupts != TRACE_ABANDONED)
        pthread_cond_wait(&worker->changed, &worker->lock);
    TRY(check_wanted(worker));
    enqueue(worker, kind, data, size);
    return NULL;
}

static struct error *write_stream(void *context, enum trace_stream stream, const void *data,
                                  size_t size)
{
    for (size_t done = 0; done < size; done += NEWS_SIZE_LIMIT)
        TRY(tell(context, (enum trace_news_kind)stream, (const char *)data + done,
                 size - done < NEWS_SIZE_LIMIT ? size - done : NEWS_SIZE_LIMIT));
    return NULL;
}

static unsigned count_interrupts(void *context)
{
    LOCKED(worker, context);

    return worker->interrupts;
}

static struct error *prepare(void *context, const sigset_t *signals, struct trace_hosting *hosting)
{
    SCOPED_BUFFER(numbers);

    for (int number = 1; number < NSIG; number++)
        if (sigismember(signals, number) == 1)
            buffer_append_byte(&numbers, (uint8_t)number);
    TRY(tell(context, NEWS_COMPILED, numbers.data, numbers.size));

    LOCKED(worker, context);

    while (!worker->may_proceed && worker->interrupts != TRACE_ABANDONED)
        pthread_cond_wait(&worker->changed, &worker->lock);
    *hosting = worker->hosting;
    hosting->fds[0] = worker->wake_fd;
    hosting->fds[1] = -1;
    return check_wanted(worker);
}

static struct error *note(void *context, enum trace_moment moment)
{
    return tell(context, moment == TRACE_ATTACHED ? NEWS_ATTACHED : NEWS_STOPPING, NULL, 0);
}

static int take_signal(void *context)
{
    LOCKED(worker, context);

    eventfd_read(worker->wake_fd, &(eventfd_t){0});
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&worker->signals, number) == 1) {
            sigdelset(&worker->signals, number);
            return number;
        }
    }
    return 0;
}

static void *work(void *context)
{
    const struct trace_host host = {
        .sink = {write_stream, count_interrupts, context, .is_elsewhere = true},
        .prepare = prepare,
        .note = note,
        .take_signal = take_signal,
    };
    SCOPED_BUFFER(ending);
    int status = 0;

    /* A capture raises that of our starter, and a script's commands must not inherit it. */
    thread_restore_priority();

    struct error *error =
        trace_job_do(&((struct trace_worker *)context)->parcel->order, &host, &status);

    trace_ending_encode(&ending, status, error ? error_numbered(0, error) : NULL);
    error_free(error);

    LOCKED(worker, context);

    enqueue(worker, NEWS_ENDED, ending.data, ending.size);
    return NULL;
}

struct error *trace_worker_start(struct trace_parcel *parcel, struct trace_worker **started)
{
    struct trace_worker *worker = xmalloc(sizeof(*worker));

    *worker = (struct trace_worker){
        .parcel = parcel,
        .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };

    int number = worker->news_fd < 0 || worker->wake_fd < 0
                     ? errno
                     : pthread_create(&worker->thread, NULL, work, worker);

    worker->has_thread = !number;
    if (number)
        trace_worker_free(TAKE(worker));
    *started = worker;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

static void drop_news(struct trace_worker *worker)
{
    VECTOR_EACH (news, &worker->queue)
        buffer_deinit(&news->content);
    VECTOR_FREE(&worker->queue);
}

void trace_worker_free(struct trace_worker *worker)
{
    if (!worker)
        return;
    trace_worker_abandon(worker);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    drop_news(worker);
    fd_close(&worker->news_fd);
    fd_close(&worker->wake_fd);
    trace_parcel_deinit(worker->parcel);
    free(worker->parcel);
    free(worker);
}

int trace_worker_fd(const struct trace_worker *worker)
{
    return worker->news_fd;
}

/* With the lock held. */
static struct news dequeue(struct trace_worker *worker)
{
    struct news news = worker->queue.items[0];

    memmove(worker->queue.items, worker->queue.items + 1, --worker->queue.count * sizeof(news));
    worker->queued_size -= news.content.size;
    if (!worker->queue.count)
        eventfd_read(worker->news_fd, &(eventfd_t){0});
    pthread_cond_signal(&worker->changed);
    return news;
}

bool trace_worker_take_news(struct trace_worker *given, enum trace_news_kind *kind,
                            struct buffer *content)
{
    LOCKED(worker, given);

    if (!worker->queue.count)
        return false;

    struct news news = dequeue(worker);

    *kind = news.kind;
    buffer_append(content, news.content.data, news.content.size);
    buffer_deinit(&news.content);
    return true;
}

void trace_worker_proceed(struct trace_worker *given, struct trace_hosting hosting)
{
    LOCKED(worker, given);

    worker->hosting = hosting;
    worker->may_proceed = true;
    pthread_cond_signal(&worker->changed);
}

void trace_worker_interrupt(struct trace_worker *given)
{
    LOCKED(worker, given);

    worker->interrupts += worker->interrupts != TRACE_ABANDONED;
    eventfd_write(worker->wake_fd, 1);
}

void trace_worker_signal(struct trace_worker *given, int number)
{
    LOCKED(worker, given);

    sigaddset(&worker->signals, number);
    eventfd_write(worker->wake_fd, 1);
}

void trace_worker_abandon(struct trace_worker *given)
{
    LOCKED(worker, given);

    worker->interrupts = TRACE_ABANDONED;
    while (worker->queue.count && worker->queue.items[0].kind != NEWS_ENDED) {
        struct news news = dequeue(worker);

        buffer_deinit(&news.content);
    }
    pthread_cond_signal(&worker->changed);
    eventfd_write(worker->wake_fd, 1);
}

void trace_ending_encode(struct buffer *out, int status, const struct error *error)
{
    buffer_append_byte(out, (uint8_t)status);
    buffer_append_byte(out, !error                    ? OUTCOME_DONE
                            : error->number == EACCES ? OUTCOME_NOT_ALLOWED
                            : error->number == EBUSY  ? OUTCOME_BUSY
                                                      : OUTCOME_FAILED);
    if (error)
        buffer_printf(out, "%.*s%c%.*s%c", ERROR_TEXT_LIMIT, error->message, '\0', ERROR_TEXT_LIMIT,
                      error->hint ? error->hint : "", '\0');
}

struct error *trace_ending_decode(const void *data, size_t size, int *status)
{
    struct reader reader = reader_of(data, size, false);

    *status = reader_u8(&reader);

    uint8_t outcome = reader_u8(&reader);

    if (outcome == OUTCOME_DONE && !reader.failed)
        return NULL;

    const char *message = reader_string(&reader), *hint = reader_string(&reader);
    struct error *error = error_new("%s", reader.failed ? "the run's outcome is damaged" : message);

    error->number = outcome == OUTCOME_NOT_ALLOWED ? EACCES : outcome == OUTCOME_BUSY ? EBUSY : 0;
    return *hint ? error_hint(error, "%s", hint) : error;
}
