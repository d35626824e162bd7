/* Reads a session's events, and sleeps between them.
 *
 * Waking a reader costs a probe more than sending the event does. So while events keep coming,
 * programs are told to wake nobody and the reader naps. Only after a nap with no event does it ask
 * to be woken. A program that read the flag just before that would not wake it, so the first sleep
 * is short, and none is long. */
#include "base/clock.h"
#include "trace/session_parts.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

enum {
    OUTPUT_BATCH = 64 * KIB,
    /* Telling the kernel of each event would fight over a cache line with every writer. */
    RELEASE_BATCH = 16 * KIB,
    OWN_FD_COUNT = 2,
};

static const uint64_t NAP_NS = 250 * NS_PER_US;
static const uint64_t FIRST_SLEEP_NS = 2 * NS_PER_MS;
static const uint64_t SLEEP_NS = 100 * NS_PER_MS;
/* Between notices of lost events, and between looks at the host's descriptors. */
static const uint64_t LOSS_PERIOD_NS = 100 * NS_PER_MS;
static const uint64_t PASS_NS = 50 * NS_PER_MS;
/* From exit() marking the state to its event being in the ring, if there was room for it. */
static const uint64_t EXIT_DELAY_NS = 50 * NS_PER_MS;

static void latch_exit_code(struct trace_session *session)
{
    struct trace_state *state = session->storage.state;

    if (!session->has_exit_code && shared_load(&state->has_exited)) {
        session->has_exit_code = true;
        session->exit_code = (int)(shared_load(&state->exit_code) & UINT8_MAX);
    }
}

void session_forget_exit(struct trace_session *session)
{
    shared_store(&session->storage.state->has_exited, 0);
    shared_store(&session->storage.state->exit_code, 0);
    session->has_exited = session->has_exit_code = false;
    session->exit_seen_at = 0;
}

struct error *session_run(struct trace_session *session, size_t index, uint64_t argument,
                          uint32_t *result)
{
    const char *pin = NULL;
    uint32_t unused;

    TRY(machine_run(session->machine, session->programs[index], argument, result ? result : &unused,
                    &pin));
    if (pin)
        buffer_printf(&session->output, "Program pinned to %s\n", pin);
    latch_exit_code(session);
    return NULL;
}

static bool must_flush(const struct trace_session *session)
{
    return session->messages.size || session->output.size >= OUTPUT_BATCH;
}

/* Stops early, after an event that can take long, once `deadline` has passed. */
static struct error *read_events(struct trace_session *session, uint64_t deadline)
{
    struct event_ring *ring = &session->ring;
    uint64_t released = ring->position, index;

    for (const uint8_t *event; (event = event_ring_next(ring));) {
        if (session->has_exited)
            continue;
        memcpy(&index, event, sizeof(index));

        const struct action *action = &session->plan->actions[index];
        bool is_slow = action->kind == ACTION_SYSTEM || action->kind == ACTION_CAT ||
                       action->kind >= ACTION_PRINT_MAP;

        if (action->kind == ACTION_SYSTEM && !session->options.holds_output)
            TRY(session_flush(session));
        session_carry_out(session, action, event + sizeof(index));
        if (is_slow || ring->position - released >= RELEASE_BATCH) {
            event_ring_release(ring);
            released = ring->position;
        }
        if (must_flush(session)) {
            TRY(session_flush(session));
            is_slow = true;
        }
        if (is_slow && clock_now(CLOCK_MONOTONIC) > deadline)
            break;
    }
    event_ring_release(ring);
    return NULL;
}

/* Actions that found the ring quite full. Their order is unknown, so the script's has to do. */
static struct error *make_up_for_misses(struct trace_session *session)
{
    for (size_t i = 0; i < session->plan->action_count; i++) {
        const struct action *action = &session->plan->actions[i];

        if (!action->missed_offset || action->kind == ACTION_EXIT)
            continue;

        uint64_t missed = shared_load(storage_word(&session->storage, action->missed_offset));

        for (; session->missed_done[i] < missed; session->missed_done[i]++) {
            if (!session->has_exited)
                session_carry_out(session, action, NULL);
            if (must_flush(session))
                TRY(session_flush(session));
        }
    }
    return NULL;
}

