/* What callers ask of agents: links and commands. Each waits here while a peer's thread works. */
#include "base/clock.h"
#include "hub/peer.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

enum {
    WAITING_COMMAND_LIMIT = 64,
    COMMAND_SIZE_LIMIT = 64 << 10,
    STOP_SECONDS = 5,
};

/* With the lock held. A peer always ends its first attempt, one way or the other. */
static struct error *await_first_link(struct peer *peer, json_t **device)
{
    struct hub *hub = peer->hub;
    struct errand errand = {0};

    peer->first_link = &errand;
    TRY(peer_start(peer));
    while (!errand.is_done)
        hub_wait(hub, UINT64_MAX);
    *device = errand.result;
    return errand.error;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

struct error *hub_connect(struct hub *hub, const char *host, uint16_t port, const char *code,
                          json_t **device)
{
    SCOPED_FREE char *address =
        strchr(host, ':') ? xasprintf("[%s]:%u", host, port) : xasprintf("%s:%u", host, port);
    HOLD_MUTEX(&hub->lock);

    if (!code || !*code)
        code = hub->pairing_code;
    VECTOR_EACH (place, &hub->peers) {
        struct peer *old = *place;

        if (old->origin != ORIGIN_DIALLED || old->is_cancelled ||
            strcmp(old->address, address) != 0)
            continue;
        if (old->is_linked && is_same_text(old->pairing_code, code)) {
            old->device->rank = ++hub->ticks;
            hub_note_devices(hub);
            *device = device_describe(old->device);
            return NULL;
        }
        if (!old->is_linked && !old->first_link)
            peer_cancel(old);
    }

    struct peer *peer = peer_new(hub, ORIGIN_DIALLED, address, -1);

    peer->host = xstrdup(host);
    peer->port = port;
    replace_text(&peer->pairing_code, code);
    return await_first_link(peer, device);
}

static bool is_local_starting_or_ending(const struct hub *hub)
{
    VECTOR_EACH (peer, &hub->peers)
        if ((*peer)->origin == ORIGIN_LOCAL && !(*peer)->is_done &&
            (!(*peer)->is_linked || (*peer)->is_cancelled))
            return true;
    return false;
}

static struct error *start_local(struct hub *hub, const struct device *local)
{
    json_auto_t *description = NULL;

    while (is_local_starting_or_ending(hub))
        hub_wait(hub, UINT64_MAX);
    if (local->owner)
        return NULL;
    return await_first_link(peer_new(hub, ORIGIN_LOCAL, LOCAL_DEVICE, -1), &description);
}

struct error *hub_find_link(struct hub *hub, const char *id, struct peer **peer)
{
    struct device *device;

    TRY(devices_find(hub, id, &device));
    if (device == hub->devices.items[0])
        TRY(start_local(hub, device));
    *peer = device ? device->owner : NULL;
    if (*peer && (*peer)->is_linked)
        return NULL;
    return error_numbered(EBUSY, error_hint(error_new("no managed agent connected"),
                                            "connect one, or name this machine with device=local"));
}

/* The keeper frees no peer that has commands. */
static void withdraw(struct peer *peer, const struct errand *errand)
{
    size_t kept = 0;

    VECTOR_EACH (other, &peer->commands)
        if (*other != errand)
            peer->commands.items[kept++] = *other;
    peer->commands.count = kept;
    if (peer->is_done)
        eventfd_write(peer->hub->keeper_wake_fd, 1);
}

/* PerfLens's agents ignore what they do not know, and would sample the CPU instead. */
static struct error *check_mode(const struct peer *peer, struct agent_command command)
{
    const char *mode = member_text(command.arguments, "mode");

    if (strcmp(command.name, "start") == 0 && mode && is_event_of_waits(mode) &&
        strcmp(peer->device->kind, "perflens") == 0)
        return error_hint(error_usage("a PerfLens agent cannot record mode %s", mode),
                          "run hotline-agent on that device");
    return NULL;
}

static struct error *run_command(struct peer *peer, struct agent_command command, json_t **reply)
{
    struct hub *hub = peer->hub;
    uint64_t deadline_ns =
        clock_now(CLOCK_MONOTONIC) + (uint64_t)(command.timeout_seconds * NS_PER_SECOND);
    json_auto_t *message = json_pack(
        "{so ss so}", "id", json_sprintf("%012" PRIx64, ++hub->ticks), "cmd", command.name, "args",
        json_is_object(command.arguments) ? json_deep_copy(command.arguments) : json_object());
    struct errand errand = {.command = message};

    TRY(check_mode(peer, command));
    if (json_dumpb(message, NULL, 0, JSON_COMPACT) > COMMAND_SIZE_LIMIT)
        return error_numbered(EFBIG, error_new("the command is larger than the limit of %d KiB",
                                               COMMAND_SIZE_LIMIT >> 10));
    if (peer->commands.count >= WAITING_COMMAND_LIMIT)
        return error_numbered(ECOMM,
                              error_new("send failed: %d commands already wait for this agent",
                                        WAITING_COMMAND_LIMIT));
    VECTOR_PUSH(&peer->commands, &errand);
    eventfd_write(peer->wake_fd, 1);
    while (!errand.is_done && hub_wait(hub, deadline_ns))
        continue;
    withdraw(peer, &errand);
    *reply = errand.result;
    return errand.is_done ? errand.error : error_numbered(ECOMM, error_new("command timed out"));
}

struct error *hub_command(struct hub *hub, const char *id, struct agent_command command,
                          json_t **reply)
{
    HOLD_MUTEX(&hub->lock);
    struct peer *peer;

    TRY(hub_find_link(hub, id, &peer));
    return run_command(peer, command, reply);
}

static bool is_running(const struct hub *hub, const struct peer *peer)
{
    VECTOR_EACH (other, &hub->peers)
        if (*other == peer)
            return !peer->is_done;
    return false;
}

/* Waits, so that the recording is finished when this returns. */
static void end_link(struct hub *hub, struct peer *peer)
{
    struct agent_command stop = {.name = "stop", .timeout_seconds = STOP_SECONDS};
    json_auto_t *reply = NULL;

    if (peer->is_linked)
        error_free(run_command(peer, stop, &reply));
    peer_cancel(peer);

    uint64_t deadline_ns = clock_now(CLOCK_MONOTONIC) + STOP_SECONDS * NS_PER_SECOND;

    while (is_running(hub, peer) && hub_wait(hub, deadline_ns))
        continue;
}

struct error *hub_disconnect(struct hub *hub, const char *id, bool *had_link)
{
    HOLD_MUTEX(&hub->lock);
    struct device *device;

    TRY(devices_find(hub, id, &device));
    *had_link = device && device->owner;
    if (*had_link)
        end_link(hub, device->owner);
    return NULL;
}
