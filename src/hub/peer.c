#include "hub/peer.h"

#include "agent/agent.h"
#include "base/clock.h"
#include "base/file.h"
#include "format/json_values.h"
#include "hub/trace_runs.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

static const uint64_t GREETING_TIME_NS = 10 * NS_PER_SECOND;
static const uint64_t FIRST_PAUSE_NS = 250 * NS_PER_MS;
static const uint64_t LONGEST_PAUSE_NS = 5 * NS_PER_SECOND;
static const size_t HELLO_SIZE_LIMIT = 8 * KIB;

struct peer *peer_new(struct hub *hub, enum peer_origin origin, const char *address, int fd)
{
    struct peer *peer = xmalloc(sizeof(*peer));

    *peer = (struct peer){
        .hub = hub,
        .origin = origin,
        .address = xstrdup(address),
        .wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .fd = fd,
    };
    replace_text(&peer->pairing_code, origin == ORIGIN_LOCAL ? NULL : hub->pairing_code);
    return peer;
}

void peer_free(struct peer *peer)
{
    fd_close(&peer->fd);
    fd_close(&peer->wake_fd);
    VECTOR_FREE(&peer->commands);
    free(peer->address);
    free(peer->host);
    free(peer->pairing_code);
    free(peer);
}

void peer_cancel(struct peer *peer)
{
    peer->is_cancelled = true;
    eventfd_write(peer->wake_fd, 1);
    pthread_cond_broadcast(&peer->hub->changed);
}

static bool is_cancelled(struct peer *peer)
{
    HOLD_MUTEX(&peer->hub->lock);

    return peer->is_cancelled;
}

static struct error *cancellation(void)
{
    return error_numbered(ECANCELED, error_new("the link was closed at this end"));
}

struct error *peer_wait(struct peer *peer, int fd, short events, uint64_t due_ns)
{
    struct pollfd polled[] = {{peer->wake_fd, POLLIN, 0}, {fd, events, 0}};
    uint64_t own_due_ns = peer->is_linked ? intake_due_ns(peer->intake) : peer->greeting_due_ns;
    eventfd_t count;

    if (!peer->is_linked && clock_now(CLOCK_MONOTONIC) >= own_due_ns)
        return error_new("it did not greet us as an agent within %u s",
                         (unsigned)(GREETING_TIME_NS / NS_PER_SECOND));
    poll(polled, COUNT_OF(polled), clock_timeout_ms(own_due_ns < due_ns ? own_due_ns : due_ns));
    if (!polled[0].revents)
        return NULL;
    eventfd_read(peer->wake_fd, &count);
    return is_cancelled(peer) ? cancellation() : NULL;
}

/* Takes `result` or `error`. */
static void finish_errand(struct hub *hub, struct errand *errand, json_t *result,
                          struct error *error)
{
    errand->is_done = true;
    errand->result = result;
    errand->error = error;
    pthread_cond_broadcast(&hub->changed);
}

static void release_device(struct peer *peer)
{
    if (peer->device)
        TAKE(peer->device)->owner = NULL;
    pthread_cond_broadcast(&peer->hub->changed);
}

/* An agent may be back before its old link is known to be dead. That link's capture must be on disk
 * before this one carries it on. NULL when cancelled, or when there are too many devices. */
static struct device *take_device(struct peer *peer, const struct agent_identity *agent)
{
    struct device *device;

    release_device(peer);
    while (!peer->is_cancelled && (device = devices_find_agent(peer->hub, agent))) {
        if (!device->owner) {
            device->owner = peer;
            peer->device = device;
            return device;
        }
        if (!device->owner->is_cancelled)
            peer_cancel(device->owner);
        hub_wait(peer->hub, UINT64_MAX);
    }
    return NULL;
}

/* An old PerfLens agent has its secret in its hello. */
static json_t *public_hello(json_t *hello)
{
    json_t *shown = json_copy(hello);

    json_object_del(shown, "token");
    json_object_del(shown, "id");
    json_object_del(shown, "status");
    set_member(shown, "type", json_string("hello"));
    if (!json_is_object(json_object_get(shown, "platform")))
        set_member(shown, "platform", json_object());
    return shown;
}

static bool link_device(struct peer *peer, const struct agent_identity *agent, json_t *hello)
{
    struct hub *hub = peer->hub;
    HOLD_MUTEX(&hub->lock);
    struct device *device = take_device(peer, agent);

    if (!device)
        return false;
    replace_json(&device->hello, public_hello(hello));
    replace_text(&device->link_error, NULL);
    device->is_connected = peer->is_linked = true;
    if (peer->origin != ORIGIN_LOCAL) {
        replace_text(&device->address, peer->address);
        device->rank = ++hub->ticks;
    }
    /* It may be another agent, and none of these captures without a link. */
    if (!agent->is_unique) {
        replace_json(&device->state, NULL);
        replace_json(&device->metadata, NULL);
        health_history_release(device->health);
        device->health = health_history_new();
    }
    return true;
}

