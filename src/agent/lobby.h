/* Peers that have yet to prove that they know the pairing code: those that call, and the one that
 * the agent dials. Several may try at once, so that a wrong or silent one keeps nobody out. */
#pragma once

#include "agent/agent.h"
#include "agent/errand.h"
#include "net/socket.h"
#include "wire/link.h"

#include <poll.h>

enum {
    LOBBY_PEER_LIMIT = 32,
    LOBBY_WATCH_LIMIT = LOBBY_PEER_LIMIT + 1,
};

struct agent_peer {
    struct wire_link *link;
    char address[ADDRESS_TEXT_SIZE];
    bool has_spoken;
};

/* Set the first two, and leave the rest zero. */
struct lobby {
    const struct agent_meeting *meeting; /* NULL for an agent that meets nobody else */
    const struct agent_log *log;

    struct agent_peer peers[LOBBY_PEER_LIMIT]; /* in order of arrival */
    size_t count;
    uint64_t quiet_until_ns; /* refusals are not logged before this */
    uint64_t unlogged;

    struct errand dialling;
    int dialled_fd;
    bool has_server;
    uint64_t retry_due_ns; /* of dialling, or of accepting */
    uint64_t backoff_ns;
};

void lobby_deinit(struct lobby *lobby);

/* Fills in what to poll for, returns how many, and brings `*due_ns` forward if need be. */
size_t lobby_watch(const struct lobby *lobby, struct pollfd fds[LOBBY_WATCH_LIMIT],
                   uint64_t *due_ns);
/* Takes the same descriptors after the poll. Returns whether it has handed over a proved peer. */
bool lobby_work(struct lobby *lobby, const struct pollfd *fds, struct agent_peer *proved);
/* The link to the server has ended, after this long. */
void lobby_note_parting(struct lobby *lobby, uint64_t lasted_ns);
