/* What a request means, and its response. This knows nothing of sockets: each step says what the
 * connection should do next. */
#pragma once

#include "api/operation.h"
#include "server/event_log.h"
#include "server/guard.h"
#include "server/http_body.h"
#include "server/upload.h"

/* What every exchange of a server shares. */
struct site {
    const struct api *api;
    struct guard guard;
    struct event_log *events;
    const char *upload_dir;
    unsigned upload_count;
};

struct exchange {
    struct site *site;
    const char *peer;
    struct http_head head;
    struct body_decoder decoder;
    const struct operation *operation;
    json_t *given;
    struct buffer json_body;
    struct upload upload;
    struct response response;
    struct subscription *subscription; /* if the response goes on as a stream */
};

enum exchange_step {
    EXCHANGE_RESPOND,
    EXCHANGE_RETRY,     /* repeat this step after a pause */
    EXCHANGE_READ_BODY, /* `exchange_take_body` */
    EXCHANGE_WORK,      /* `exchange_work` on another thread, and then respond */
};

void exchange_deinit(struct exchange *exchange);

/* Once the head is parsed. */
enum exchange_step exchange_begin(struct exchange *exchange);
/* `*used` says how many of the bytes were the body's. */
enum exchange_step exchange_take_body(struct exchange *exchange, const char *data, size_t size,
                                      size_t *used);
void exchange_work(struct exchange *exchange);
/* Of the response, with its blank line. */
void exchange_append_head(const struct exchange *exchange, bool is_last, struct buffer *out);
