/* A client of HTTP, and of HTTPS with a verified certificate. It blocks. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct download {
    const char *url;
    const char *authorities; /* a PEM file, or NULL for the system's */
    size_t size_limit;
    int cancel_fd; /* gives up when this is readable; may be -1 */
};

/* Follows a few redirections, but none from HTTPS to HTTP. `body` must be empty. */
struct error *http_download(const struct download *download, struct buffer *body) MUST_CHECK;

struct http_call {
    struct download target;
    const char *method;
    const char *headers; /* whole lines, or NULL */
    const void *body;
    size_t body_size;
    int silence_seconds;     /* how long the server may keep it waiting */
    int total_seconds;       /* 0 for a quarter of an hour */
    uint64_t *retry_after_s; /* if not NULL, gets the seconds of Retry-After, or 0 */
};

/* The number of an error is ETIMEDOUT for silence, ETIME for the total time, EFBIG for the size and
 * ECANCELED for `cancel_fd`. */

/* Gives the reply whatever its status, and follows no redirection. `body` must be empty. */
struct error *http_call(const struct http_call *call, int *status, struct buffer *body) MUST_CHECK;

struct http_sink {
    /* `total` is the size of the whole body, or 0 if that is not known. */
    struct error *(*take)(void *context, const void *data, size_t size, uint64_t total);
    void *context;
};

/* Passes on a body as it comes. Follows redirections as `http_download` does, and sends the headers
 * to no other server. Status 404 is an error with ENOENT, and any other but 200 with EPROTO. */
struct error *http_stream(const struct http_call *call, const struct http_sink *sink) MUST_CHECK;
