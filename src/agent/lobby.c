#include "agent/lobby.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#include <inttypes.h>

static const uint64_t DIAL_TIMEOUT_NS = 5 * NS_PER_SECOND;
static const uint64_t FIRST_BACKOFF_NS = 250 * NS_PER_MS;
static const uint64_t LONGEST_BACKOFF_NS = 10 * NS_PER_SECOND;
/* A link that lasted this long starts the backoff again. */
static const uint64_t STEADY_LINK_NS = 5 * NS_PER_SECOND;
static const uint64_t ACCEPT_RETRY_NS = 50 * NS_PER_MS;
static const uint64_t REFUSAL_LOG_INTERVAL_NS = NS_PER_SECOND;

static bool dials(const struct lobby *lobby)
{
    return lobby->meeting->listener < 0;
}

static bool wants_to_dial(const struct lobby *lobby)
{
    return dials(lobby) && !lobby->has_server && !lobby->count && !lobby->dialling.is_running;
}

static struct agent_peer take_peer(struct lobby *lobby, size_t index)
{
    struct agent_peer *place = &lobby->peers[index];
    struct agent_peer peer = *place;

    memmove(place, place + 1, (--lobby->count - index) * sizeof(*place));
    return peer;
}

void lobby_deinit(struct lobby *lobby)
{
    if (lobby->dialling.is_running && !failed(errand_finish(&lobby->dialling)))
        fd_close(&lobby->dialled_fd);
    while (lobby->count)
        wire_link_close(take_peer(lobby, 0).link);
}

/* Returns the wait, which varies so that the agents of a restarted server do not come as one. */
static uint64_t back_off(struct lobby *lobby)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t doubled_ns = lobby->backoff_ns ? 2 * lobby->backoff_ns : FIRST_BACKOFF_NS;

    lobby->backoff_ns = doubled_ns < LONGEST_BACKOFF_NS ? doubled_ns : LONGEST_BACKOFF_NS;
    lobby->retry_due_ns = now + lobby->backoff_ns - hash_combine(now, 0) % (lobby->backoff_ns / 4);
    return lobby->retry_due_ns - now;
}

/* Takes over `error`. */
static void report_failure(struct lobby *lobby, struct error *error)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (dials(lobby)) {
        agent_say(lobby->log, "%s; trying again in %.1f s", error->message,
                  (double)back_off(lobby) / NS_PER_SECOND);
    } else if (now < lobby->quiet_until_ns) {
        lobby->unlogged++;
    } else {
        if (lobby->unlogged)
            agent_say(lobby->log, "dropped %" PRIu64 " more peers", lobby->unlogged);
        agent_say(lobby->log, "%s", error->message);
        lobby->unlogged = 0;
        lobby->quiet_until_ns = now + REFUSAL_LOG_INTERVAL_NS;
    }
    error_free(error);
}

static void drop_peer(struct lobby *lobby, size_t index, struct error *error)
{
    struct agent_peer peer = take_peer(lobby, index);

    wire_link_close(peer.link);
    report_failure(lobby, error_context(error, "no link with %s", peer.address));
}

static size_t peers_from_host(const struct lobby *lobby, const char *address)
{
    const char *port = strrchr(address, ':');
    size_t length = port ? (size_t)(port - address) + 1 : ADDRESS_TEXT_SIZE;
    size_t count = 0;

    for (size_t i = 0; i < lobby->count; i++)
        count += strncmp(lobby->peers[i].address, address, length) == 0;
    return count;
}

/* The host with the most peers loses one: a silent one if it has any, and the oldest. */
static void make_room(struct lobby *lobby)
{
    size_t worst = 0;
    size_t worst_score = 0;

    for (size_t i = 0; i < lobby->count; i++) {
        const struct agent_peer *peer = &lobby->peers[i];
        size_t score = 2 * peers_from_host(lobby, peer->address) + !peer->has_spoken;

        if (score > worst_score) {
            worst = i;
            worst_score = score;
        }
    }
    drop_peer(lobby, worst, error_new("too many others were waiting to prove themselves"));
}

