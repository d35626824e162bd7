/* The jobs that devices do for the hub: runs, checks and lists. All is under the hub's lock. */
#pragma once

#include "hub/peer.h"
#include "hub/trace_records.h"
#include "wire/trace_messages.h"

struct device_run {
    char *id; /* NULL for a check or a list, which nobody else can ask for */
    char *device;
    char *script;
    struct peer *peer; /* NULL once it has ended */
    uint32_t number;
    unsigned users; /* who wait for it, and keep it from being freed */

    /* What is still to be sent. */
    struct buffer order;
    unsigned interrupts;
    bool is_unwanted;
    size_t owed;

    bool is_compiled;
    bool is_attached;
    struct buffer early_messages; /* from before it was compiled */
    struct buffer answer;
    struct trace_records records;
    int status;
    struct error *error;
};

/* With the lock held. It must have no users. */
void runs_remove(struct hub *hub, struct device_run *run);
void runs_free_all(struct hub *hub);

/* For a peer's own thread. */
void runs_send_requests(struct peer *peer, struct wire_link *link);
struct error *runs_take_news(struct peer *peer, struct wire_link *link,
                             const struct message *message) MUST_CHECK;
/* With the lock held. */
void runs_end_link(struct peer *peer);
