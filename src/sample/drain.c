#include "sample/drain.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "sample/history.h"
#include "sys/perf_features.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    QUIET_WAIT_MS = 100,
    /* When samples are taken on a timer anyway, or most arrive already walked. Each wake-up starts
     * with cold caches, and costs as much as dozens of samples. */
    RELAXED_WAIT_MS = 1000,
    /* After a record of history, later ones wait this long, so that a build does not wake us for
     * each. It is short so that files are opened while their processes live. */
    BUSY_WAIT_MS = 4,
    /* The same after history that was only of processes outside the target. */
    STRANGERS_WAIT_MS = 20,
    /* And for a lasting request. Most short processes are over by then, and their files are opened
     * as their parents see them. */
    LASTING_WAIT_MS = 80,
    LOOKING_WAIT_MS = 10,
    RECENT_SAMPLES = 256,
};

/* Beyond this the rings are left to overflow, which the kernel counts. */
static const size_t BATCH_LIMIT = 16 * MIB;
static const size_t FRUGAL_BATCH_LIMIT = MIB;
/* That limit is less than the rings hold, so they are emptied by slices of time. */
static const uint64_t FRUGAL_SLICE_NS = 8 * NS_PER_MS;

struct drain {
    struct session *session;
    const struct backend *backend;
    int ready_fd;
    int stop_fd;
    pthread_t thread;
    bool is_running;

    pthread_mutex_t lock; /* over what follows */
    int64_t clock_offset_ns;
    uint64_t clock_measured_ns;
    uint64_t drained_ns; /* the rings hold nothing older */
    bool is_behind;
    struct record_batch batch;
    bool has_history; /* in the batch */
    struct buffer scratch;
    /* How many of the latest samples the kernel could walk, and could not. */
    size_t walked;
    size_t unwalked;
};

static void count_other(struct session *session, const struct perf_event_header *header)
{
    struct reader body = perf_record_body(header);

    reader_u64(&body);
    if (header->type == PERF_RECORD_LOST)
        session->reported_lost += reader_u64(&body);
    else if (header->type == PERF_RECORD_THROTTLE)
        session->throttles++;
    else if (header->type == PERF_RECORD_SWITCH && header->misc & PERF_RECORD_MISC_SWITCH_OUT)
        session->switches++;
}

static void keep_sample(struct drain *drain, const struct perf_event_header *header,
                        struct record *record)
{
    /* The kernel writes it after every other field that we ask for. */
    if (record->type == RECORD_SAMPLE && drain->session->request.notes_cgroups)
        record->sample.cgroup = perf_record_last_word(header);
    VECTOR_PUSH(&drain->batch.records, *record);
    if (record->type != RECORD_SAMPLE)
        return;
    drain->walked += !record->sample.needs_walk;
    drain->unwalked += record->sample.needs_walk;
    if (drain->walked + drain->unwalked > RECENT_SAMPLES) {
        drain->walked /= 2;
        drain->unwalked /= 2;
    }
}

static void drain_samples(struct drain *drain, struct cpu_rings *rings, uint64_t until_ns)
{
    struct perf_ring *ring = &rings->samples;

    perf_ring_refresh(ring);
    for (const struct perf_event_header *header;
         (header = perf_ring_peek(ring, &drain->scratch));) {
        struct reader body = perf_record_body(header);
        struct record record = {.type = RECORD_SAMPLE, .task = perf_record_read_task(&body)};

        record.time_ns = reader_u64(&body) + (uint64_t)drain->clock_offset_ns;
        if (header->type != PERF_RECORD_SAMPLE)
            count_other(drain->session, header);
        else if (record.time_ns >= until_ns)
            break;
        else if (drain->backend->decode(drain->session, rings->cpu, &body, &drain->batch, &record))
            keep_sample(drain, header, &record);
        ring->position += header->size;
        perf_ring_release(ring);
    }
}

static bool is_of_stranger(const struct drain *drain, const struct record *record)
{
    /* A new process is not marked as a member until after its fork is reported. */
    uint32_t pid = record->type == RECORD_FORK ? record->parent.pid : record->task.pid;

    return record->type != RECORD_HISTORY_LOST && drain->backend->is_stranger &&
           drain->backend->is_stranger(drain->session, pid);
}

static void wait_at_most(int *wait_ms, int limit_ms)
{
    if (*wait_ms > limit_ms)
        *wait_ms = limit_ms;
}

static void drain_history(struct drain *drain, struct perf_ring *ring, uint64_t until_ns,
                          int *wait_ms)
{
    perf_ring_refresh(ring);
    /* Strangers must not fill the ring either. */
    if (ring->end - ring->position > ring->size / 8)
        wait_at_most(wait_ms, BUSY_WAIT_MS);
    for (const struct perf_event_header *header; (header = perf_ring_peek(ring, &drain->scratch));
         ring->position += header->size) {
        struct record record = {.time_ns = history_time(header) + (uint64_t)drain->clock_offset_ns};
        size_t bytes_before = drain->batch.bytes.size;

        if (record.time_ns >= until_ns)
            break;
        if (header->type == PERF_RECORD_LOST && drain->session->request.mode != MODE_CPU)
            count_other(drain->session, header);
        if (history_decode_switch(header, &record)) {
            VECTOR_PUSH(&drain->batch.records, record);
            wait_at_most(wait_ms, BUSY_WAIT_MS);
        } else if (history_decode(header, &drain->batch, &record) &&
                   !is_of_stranger(drain, &record)) {
            VECTOR_PUSH(&drain->batch.records, record);
            drain->has_history = true;
            wait_at_most(wait_ms,
                         drain->session->request.is_lasting ? LASTING_WAIT_MS : BUSY_WAIT_MS);
        } else {
            drain->batch.bytes.size = bytes_before;
            wait_at_most(wait_ms, STRANGERS_WAIT_MS);
        }
    }
    perf_ring_release(ring);
}

