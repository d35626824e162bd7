/* Where the tools' operations run: on a hub of our own, or on a server. Any thread may call it. */
#pragma once

#include "api/operation.h"

struct backend_request {
    const struct operation *operation;
    json_t *arguments;       /* borrowed */
    const char *upload_path; /* for BODY_FILE */
    int cancel_fd;           /* a wait for the server ends when this is readable; may be -1 */
};

struct backend {
    const char *url; /* NULL for a hub of our own */
    /* Fills the empty `body` as the HTTP API would. What is not there is an error with ENOENT. */
    struct error *(*call)(struct backend *backend, const struct backend_request *request,
                          struct buffer *body);
    void (*close)(struct backend *backend);
};

struct error *backend_open_hub(const struct hub_options *options,
                               struct backend **backend) MUST_CHECK;

/* It borrows the strings. */
struct server_address {
    const char *url;
    const char *login_token; /* may be NULL */
    const char *authorities; /* a PEM file, or NULL for the system's */
};

struct backend *backend_open_server(struct server_address address);

enum server_kind {
    SERVER_NONE,
    SERVER_HOTLINE,
    SERVER_NEEDING_LOGIN,
    SERVER_PERFLENS,
};

/* What answers at `url`. It sends no token, and gives up soon. */
enum server_kind backend_look_at(const char *url);
