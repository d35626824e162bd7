/* A store's address and credentials, from a URL such as clickhouse+https://user@host:8443/database.
 * No message ever holds the credentials. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct endpoint_options {
    const char *url;
    const char *credentials_file; /* see login.h; may be NULL */
    const char *authorities;      /* a PEM file, or NULL for the system's */
    int cancel_fd;                /* a call gives up when this is readable; may be -1 */
};

/* Threads may share one. */
struct endpoint;

/* `default_port` is for plain HTTP, and `default_tls_port` for a scheme that ends in "+https". */
struct error *endpoint_open(const struct endpoint_options *options, uint16_t default_port,
                            uint16_t default_tls_port, struct endpoint **endpoint) MUST_CHECK;
/* Accepts NULL. */
void endpoint_close(struct endpoint *endpoint);

/* The URL without its credentials. */
const char *endpoint_shown(const struct endpoint *endpoint);
/* Empty, or with a leading '/' and no final one. */
const char *endpoint_path(const struct endpoint *endpoint);
/* A decoded value from the URL's query, or NULL. */
const char *endpoint_parameter(const struct endpoint *endpoint, const char *name);
/* Refuses any other parameter than `known`, which ends with NULL. */
struct error *endpoint_check_parameters(const struct endpoint *endpoint,
                                        const char *const *known) MUST_CHECK;

/* Where a request goes to another server, "HOST[:PORT]", with this endpoint's credentials, TLS and,
 * by default, port. The caller frees `*origin`. */
struct error *endpoint_sibling(const struct endpoint *endpoint, const char *address,
                               char **origin) MUST_CHECK;

struct endpoint_request {
    const char *target;  /* the path and the query, encoded already */
    const char *headers; /* whole lines, or NULL */
    const void *body;
    size_t body_size;
    size_t reply_limit;
    int silence_seconds;
    uint64_t *retry_after_s; /* if not NULL, gets the seconds of Retry-After, or 0 */
    const char *sibling;     /* from `endpoint_sibling`, or NULL */
};

/* Gives the reply whatever its status. `reply` must be empty. Errors do not name the endpoint. */
struct error *endpoint_post(const struct endpoint *endpoint, const struct endpoint_request *request,
                            int *status, struct buffer *reply) MUST_CHECK;

/* What a server said as one short, printable line without credentials, for the caller to free. */
char *endpoint_quote(const struct endpoint *endpoint, const void *text, size_t size);
/* "the server answered STATUS: QUOTED REPLY", with a hint where the status suggests one. */
struct error *endpoint_failure(const struct endpoint *endpoint, int status,
                               const struct buffer *reply) RETURNS_ERROR;