static bool may_fill_batch(struct drain *drain)
{
    size_t size = record_batch_size(&drain->batch);

    VECTOR_EACH (rings, &drain->session->rings) {
        perf_ring_refresh(&rings->samples);
        size += rings->samples.end - rings->samples.position;
    }
    return size > FRUGAL_BATCH_LIMIT;
}

/* Whatever caused a record from before `now` was written before `now`, on whichever CPU. So a batch
 * never needs anything from the next. Returns how long to wait before the next time. */
static int drain_all(struct drain *drain)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool is_relaxed = drain->session->request.is_polled || drain->walked > 16 * drain->unwalked;
    int wait_ms = is_relaxed ? RELAXED_WAIT_MS : QUIET_WAIT_MS;

    if (drain->session->clock_drifts && now - drain->clock_measured_ns >= NS_PER_SECOND) {
        perf_measure_clock(&drain->clock_offset_ns);
        drain->clock_measured_ns = now;
    }
    do {
        bool is_sliced = drain->session->request.is_frugal && may_fill_batch(drain);

        drain->drained_ns = is_sliced && drain->drained_ns + FRUGAL_SLICE_NS < now
                                ? drain->drained_ns + FRUGAL_SLICE_NS
                                : now;
        VECTOR_EACH (rings, &drain->session->rings) {
            drain_samples(drain, rings, drain->drained_ns);
            drain_history(drain, &rings->history, drain->drained_ns, &wait_ms);
        }
        drain->is_behind = drain->drained_ns < now;
    } while (drain->is_behind && record_batch_size(&drain->batch) < FRUGAL_BATCH_LIMIT);
    return drain->is_behind ? BUSY_WAIT_MS : wait_ms;
}

static bool should_wake_owner(const struct drain *drain)
{
    if (drain->session->misses_wait_stacks)
        return true;
    if (!drain->session->request.is_frugal)
        return drain->batch.records.count > 0;
    return drain->has_history || record_batch_size(&drain->batch) > FRUGAL_BATCH_LIMIT / 4;
}

static void *run(void *context)
{
    struct drain *drain = context;
    size_t limit = drain->session->request.is_frugal ? FRUGAL_BATCH_LIMIT : BATCH_LIMIT;
    SCOPED_VECTOR(struct pollfd) fds = {0};

    thread_raise_priority();
    VECTOR_PUSH(&fds, (struct pollfd){drain->stop_fd, POLLIN, 0});
    VECTOR_EACH (rings, &drain->session->rings)
        VECTOR_PUSH(&fds, (struct pollfd){rings->samples.fd, POLLIN, 0});

    size_t count_without_history = fds.count;

    VECTOR_EACH (rings, &drain->session->rings)
        VECTOR_PUSH(&fds, (struct pollfd){rings->history.fd, POLLIN, 0});
    for (int wait_ms = QUIET_WAIT_MS; !fds.items[0].revents;) {
        size_t count = wait_ms < QUIET_WAIT_MS ? count_without_history : fds.count;

        if (drain->session->misses_wait_stacks)
            wait_at_most(&wait_ms, LOOKING_WAIT_MS);
        poll(fds.items, count, wait_ms);
        pthread_mutex_lock(&drain->lock);
        wait_ms = record_batch_size(&drain->batch) < limit ? drain_all(drain) : BUSY_WAIT_MS;

        bool is_ready = should_wake_owner(drain);

        pthread_mutex_unlock(&drain->lock);
        if (is_ready)
            eventfd_write(drain->ready_fd, 1);
    }
    return NULL;
}

struct error *drain_start(struct session *session, const struct backend *backend,
                          struct drain **started)
{
    struct drain *drain = xcalloc(1, sizeof(*drain));

    *started = drain;
    drain->session = session;
    drain->backend = backend;
    drain->drained_ns = clock_now(CLOCK_MONOTONIC);
    drain->clock_offset_ns = session->clock_offset_ns;
    drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->stop_fd = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&drain->lock, NULL);

    int number = drain->ready_fd < 0 || drain->stop_fd < 0
                     ? errno
                     : pthread_create(&drain->thread, NULL, run, drain);

    drain->is_running = number == 0;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

int drain_fd(const struct drain *drain)
{
    return drain->ready_fd;
}

bool drain_take(struct drain *drain, bool up_to_now, struct record_batch *batch)
{
    struct record_batch used = *batch;
    eventfd_t unused;

    used.records.count = used.bytes.size = 0;
    eventfd_read(drain->ready_fd, &unused);
    pthread_mutex_lock(&drain->lock);
    if (up_to_now)
        drain_all(drain);
    *batch = drain->batch;
    drain->batch = used;
    drain->has_history = false;

    bool is_up_to_date = !drain->is_behind;

    pthread_mutex_unlock(&drain->lock);
    record_batch_sort(batch);
    return is_up_to_date;
}

void drain_hold(struct drain *drain)
{
    pthread_mutex_lock(&drain->lock);
}

void drain_release(struct drain *drain)
{
    pthread_mutex_unlock(&drain->lock);
}

void drain_free(struct drain *drain)
{
    if (!drain)
        return;
    if (drain->is_running) {
        eventfd_write(drain->stop_fd, 1);
        pthread_join(drain->thread, NULL);
    }
    pthread_mutex_destroy(&drain->lock);
    record_batch_deinit(&drain->batch);
    buffer_deinit(&drain->scratch);
    fd_close(&drain->ready_fd);
    fd_close(&drain->stop_fd);
    free(drain);
}