static void admit(struct lobby *lobby, int fd)
{
    const struct link_options options = {.pairing_code = lobby->meeting->pairing_code,
                                         .is_agent = true,
                                         .has_dialled = dials(lobby)};
    struct agent_peer peer = {0};

    socket_peer_text(fd, peer.address);

    struct error *error = wire_link_open(fd, &options, &peer.link);

    if (error) {
        report_failure(lobby, error);
        return;
    }
    if (lobby->count == LOBBY_PEER_LIMIT)
        make_room(lobby);
    lobby->peers[lobby->count++] = peer;
}

/* One at a time, so that a flood cannot push out a peer between two steps of its handshake. */
static void accept_caller(struct lobby *lobby)
{
    int fd = socket_accept(lobby->meeting->listener);

    if (fd >= 0)
        admit(lobby, fd);
    else /* Perhaps for want of descriptors, in which case the listener stays readable. */
        lobby->retry_due_ns = clock_now(CLOCK_MONOTONIC) + ACCEPT_RETRY_NS;
}

static struct error *dial(void *context, int cancel_fd)
{
    struct lobby *lobby = context;

    return socket_connect(lobby->meeting->host, lobby->meeting->port, DIAL_TIMEOUT_NS, cancel_fd,
                          &lobby->dialled_fd);
}

static void work_on_dialling(struct lobby *lobby, bool has_result)
{
    struct error *error = NULL;

    if (has_result)
        error = errand_finish(&lobby->dialling);
    else if (wants_to_dial(lobby) && clock_now(CLOCK_MONOTONIC) >= lobby->retry_due_ns)
        error = errand_start(&lobby->dialling, dial, lobby);
    if (error)
        report_failure(lobby, error);
    else if (has_result)
        admit(lobby, lobby->dialled_fd);
}

size_t lobby_watch(const struct lobby *lobby, struct pollfd fds[LOBBY_WATCH_LIMIT],
                   uint64_t *due_ns)
{
    if (!lobby->meeting)
        return 0;

    bool waits =
        dials(lobby) ? wants_to_dial(lobby) : clock_now(CLOCK_MONOTONIC) < lobby->retry_due_ns;
    int source = dials(lobby) ? errand_fd(&lobby->dialling) : lobby->meeting->listener;

    fds[0] = (struct pollfd){waits ? -1 : source, POLLIN, 0};
    if (waits)
        clock_keep_earlier(due_ns, lobby->retry_due_ns);
    for (size_t i = 0; i < lobby->count; i++) {
        const struct wire_link *link = lobby->peers[i].link;

        fds[i + 1] = (struct pollfd){wire_link_fd(link), wire_link_events(link), 0};
        clock_keep_earlier(due_ns, wire_link_due_ns(link));
    }
    return lobby->count + 1;
}

bool lobby_work(struct lobby *lobby, const struct pollfd *fds, struct agent_peer *proved)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (!lobby->meeting)
        return false;
    for (size_t i = lobby->count; i-- > 0;) {
        struct agent_peer *peer = &lobby->peers[i];

        if (!fds[i + 1].revents && now < wire_link_due_ns(peer->link))
            continue;
        peer->has_spoken |= fds[i + 1].revents & POLLIN;

        struct error *error = wire_link_work(peer->link);

        if (error) {
            drop_peer(lobby, i, error);
        } else if (wire_link_is_ready(peer->link)) {
            *proved = take_peer(lobby, i);
            lobby->has_server |= !wire_link_is_guest(proved->link);
            return true;
        }
    }
    if (dials(lobby))
        work_on_dialling(lobby, fds[0].revents);
    else if (fds[0].revents)
        accept_caller(lobby);
    return false;
}

void lobby_note_parting(struct lobby *lobby, uint64_t lasted_ns)
{
    lobby->has_server = false;
    if (lasted_ns >= STEADY_LINK_NS)
        lobby->backoff_ns = 0;
    if (lobby->meeting && dials(lobby))
        back_off(lobby);
}
