#include "server/server.h"

#include "base/file.h"
#include "net/socket.h"
#include "server/connection_pool.h"

#include <errno.h>
#include <sys/eventfd.h>

enum {
    ACCEPTS_PER_TURN = 32
};

/* Events that come this close together go to a client in one write. */
static const struct timeval DELIVERY_DELAY = {.tv_usec = 10000};
static const struct timeval ACCEPT_PAUSE = {.tv_usec = 100000};

enum server_event {
    ON_CLIENT,
    ON_PAUSE_OVER,
    ON_WAKE,
    ON_DELIVERY,
    ON_STOP,
    SERVER_EVENT_COUNT
};

struct server {
    struct connection_pool pool;
    int listener;
    struct event *events[SERVER_EVENT_COUNT];
};

static void accept_clients(struct server *server)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = socket_accept(server->listener);

        /* With no descriptor to spare, the listener would stay readable and we would spin. */
        if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
            event_del(server->events[ON_CLIENT]);
            event_add(server->events[ON_PAUSE_OVER], &ACCEPT_PAUSE);
        }
        if (fd < 0)
            return;
        pool_add_connection(&server->pool, fd);
    }
}

static void wake_up(struct server *server)
{
    eventfd_t count;

    eventfd_read(server->pool.wake_fd, &count);
    pool_collect_work(&server->pool);
    if (!evtimer_pending(server->events[ON_DELIVERY], NULL))
        event_add(server->events[ON_DELIVERY], &DELIVERY_DELAY);
}

static void on_server_event(evutil_socket_t fd, short what, void *context)
{
    struct server *server = context;
    const struct event *event = event_base_get_running_event(server->pool.base);

    (void)fd, (void)what;
    if (event == server->events[ON_CLIENT])
        accept_clients(server);
    else if (event == server->events[ON_PAUSE_OVER])
        event_add(server->events[ON_CLIENT], NULL);
    else if (event == server->events[ON_WAKE])
        wake_up(server);
    else if (event == server->events[ON_DELIVERY])
        pool_deliver_events(&server->pool);
    else
        event_base_loopbreak(server->pool.base);
}

static struct error *set_up_guard(struct guard *guard, const struct server_options *options)
{
    guard->checks_host = socket_is_on_loopback(options->listener);
    guard->public_host = options->public_host;
    guard->is_encrypted = options->identity != NULL;
    guard->port = socket_own_port(options->listener);
    if (options->login_token)
        return guard_require_login(guard, options->login_token);
    if (!guard->checks_host || options->public_host)
        return error_new("a server that other machines can reach needs a login token");
    return NULL;
}

static struct error *set_up_server(struct server *server, const struct server_options *options)
{
    struct connection_pool *pool = &server->pool;

    server->listener = options->listener;
    pool->identity = options->identity;
    pool->site.upload_dir = options->upload_dir;
    pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pool->base = event_base_new();
    if (pool->wake_fd < 0 || !pool->base)
        return error_system(errno, "cannot start the event loop");
    pool->site.events = event_log_new(pool->wake_fd);
    upload_remove_stale(options->upload_dir);
    return set_up_guard(&pool->site.guard, options);
}

struct error *server_open(const struct server_options *options, struct server **server)
{
    *server = xcalloc(1, sizeof(**server));

    struct error *error = set_up_server(*server, options);

    if (error)
        server_close(TAKE(*server));
    return error;
}

struct hub_listener server_event_sink(struct server *server)
{
    return (struct hub_listener){.on_event = event_log_publish,
                                 .context = server->pool.site.events};
}

struct error *server_run(struct server *server, const struct api *api, int stop_fd)
{
    const int fds[SERVER_EVENT_COUNT] = {
        [ON_CLIENT] = server->listener,
        [ON_PAUSE_OVER] = -1,
        [ON_WAKE] = server->pool.wake_fd,
        [ON_DELIVERY] = -1,
        [ON_STOP] = stop_fd,
    };

    server->pool.site.api = api;
    for (size_t i = 0; i < SERVER_EVENT_COUNT; i++) {
        server->events[i] =
            event_new(server->pool.base, fds[i], fds[i] < 0 ? 0 : EV_READ | EV_PERSIST,
                      on_server_event, server);
        if (fds[i] >= 0)
            event_add(server->events[i], NULL);
    }

    bool has_failed = event_base_dispatch(server->pool.base) < 0;

    for (size_t i = 0; i < SERVER_EVENT_COUNT; i++)
        event_free(TAKE(server->events[i]));
    return has_failed ? error_new("the event loop failed") : NULL;
}

void server_drop_clients(struct server *server)
{
    pool_close_connections(&server->pool);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    server_drop_clients(server);
    guard_deinit(&server->pool.site.guard);
    event_log_free(server->pool.site.events);
    if (server->pool.base)
        event_base_free(server->pool.base);
    fd_close(&server->pool.wake_fd);
    free(server);
}
