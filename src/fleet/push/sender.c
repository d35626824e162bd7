#include "fleet/push/sender.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/random.h"
#include "format/wording.h"

#include <ctype.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

static const uint64_t FIRST_BACKOFF_NS = NS_PER_SECOND;
static const uint64_t LONGEST_BACKOFF_NS = 120 * NS_PER_SECOND;
static const uint64_t INTERVALS_IN_BACKOFF = 2;

enum {
    /* A failure is said once, unless more than this many kinds take turns. */
    REMEMBERED_FAILURES = 8
};

enum signal_fd {
    ADDED,
    FLUSH,
    CANCEL,
    ENDED,
    SIGNAL_COUNT
};

struct sender {
    struct push_log log;
    const struct destination_kind *kind;
    struct endpoint *endpoint;
    void *state;
    int fds[SIGNAL_COUNT];
    pthread_t thread;
    bool is_running;

    _Atomic uint64_t batches;
    _Atomic uint64_t samples;
    _Atomic uint64_t lost;

    /* The thread's own. */
    struct spool *spool;
    uint64_t interval_ns;
    uint64_t turn_ns; /* within each interval */
    uint64_t random;
    uint64_t backoff_ns; /* 0 while the store answers */
    uint64_t said[REMEMBERED_FAILURES];
    size_t said_count;
    bool is_up;
    uint64_t refused_samples; /* since it last took a batch */
};

static struct error *open_parts(struct sender *sender, struct endpoint_options options)
{
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        if ((sender->fds[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
            return error_system(errno, "cannot make an event descriptor");
    options.cancel_fd = sender->fds[CANCEL];
    TRY(random_fill(&sender->random, sizeof(sender->random)));
    TRY(destination_kind_of(options.url, &sender->kind));
    TRY(endpoint_open(&options, sender->kind->default_port, sender->kind->default_tls_port,
                      &sender->endpoint));
    return sender->kind->open(sender->endpoint, &sender->state);
}

struct error *sender_open(const struct endpoint_options *options, struct push_log log,
                          struct sender **opened)
{
    struct sender *sender = xcalloc(1, sizeof(*sender));

    sender->log = log;
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        sender->fds[i] = -1;

    struct error *error = open_parts(sender, *options);

    if (error)
        sender_close(TAKE(sender));
    *opened = sender;
    return error;
}

void sender_close(struct sender *sender)
{
    if (!sender)
        return;
    sender_stop(sender);
    if (sender->state)
        sender->kind->close(sender->state);
    endpoint_close(sender->endpoint);
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        fd_close(&sender->fds[i]);
    free(sender);
}

const char *sender_destination(const struct sender *sender)
{
    return endpoint_shown(sender->endpoint);
}

int sender_added_fd(const struct sender *sender)
{
    return sender->fds[ADDED];
}

static uint64_t random_below(struct sender *sender, uint64_t limit)
{
    sender->random = hash_combine(sender->random, limit);
    return sender->random % limit;
}

static bool is_raised(const struct sender *sender, enum signal_fd signal)
{
    return poll(&(struct pollfd){sender->fds[signal], POLLIN, 0}, 1, 0) > 0;
}

/* Returns at that time, or when it is to flush or to end, or when `other_fd` is readable. */
static void wait_until(const struct sender *sender, uint64_t deadline_ns, int other_fd)
{
    struct pollfd fds[] = {
        {sender->fds[FLUSH], POLLIN, 0}, {sender->fds[CANCEL], POLLIN, 0}, {other_fd, POLLIN, 0}};

    while (poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_ns)) <= 0 &&
           clock_now(CLOCK_MONOTONIC) < deadline_ns)
        continue;
}

/* Numbers in a server's message, such as times and the ids of queries, do not make it news. */
static bool is_news(struct sender *sender, const struct error *error)
{
    const size_t status_length = sizeof("the server answered 500");
    uint64_t hash = 0;

    for (size_t i = 0; error->message[i]; i++)
        if (i < status_length || !isxdigit((unsigned char)error->message[i]))
            hash = hash_combine(hash, (uint8_t)error->message[i]);
    for (size_t i = 0; i < sender->said_count && i < REMEMBERED_FAILURES; i++)
        if (sender->said[i] == hash)
            return false;
    sender->said[sender->said_count++ % REMEMBERED_FAILURES] = hash;
    return true;
}

static void tell_of_refusals(struct sender *sender)
{
    if (sender->refused_samples)
        sender->log.notice("%s samples were lost in batches that the store refused",
                           figure_count(sender->refused_samples).text);
    sender->refused_samples = 0;
}

static void note_success(struct sender *sender, const struct batch *batch)
{
    tell_of_refusals(sender);
    if (!sender->is_up)
        sender->log.notice("%s is taking batches", sender_destination(sender));
    sender->is_up = true;
    sender->said_count = 0;
    sender->batches++;
    sender->samples += batch_samples(batch);
}

/* Takes the error. */
static void note_failure(struct sender *sender, struct error *error, bool is_refused)
{
    const char *destination = sender_destination(sender);

    if (!is_raised(sender, CANCEL) && is_news(sender, error)) {
        error = is_refused
                    ? error_context(error, "%s refuses batches, so they are lost", destination)
                    : error_context(error, "batches wait in the spool, as sending to %s fails",
                                    destination);
        sender->log.error(error);
    }
    sender->is_up = false;
    error_free(error);
}

static enum spool_outcome send_batch(struct sender *sender, const struct batch *batch,
                                     uint64_t *taken)
{
    /* The spool then hands what it tells of to a later batch. */
    if (sender->kind->needs_samples && !batch->counts.count)
        return SPOOL_LOST;

    bool is_refused = false;
    struct error *error = sender->kind->send(sender->state, batch, &is_refused);

    if (!error) {
        note_success(sender, batch);
        return SPOOL_SENT;
    }
    note_failure(sender, error, is_refused);
    if (!is_refused)
        return SPOOL_KEPT;
    *taken = sender->kind->samples_taken ? sender->kind->samples_taken(sender->state) : 0;
    sender->samples += *taken;
    sender->refused_samples += batch_samples(batch) - *taken;
    sender->lost += batch_samples(batch) - *taken;
    return SPOOL_LOST;
}

static enum spool_outcome send_held(struct sender *sender, uint64_t samples, uint64_t *taken)
{
    CLEANUP(batch_deinit) struct batch batch;
    bool is_damaged;