/* One look at everything that programs send. `*size` is how many bytes of events there were. */
static struct error *pass(struct trace_session *session, uint64_t now, uint64_t deadline,
                          size_t *size)
{
    bool is_exit_overdue = session->exit_seen_at && now > session->exit_seen_at + EXIT_DELAY_NS;

    *size = event_ring_refresh(&session->ring);
    TRY(read_events(session, deadline));
    if (session->ring.position == session->ring.end) {
        TRY(make_up_for_misses(session));
        /* An exit that found no room comes after all that is in the ring now. */
        session->has_exited |= is_exit_overdue;
    }
    latch_exit_code(session);
    if (session->has_exit_code && !session->exit_seen_at)
        session->exit_seen_at = now;
    if (session->packets)
        TRY(packets_save(session->packets));

    if (session_count_lost(session) > session->lost_reported && !session->capture &&
        now > session->lost_reported_at + LOSS_PERIOD_NS) {
        session_report_lost(session);
        session->lost_reported_at = now;
    }
    return NULL;
}

static struct error *flush_unless_held(struct trace_session *session)
{
    bool is_held = session->options.holds_output && !session->capture && !must_flush(session);

    return is_held ? NULL : session_flush(session);
}

struct error *session_drain(struct trace_session *session)
{
    size_t size;

    TRY(pass(session, clock_now(CLOCK_MONOTONIC), UINT64_MAX, &size));
    return flush_unless_held(session);
}

static void ask_for_waking(struct trace_session *session, bool wants_waking)
{
    uint64_t *flags = &session->storage.state->wakeup_flags;
    uint64_t wanted = wants_waking ? 0 : BPF_RB_NO_WAKEUP;

    /* A needless store would take the cache line from every writer. */
    if (shared_load(flags) != wanted)
        shared_store(flags, wanted);
}

/* Sets `*is_host_ready`. */
static struct error *wait_for(struct trace_session *session, struct pollfd *fds, size_t count,
                              uint64_t duration_ns, bool *is_host_ready)
{
    struct timespec timeout = {.tv_nsec = (long)duration_ns};
    bool wants_waking = duration_ns > NAP_NS;

    fds[0].fd = wants_waking ? session->storage.fds[MAP_EVENTS] : -1;
    ask_for_waking(session, wants_waking);

    int ready = ppoll(fds, count, &timeout, NULL);

    if (ready < 0 && errno != EINTR)
        return error_system(errno, "cannot wait for events");
    if (ready > 0)
        ask_for_waking(session, false);
    for (size_t i = OWN_FD_COUNT; ready > 0 && i < count; i++)
        *is_host_ready |= fds[i].revents != 0;
    return NULL;
}

struct error *trace_session_follow(struct trace_session *session, const int *host_fds, size_t count)
{
    struct pollfd fds[OWN_FD_COUNT + TRACE_HOST_FD_LIMIT] = {
        {.events = POLLIN},
        {.fd = session->packets ? packets_fd(session->packets) : -1, .events = POLLIN},
    };
    uint64_t pause_ns = 0;
    bool is_host_ready = false;

    for (size_t i = 0; i < count; i++)
        fds[OWN_FD_COUNT + i] = (struct pollfd){.fd = host_fds[i], .events = POLLIN};

    while (!trace_session_is_done(session) && !is_host_ready) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        size_t size;

        TRY(pass(session, now, now + PASS_NS, &size));
        if (session->has_exited)
            break;
        TRY(flush_unless_held(session));
        if (size)
            pause_ns = size > session->ring.size / 16 ? 0 : NAP_NS;
        else
            pause_ns = pause_ns <= NAP_NS ? FIRST_SLEEP_NS : SLEEP_NS;
        TRY(wait_for(session, fds, OWN_FD_COUNT + count, pause_ns, &is_host_ready));
    }
    return flush_unless_held(session);
}
