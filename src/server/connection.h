/* One client: reads its requests and writes the responses, never waiting for it. */
#pragma once

#include "net/socket.h"
#include "server/exchange.h"
#include "server/transport.h"

#include <pthread.h>
#include <stdatomic.h>

enum connection_phase {
    SHAKING_HANDS,
    READING_HEAD,
    READING_BODY,
    PAUSING, /* a login that must wait its turn */
    WORKING, /* a worker has the exchange */
    WRITING,
    STREAMING,
    LINGERING, /* closing with bytes unread would destroy the response on its way */
    FINISHED,
};

struct connection {
    struct connection_pool *pool;
    struct transport transport;
    char peer[ADDRESS_TEXT_SIZE];
    struct event *readiness;
    struct event *timer;
    short watched;

    enum connection_phase phase;
    uint64_t since_ns; /* when the phase began, or last made progress */
    uint64_t deadline_ns;
    size_t moved; /* bytes since then */
    bool has_more_to_do;

    struct buffer input;
    size_t searched; /* of `input`, for the end of a head */
    struct evbuffer *output;
    struct exchange exchange;
    bool is_last_exchange;
    pthread_t worker;
    atomic_bool is_work_done;
};

/* Takes `fd`. */
void connection_init(struct connection *connection, struct connection_pool *pool, int fd);
/* Waits for its worker, if it has one. */
void connection_deinit(struct connection *connection);

/* Does what can be done now, but not so much that the others wait. */
void connection_advance(struct connection *connection, bool is_readable);
/* When it should next be advanced: on EV_READ or EV_WRITE, or after this long. */
short connection_awaits(const struct connection *connection);
int connection_patience_ms(const struct connection *connection);
