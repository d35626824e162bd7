/* The HTTP server: the operations of api/, the event stream and the page. One thread does all the
 * reading and writing, and operations run on others. */
#pragma once

#include "api/operation.h"
#include "net/tls.h"

/* What these point to must outlive the server. */
struct server_options {
    int listener;                        /* borrowed */
    const struct tls_identity *identity; /* NULL for plain HTTP */
    const char *login_token;             /* NULL, which only loopback allows, for no login */
    const char *public_host;             /* the name of a proxy in front of loopback, or NULL */
    const char *upload_dir;
};

struct server;

struct error *server_open(const struct server_options *options, struct server **server) MUST_CHECK;
/* Sends events to the clients of the stream, from any thread, until the server is closed. */
struct hub_listener server_event_sink(struct server *server);
/* Returns when `stop_fd` is readable. Operations may still be running then. */
struct error *server_run(struct server *server, const struct api *api, int stop_fd) MUST_CHECK;
/* Waits for those operations, and drops every client. */
void server_drop_clients(struct server *server);
/* Accepts NULL. */
void server_close(struct server *server);
