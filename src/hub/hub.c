/* The hub's life, and its keeper: the thread that accepts agents, frees finished peers and tells of
 * changes to the lists. */
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/thread.h"
#include "hub/archive.h"
#include "hub/fleet.h"
#include "hub/peer.h"
#include "hub/recordings.h"
#include "hub/settings.h"
#include "hub/trace_runs.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

static const uint64_t LIST_EVENT_INTERVAL_NS = 100 * NS_PER_MS;
static const uint64_t ACCEPT_PAUSE_NS = 20 * NS_PER_MS;
static const uint64_t REFUSAL_PERIOD_NS = 10 * NS_PER_SECOND;

enum {
    UNPROVED_PEER_LIMIT = 256,
    REFUSALS_PER_PERIOD = 20,
};

bool hub_wait(struct hub *hub, uint64_t deadline_ns)
{
    return condition_wait_until(&hub->changed, &hub->lock, deadline_ns);
}

void hub_note_devices(struct hub *hub)
{
    hub->have_devices_changed = true;
    eventfd_write(hub->keeper_wake_fd, 1);
}

void hub_note_recordings(struct hub *hub)
{
    hub->have_recordings_changed = true;
    eventfd_write(hub->keeper_wake_fd, 1);
}

void hub_log(struct hub *hub, const char *format, ...)
{
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(line);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    text_append_printable(&line, buffer_string(&text));
    if (hub->listener.on_log)
        hub->listener.on_log(hub->listener.context, buffer_string(&line));
}

static unsigned count_refusal(struct hub *hub)
{
    uint64_t period = clock_now(CLOCK_MONOTONIC) / REFUSAL_PERIOD_NS;
    HOLD_MUTEX(&hub->lock);

    if (period != hub->refusal_period)
        hub->refusals = 0;
    hub->refusal_period = period;
    return ++hub->refusals;
}

void hub_log_refusal(struct hub *hub, const char *address, const char *reason)
{
    unsigned count = count_refusal(hub);

    if (count <= REFUSALS_PER_PERIOD)
        hub_log(hub, "refused %s: %s", address, reason);
    if (count == REFUSALS_PER_PERIOD + 1)
        hub_log(hub, "more peers are being refused; they are not listed for some seconds");
}

char *hub_error_line(const struct error *error)
{
    SCOPED_BUFFER(line);

    text_append_printable(&line, error->message);
    if (error->hint) {
        buffer_append_string(&line, "; try: ");
        text_append_printable(&line, error->hint);
    }
    return buffer_take_string(&line);
}

static bool is_unproved(const struct peer *peer)
{
    return peer->origin == ORIGIN_ACCEPTED && !peer->device && !peer->is_cancelled &&
           !peer->is_done;
}

static uint64_t host_key(const struct peer *peer)
{
    const char *colon = strrchr(peer->address, ':');

    return hash_bytes(peer->address, colon ? (size_t)(colon - peer->address) : 0, 0) >> 1;
}

/* A newcomer is never turned away. It takes the place of a peer from the host that has the most:
 * the oldest silent one, or else the oldest. */
static void make_room(struct hub *hub)
{
    SCOPED_MAP(by_host);
    struct peer *victim = NULL;
    uint64_t highest = 0;
    size_t count = 0;

    VECTOR_EACH (peer, &hub->peers) {
        if (is_unproved(*peer)) {
            map_insert(&by_host, host_key(*peer))->number++;
            count++;
        }
    }
    VECTOR_EACH (peer, &hub->peers) {
        if (count < UNPROVED_PEER_LIMIT || !is_unproved(*peer))
            continue;

        uint64_t score = 2 * map_find(&by_host, host_key(*peer))->number + !(*peer)->has_spoken;

        if (score > highest) {
            highest = score;
            victim = *peer;
        }
    }
    if (victim)
        peer_cancel(victim);
}

static struct error *start_accepted(struct hub *hub, int fd)
{
    char address[ADDRESS_TEXT_SIZE];
    HOLD_MUTEX(&hub->lock);

    socket_peer_text(fd, address);
    make_room(hub);
    return peer_start(peer_new(hub, ORIGIN_ACCEPTED, address, fd));
}

/* Returns false when it could not, as for want of descriptors. */
static bool accept_peer(struct hub *hub)
{
    int fd = socket_accept(hub->agent_listener);
    struct error *error = fd >= 0           ? start_accepted(hub, fd)
                          : errno == EMFILE ? error_system(errno, "accept")
                                            : NULL;

    if (error)
        hub_log_refusal(hub, "a peer", error->message);
    return !failed(error) && fd >= 0;
}

/* Returns whether the keeper has more to do. */
static bool free_finished_peers(struct hub *hub)
{
    HOLD_MUTEX(&hub->lock);
    size_t kept = 0;

    VECTOR_EACH (peer, &hub->peers) {
        if ((*peer)->is_done && (*peer)->commands.count == 0) {
            pthread_join((*peer)->thread, NULL);
            peer_free(*peer);
        } else {
            hub->peers.items[kept++] = *peer;
        }
    }
    hub->peers.count = kept;
    if (hub->is_shut_down)
        fd_close(&hub->agent_listener);
    return !hub->is_shut_down || kept > 0;
}