struct error *peer_adopt(struct peer *peer, struct agent_identity agent, json_t *hello)
{
    struct hub *hub = peer->hub;

    if (json_dumpb(hello, NULL, 0, JSON_COMPACT) > HELLO_SIZE_LIMIT)
        return error_new("its hello is larger than the limit of %zu KiB", HELLO_SIZE_LIMIT / KIB);
    if (!link_device(peer, &agent, hello))
        return error_new("the server is closing this link, or has as many devices as it allows");
    device_update_state(hub, peer->device, json_object_get(hello, "status"));
    device_connected(hub, peer->device);
    if (peer->origin != ORIGIN_LOCAL)
        hub_log(hub, "%s connected from %s%s", peer->device->id, peer->address,
                agent.is_unique ? "" : ", in plaintext");

    HOLD_MUTEX(&hub->lock);

    if (peer->first_link)
        finish_errand(hub, TAKE(peer->first_link), device_describe(peer->device), NULL);
    pthread_cond_broadcast(&hub->changed);
    return NULL;
}

json_t *peer_next_command(struct peer *peer)
{
    HOLD_MUTEX(&peer->hub->lock);

    VECTOR_EACH (errand, &peer->commands) {
        if (!(*errand)->is_sent) {
            (*errand)->is_sent = true;
            return json_incref((*errand)->command);
        }
    }
    return NULL;
}

void peer_take_reply(struct peer *peer, json_t *reply)
{
    HOLD_MUTEX(&peer->hub->lock);

    if (!json_is_boolean(json_object_get(reply, "ok")))
        set_member(reply, "ok", json_true());
    VECTOR_EACH (errand, &peer->commands) {
        if ((*errand)->is_done || !member_is(reply, "id", member_text((*errand)->command, "id")))
            continue;

        json_t *result = json_copy(reply);

        if (member_is((*errand)->command, "cmd", "start") &&
            json_is_true(json_object_get(reply, "ok")))
            json_object_set(result, "recording",
                            json_object_get(peer->device->metadata, "session_id"));
        finish_errand(peer->hub, *errand, result, NULL);
    }
}

void peer_take_health(struct peer *peer, json_t *value)
{
    CLEANUP(health_frame_deinit) struct health_frame frame;

    if (!health_frame_init(&frame, value))
        return;
    if (peer->intake)
        intake_add_health(peer->intake, &frame);
    device_add_health(peer->hub, peer->device, &frame);
}

void peer_end_capture(struct peer *peer, bool is_complete)
{
    if (peer->intake && is_complete)
        intake_end(peer->intake);
    if (peer->intake)
        intake_close(TAKE(peer->intake));
}

static struct error *await_greeting(struct peer *peer, enum peer_kind *kind)
{
    while ((*kind = wire_peek_at_agent(peer->fd)) == PEER_UNDECIDED)
        TRY(peer_wait(peer, peer->fd, POLLIN, UINT64_MAX));

    HOLD_MUTEX(&peer->hub->lock);

    peer->has_spoken = true;
    return NULL;
}

static struct error *serve_socket(struct peer *peer)
{
    enum peer_kind kind;

    TRY(await_greeting(peer, &kind));
    if (kind == PEER_OTHER)
        return error_new("it hung up, or is not an agent");
    /* Whoever took a TLS agent's address must not be told its code. */
    if (peer->kind != PEER_UNDECIDED && kind != peer->kind)
        return error_new("another kind of agent now has its address");
    peer->kind = kind;
    if (kind == PEER_PERFLENS && !peer->hub->allows_plaintext)
        return error_hint(error_new("it is a PerfLens agent, whose link is not encrypted"),
                          "run hotline-agent there, or start the server with --allow-plaintext");
    if (kind == PEER_PERFLENS)
        return serve_perflens_agent(peer, fd_take(&peer->fd));
    if (!peer->pairing_code)
        return error_hint(error_new("it needs a pairing code, and the server has none"),
                          "give the code that the agent has, with --token or when connecting");
    return serve_hotline_agent(peer, fd_take(&peer->fd));
}

struct local_agent {
    int fd;
    bool allows_trace;
};

static void *run_local_agent(void *context)
{
    const struct local_agent *agent = context;

    return agent_run_in_process(agent->fd, agent->allows_trace, (struct agent_log){0});
}