    batch_init(&batch);

    struct error *error = spool_read(sender->spool, &batch, &is_damaged);

    if (!error)
        return send_batch(sender, &batch, taken);
    if (!is_damaged) {
        note_failure(sender, error, false);
        return SPOOL_KEPT;
    }
    sender->log.notice("%s samples were lost: %s", figure_count(samples).text, error->message);
    sender->lost += samples;
    error_free(error);
    return SPOOL_LOST;
}

/* Returns whether the spool is empty. */
static bool send_all(struct sender *sender)
{
    for (uint64_t samples; !is_raised(sender, CANCEL);) {
        eventfd_read(sender->fds[ADDED], &(eventfd_t){0});
        if (!spool_hold(sender->spool, &samples))
            return true;

        uint64_t taken = 0;
        enum spool_outcome outcome = send_held(sender, samples, &taken);

        spool_release(sender->spool, outcome, taken);
        if (outcome == SPOOL_KEPT)
            break;
        sender->backoff_ns = 0;
    }
    return false;
}

static void await_turn(const struct sender *sender)
{
    uint64_t passed_ns = clock_now(CLOCK_REALTIME) % sender->interval_ns;
    uint64_t wait_ns = (sender->turn_ns + sender->interval_ns - passed_ns) % sender->interval_ns;

    wait_until(sender, clock_now(CLOCK_MONOTONIC) + wait_ns, -1);
}

static void back_off(struct sender *sender)
{
    uint64_t longest_ns = INTERVALS_IN_BACKOFF * sender->interval_ns;

    clock_keep_earlier(&longest_ns, LONGEST_BACKOFF_NS);
    sender->backoff_ns = sender->backoff_ns ? 2 * sender->backoff_ns : FIRST_BACKOFF_NS;
    clock_keep_earlier(&sender->backoff_ns, longest_ns);

    uint64_t half_ns = sender->backoff_ns / 2;

    wait_until(sender, clock_now(CLOCK_MONOTONIC) + half_ns + random_below(sender, half_ns), -1);
}

static void *run(void *context)
{
    struct sender *sender = context;

    await_turn(sender);
    for (bool is_last = false; !is_last;) {
        is_last = is_raised(sender, FLUSH) || is_raised(sender, CANCEL);
        if (send_all(sender)) {
            wait_until(sender, UINT64_MAX, sender->fds[ADDED]);
            await_turn(sender);
        } else {
            back_off(sender);
        }
    }
    tell_of_refusals(sender);
    eventfd_write(sender->fds[ENDED], 1);
    return NULL;
}

struct error *sender_start(struct sender *sender, struct spool *spool, uint64_t interval_ns)
{
    if (sender->kind->keep_notes_in)
        TRY(sender->kind->keep_notes_in(sender->state, spool_path(spool)));
    sender->spool = spool;
    sender->interval_ns = interval_ns;
    sender->turn_ns = random_below(sender, interval_ns);

    int number = pthread_create(&sender->thread, NULL, run, sender);

    sender->is_running = number == 0;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

int sender_flush(struct sender *sender)
{
    eventfd_write(sender->fds[FLUSH], 1);
    return sender->fds[ENDED];
}

void sender_stop(struct sender *sender)
{
    if (!sender->is_running)
        return;
    eventfd_write(sender->fds[CANCEL], 1);
    pthread_join(sender->thread, NULL);
    sender->is_running = false;
}

struct sender_totals sender_totals(const struct sender *sender)
{
    return (struct sender_totals){sender->batches, sender->samples, sender->lost};
}
