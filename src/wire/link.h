/* Messages between an agent and a server, over TLS that is keyed by the pairing code. It never
 * blocks: its owner polls its descriptor, until the time that is due, and calls `wire_link_work`.
 * One thread at a time may use a link. */
#pragma once

#include "base/error.h"
#include "wire/protocol.h"

#include <jansson.h>
#include <stdint.h>

struct link_options {
    const char *pairing_code; /* NULL only between two threads of one process */
    bool is_agent;
    bool has_dialled;
    bool is_guest; /* it dials an agent only to trace, and does not take the place of its server */
};

struct message {
    enum message_kind kind;
    const uint8_t *data; /* valid until the next `wire_link_work` */
    size_t size;
};

struct wire_link;

/* Takes over `fd`, a connected socket, also on failure. */
struct error *wire_link_open(int fd, const struct link_options *options,
                             struct wire_link **link) MUST_CHECK;
/* Accepts NULL. */
void wire_link_close(struct wire_link *link);

int wire_link_fd(const struct wire_link *link);
short wire_link_events(const struct wire_link *link);
uint64_t wire_link_due_ns(const struct wire_link *link); /* on the monotonic clock */

/* Shakes hands, reads, writes and keeps the link alive. An error ends the link: its number is
 * EACCES for a wrong code, and ETIMEDOUT for a peer that was silent for too long. */
struct error *wire_link_work(struct wire_link *link) MUST_CHECK;
/* Only writes, so messages that were received stay valid. A failure shows at the next work. */
void wire_link_keep_alive(struct wire_link *link);
/* Whether both ends have proved that they know the code. Nothing is sent or received before. */
bool wire_link_is_ready(const struct wire_link *link);
bool wire_link_is_guest(const struct wire_link *link);

/* Call until it returns false, after each `wire_link_work`, whether that failed or not. */
bool wire_link_receive(struct wire_link *link, struct message *message);
/* These queue the message. The second takes over `value`. */
void wire_link_send(struct wire_link *link, enum message_kind kind, const void *data, size_t size);
void wire_link_send_json(struct wire_link *link, enum message_kind kind, json_t *value);
/* Bytes that are queued. A sender holds back while this is large. */
size_t wire_link_backlog(const struct wire_link *link);

/* The payload as an object, for the caller to release. */
struct error *message_parse(const struct message *message, json_t **value) MUST_CHECK;

enum peer_kind {
    PEER_UNDECIDED, /* it has sent nothing yet */
    PEER_HOTLINE,
    PEER_PERFLENS,
    PEER_OTHER, /* or gone */
};

/* Agents of both kinds speak first, whoever dialled. This takes nothing from the socket. */
enum peer_kind wire_peek_at_agent(int fd);

/* 128 random bits as text, for the caller to free. */
struct error *pairing_code_generate(char **code) MUST_CHECK;