static struct error *serve_local(struct peer *peer)
{
    pthread_t agent;
    void *failure;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot make a socket");

    struct local_agent local = {ends[1], peer->hub->allows_trace};
    int number = pthread_create(&agent, NULL, run_local_agent, &local);

    if (number) {
        fd_close(&ends[0]);
        fd_close(&ends[1]);
        return error_system(number, "cannot start a thread");
    }

    struct error *error = serve_hotline_agent(peer, ends[0]);

    pthread_join(agent, &failure);
    if (!failure)
        return error;
    error_free(error);
    return failure;
}

static struct error *serve_once(struct peer *peer)
{
    if (peer->origin == ORIGIN_DIALLED)
        TRY(socket_connect(peer->host, peer->port, GREETING_TIME_NS, peer->wake_fd, &peer->fd));
    peer->greeting_due_ns = clock_now(CLOCK_MONOTONIC) + GREETING_TIME_NS;
    return peer->origin == ORIGIN_LOCAL ? serve_local(peer) : serve_socket(peer);
}

static void fail_commands(struct peer *peer)
{
    HOLD_MUTEX(&peer->hub->lock);

    peer->is_linked = false;
    runs_end_link(peer);
    VECTOR_EACH (errand, &peer->commands)
        if (!(*errand)->is_done)
            finish_errand(peer->hub, *errand, NULL,
                          error_numbered(ECOMM, error_new("agent disconnected")));
}

static void report_end(struct peer *peer, const struct error *error, bool was_linked)
{
    SCOPED_FREE char *reason = is_cancelled(peer) ? NULL : hub_error_line(error);

    if (was_linked) {
        device_disconnected(peer->hub, peer->device, reason);
        if (peer->origin != ORIGIN_LOCAL)
            hub_log(peer->hub, "%s disconnected%s%s", peer->device->id, reason ? ": " : "",
                    reason ? reason : "");
    } else if (peer->device) {
        device_set_link_error(peer->hub, peer->device, reason);
    } else if (reason && peer->origin == ORIGIN_ACCEPTED) {
        hub_log_refusal(peer->hub, peer->address, reason);
    }
}

/* Takes `error`. Returns whether to dial again, after waiting for that long. */
static bool pause_before_dialling(struct peer *peer, struct error *error, uint64_t pause_ns)
{
    uint64_t deadline_ns = clock_now(CLOCK_MONOTONIC) + pause_ns;
    HOLD_MUTEX(&peer->hub->lock);
    eventfd_t count;

    if (peer->first_link) {
        error = error_context(error, "no link to the agent at %s", peer->address);
        finish_errand(peer->hub, TAKE(peer->first_link), NULL, error_numbered(ECOMM, error));
        return false;
    }

    bool is_replaced = error->number == EALREADY;

    error_free(error);
    if (peer->origin != ORIGIN_DIALLED || is_replaced)
        return false;
    while (!peer->is_cancelled && hub_wait(peer->hub, deadline_ns))
        continue;
    eventfd_read(peer->wake_fd, &count);
    return !peer->is_cancelled;
}

static void *run_peer(void *context)
{
    struct peer *peer = context;

    for (uint64_t pause_ns = FIRST_PAUSE_NS;;) {
        uint64_t began_ns = clock_now(CLOCK_MONOTONIC);
        struct error *error = serve_once(peer);
        bool was_linked = peer->is_linked;

        fd_close(&peer->fd);
        fail_commands(peer);
        report_end(peer, error, was_linked);
        if (was_linked && clock_now(CLOCK_MONOTONIC) - began_ns > NS_PER_SECOND)
            pause_ns = FIRST_PAUSE_NS;
        if (!pause_before_dialling(peer, error, pause_ns))
            break;
        pause_ns = 2 * pause_ns < LONGEST_PAUSE_NS ? 2 * pause_ns : LONGEST_PAUSE_NS;
    }

    HOLD_MUTEX(&peer->hub->lock);

    release_device(peer);
    peer->is_done = true;
    eventfd_write(peer->hub->keeper_wake_fd, 1);
    return NULL;
}

struct error *peer_start(struct peer *peer)
{
    int number = peer->hub->is_shut_down ? ESHUTDOWN
                 : peer->wake_fd < 0     ? EMFILE
                                         : pthread_create(&peer->thread, NULL, run_peer, peer);

    if (number) {
        peer_free(peer);
        return error_numbered(ECOMM, error_system(number, "cannot start a link"));
    }
    VECTOR_PUSH(&peer->hub->peers, peer);
    return NULL;
}
