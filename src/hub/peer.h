/* The hub's end of a link to one agent, with a thread of its own so that it holds up no other. */
#pragma once

#include "hub/intake.h"
#include "net/socket.h"
#include "wire/link.h"

enum peer_origin {
    ORIGIN_ACCEPTED,
    ORIGIN_DIALLED,
    ORIGIN_LOCAL,
};

/* What a caller waits for, under the hub's lock: a first link, or the reply to a command. */
struct errand {
    json_t *command;
    bool is_sent;
    bool is_done;
    json_t *result;
    struct error *error;
};

struct peer {
    struct hub *hub;
    enum peer_origin origin;
    char *address;
    char *host;
    uint16_t port;
    char *pairing_code; /* may be NULL */
    pthread_t thread;
    int wake_fd;

    /* Under the hub's lock, and changed by its own thread unless marked. */
    struct device *device;
    struct errand *first_link;
    VECTOR(struct errand *) commands; /* others add to these */
    bool is_cancelled;                /* others set this */
    bool is_linked;
    bool has_spoken;
    bool is_done;

    /* Its own thread's. */
    int fd;
    enum peer_kind kind; /* of the agent that it first linked with */
    struct intake *intake;
    uint64_t greeting_due_ns;
};

/* These three are called with the lock held. The first takes `fd`, which is -1 unless accepted. */
struct peer *peer_new(struct hub *hub, enum peer_origin origin, const char *address, int fd);
/* Frees the peer on failure. */
struct error *peer_start(struct peer *peer) MUST_CHECK;
void peer_cancel(struct peer *peer);
/* With the lock held, which it may give up for a while to start this machine's agent. */
struct error *hub_find_link(struct hub *hub, const char *id, struct peer **peer) MUST_CHECK;
/* Once its thread is done. */
void peer_free(struct peer *peer);

/* The rest is for what speaks an agent's protocol. Each of these two serves one link until it ends,
 * and takes `fd`. */
struct error *serve_hotline_agent(struct peer *peer, int fd) MUST_CHECK;
struct error *serve_perflens_agent(struct peer *peer, int fd) MUST_CHECK;

/* Also returns for a new command, and when the intake is due. Fails when the peer is cancelled, or
 * has not been adopted in time. */
struct error *peer_wait(struct peer *peer, int fd, short events, uint64_t due_ns) MUST_CHECK;
/* For an agent that has been accepted. Makes the peer its device's owner. */
struct error *peer_adopt(struct peer *peer, struct agent_identity agent, json_t *hello) MUST_CHECK;
/* One that is to be sent, for the caller to release. Or NULL. */
json_t *peer_next_command(struct peer *peer);
void peer_take_reply(struct peer *peer, json_t *reply);
void peer_take_health(struct peer *peer, json_t *value);
/* There need not be one. */
void peer_end_capture(struct peer *peer, bool is_complete);
