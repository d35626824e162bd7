#include "server/connection_pool.h"

#include "server/connection.h"
#include "server/http_limits.h"

#include <unistd.h>

static void connection_free(struct connection *connection)
{
    struct connection_pool *pool = connection->pool;

    VECTOR_EACH (entry, &pool->connections)
        if (*entry == connection)
            *entry = pool->connections.items[--pool->connections.count];
    event_free(connection->readiness);
    event_free(connection->timer);
    connection_deinit(connection);
    free(connection);
}

static void on_ready(evutil_socket_t fd, short events, void *context);

static void watch(struct connection *connection)
{
    short needed = connection_awaits(connection);
    int timeout_ms = connection_patience_ms(connection);

    if (needed != connection->watched) {
        connection->watched = needed;
        event_del(connection->readiness);
        event_assign(connection->readiness, connection->pool->base, connection->transport.fd,
                     needed | EV_PERSIST, on_ready, connection);
        if (needed)
            event_add(connection->readiness, NULL);
    }
    if (connection->phase == WORKING)
        event_del(connection->timer);
    else
        event_add(connection->timer,
                  &(struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000});
}

/* It may free the connection. */
static void advance(struct connection *connection, bool is_readable)
{
    connection_advance(connection, is_readable);
    if (connection->phase == FINISHED)
        connection_free(connection);
    else
        watch(connection);
}

static void on_ready(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    advance(context, events & EV_READ);
}

/* So that those who connect and say nothing cannot keep out those who ask. */
static bool make_room(struct connection_pool *pool)
{
    struct connection *quietest = NULL;

    if (pool->connections.count < CONNECTION_LIMIT)
        return true;
    VECTOR_EACH (entry, &pool->connections)
        if ((*entry)->phase != WORKING && (*entry)->phase != STREAMING &&
            (!quietest || (*entry)->since_ns < quietest->since_ns))
            quietest = *entry;
    if (quietest)
        connection_free(quietest);
    return quietest != NULL;
}

void pool_add_connection(struct connection_pool *pool, int fd)
{
    if (!make_room(pool)) {
        close(fd);
        return;
    }

    struct connection *connection = xmalloc(sizeof(*connection));

    connection_init(connection, pool, fd);
    connection->readiness = event_new(pool->base, fd, 0, on_ready, connection);
    connection->timer = evtimer_new(pool->base, on_ready, connection);
    VECTOR_PUSH(&pool->connections, connection);
    advance(connection, false);
}

/* Backwards, because a connection that ends gives its place to the last. */
static void advance_all_in(struct connection_pool *pool, enum connection_phase phase)
{
    for (size_t i = pool->connections.count; i-- > 0;)
        if (pool->connections.items[i]->phase == phase)
            advance(pool->connections.items[i], false);
}

void pool_collect_work(struct connection_pool *pool)
{
    advance_all_in(pool, WORKING);
}

void pool_deliver_events(struct connection_pool *pool)
{
    advance_all_in(pool, STREAMING);
}

void pool_close_connections(struct connection_pool *pool)
{
    while (pool->connections.count > 0)
        connection_free(VECTOR_LAST(&pool->connections));
    VECTOR_FREE(&pool->connections);
}