static bool read_flag(struct hub *hub, bool *flag, bool clears)
{
    HOLD_MUTEX(&hub->lock);
    bool was_set = *flag;

    *flag &= !clears;
    return was_set;
}

/* Takes `data`. */
static void send_to_all(const struct hub_listener *listener, const char *name, json_t *data)
{
    if (listener->on_event)
        listener->on_event(listener->context, name, NULL, false, data);
    json_decref(data);
}

/* Returns when to call it again. */
static uint64_t announce_lists(struct hub *hub, uint64_t *earliest_ns)
{
    uint64_t now_ns = clock_now(CLOCK_MONOTONIC);
    bool may_send = now_ns >= *earliest_ns;
    bool has_devices = read_flag(hub, &hub->have_devices_changed, may_send);
    bool has_recordings = read_flag(hub, &hub->have_recordings_changed, may_send);

    if (!has_devices && !has_recordings)
        return UINT64_MAX;
    if (!may_send)
        return *earliest_ns;
    *earliest_ns = now_ns + LIST_EVENT_INTERVAL_NS;
    if (has_devices) {
        json_t *list = hub_list_devices(hub);

        /* A long list is sent less often. */
        *earliest_ns += 5 * NS_PER_MS * json_array_size(json_object_get(list, "devices"));
        send_to_all(&hub->listener, "devices", list);
    }
    if (has_recordings)
        send_to_all(&hub->listener, "sessions", json_object());
    return UINT64_MAX;
}

static void *keep(void *context)
{
    struct hub *hub = context;
    uint64_t earliest_event_ns = 0;
    eventfd_t count;

    while (free_finished_peers(hub)) {
        struct pollfd polled[] = {{hub->keeper_wake_fd, POLLIN, 0},
                                  {hub->agent_listener, POLLIN, 0}};

        poll(polled, COUNT_OF(polled), clock_timeout_ms(announce_lists(hub, &earliest_event_ns)));
        eventfd_read(hub->keeper_wake_fd, &count);
        if (polled[1].revents && !accept_peer(hub))
            poll(NULL, 0, (int)(ACCEPT_PAUSE_NS / NS_PER_MS));
    }
    return NULL;
}

static struct error *start_hub(struct hub *hub, const struct hub_options *options)
{
    if (hub->keeper_wake_fd < 0)
        return error_system(EMFILE, "cannot start");
    TRY(settings_new(options, &hub->settings));
    TRY(archive_create(hub->folder));

    int number = pthread_create(&hub->keeper, NULL, keep, hub);

    hub->has_keeper = number == 0;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

struct error *hub_open(const struct hub_options *options, struct hub **hub)
{
    struct hub *opened = xmalloc(sizeof(*opened));

    *opened = (struct hub){
        .folder = xstrdup(options->sessions_dir),
        .allows_plaintext = options->allows_plaintext,
        .allows_trace = options->allows_trace,
        .agent_port = options->agent_listener < 0 ? 0 : socket_own_port(options->agent_listener),
        .listener = options->listener,
        .agent_listener = options->agent_listener,
        .keeper_wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
    };
    replace_text(&opened->pairing_code, options->pairing_code);
    pthread_mutex_init(&opened->lock, NULL);
    condition_init_monotonic(&opened->changed);
    devices_init(opened);

    struct error *error = start_hub(opened, options);

    if (!error)
        error = fleet_start(opened, &options->store);
    if (error) {
        hub_close(opened);
        return error;
    }
    if (opened->allows_plaintext && opened->pairing_code && opened->agent_port)
        hub_log(opened, "warning: with --allow-plaintext, whoever reaches the agents' port and "
                        "claims to be a PerfLens agent is told the pairing code");
    *hub = opened;
    return NULL;
}

/* Nothing could carry on this machine's capture later, so it is given its end. */
static void stop_local_capture(struct hub *hub)
{
    bool had_link;

    error_free(hub_disconnect(hub, LOCAL_DEVICE, &had_link));
}

void hub_shut_down(struct hub *hub)
{
    if (!hub->has_keeper)
        return;
    stop_local_capture(hub);
    fleet_stop(hub);
    pthread_mutex_lock(&hub->lock);
    hub->is_shut_down = true;
    VECTOR_EACH (peer, &hub->peers)
        peer_cancel(*peer);
    pthread_mutex_unlock(&hub->lock);
    eventfd_write(hub->keeper_wake_fd, 1);
    pthread_join(hub->keeper, NULL);
    hub->has_keeper = false;
}

void hub_close(struct hub *hub)
{
    if (!hub)
        return;
    hub_shut_down(hub);
    fleet_free(hub);
    runs_free_all(hub);
    recordings_free_all(hub);
    devices_free_all(hub);
    settings_free(hub->settings);
    VECTOR_FREE(&hub->peers);
    fd_close(&hub->agent_listener);
    fd_close(&hub->keeper_wake_fd);
    pthread_cond_destroy(&hub->changed);
    pthread_mutex_destroy(&hub->lock);
    free(hub->shown_recording);
    free(hub->pairing_code);
    free(hub->folder);
    free(hub);
}

void hub_replay_state(struct hub *hub, const struct hub_listener *listener)
{
    devices_announce_all(hub, listener);
    send_to_all(listener, "devices", hub_list_devices(hub));
}
