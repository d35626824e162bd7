/* A server's connections: how many there may be, and when each has its turn. */
#pragma once

#include "server/exchange.h"
#include "server/transport.h"

#include <event2/event.h>

/* What the connections of a server share. */
struct connection_pool {
    struct event_base *base;
    struct site site;
    const struct tls_identity *identity; /* NULL for plain HTTP */
    int wake_fd;                         /* an eventfd, written to when a worker is done */
    VECTOR(struct connection *) connections;
};

/* Takes `fd`. When the pool is full, this ends the connection that has been silent for longest. */
void pool_add_connection(struct connection_pool *pool, int fd);
/* Sends the responses that workers have finished. */
void pool_collect_work(struct connection_pool *pool);
void pool_deliver_events(struct connection_pool *pool);
/* Waits for the workers. */
void pool_close_connections(struct connection_pool *pool);
