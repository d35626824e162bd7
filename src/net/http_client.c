#include "net/http_client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "net/socket.h"
#include "net/tls.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <strings.h>

enum {
    REDIRECTION_LIMIT = 5,
    HEAD_LIMIT = 64 * 1024,
    SILENCE_SECONDS = 30,
    TOTAL_SECONDS = 15 * 60,
};

/* One request and its response. */
struct exchange {
    const struct http_call *call;
    uint64_t deadline_ns;
    bool is_secure;
    char *authority; /* the host, and perhaps a port */
    char *path;

    int fd;
    struct tls_identity *identity;
    struct tls_stream *tls;
    struct buffer input;
    bool has_ended;
    char *head;

    const struct http_sink *sink;
    uint64_t body_size; /* as announced, or 0 */
    uint64_t delivered;
};

static void exchange_deinit(struct exchange *exchange)
{
    tls_stream_close(exchange->tls);
    tls_identity_free(exchange->identity);
    fd_close(&exchange->fd);
    buffer_deinit(&exchange->input);
    free(exchange->authority);
    free(exchange->path);
    free(exchange->head);
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static struct error *parse_url(struct exchange *exchange, const char *url)
{
    exchange->is_secure = has_prefix(url, "https://");
    if (!exchange->is_secure && !has_prefix(url, "http://"))
        return error_new("the address starts with neither https:// nor http://");
    for (const char *at = url; *at; at++)
        if ((unsigned char)*at <= ' ')
            return error_new("the address has a space or a control character in it");

    const char *authority = strstr(url, "//") + 2;
    const char *path = authority + strcspn(authority, "/?#");

    exchange->authority = xasprintf("%.*s", (int)(path - authority), authority);
    exchange->path = xasprintf("%s%.*s", *path == '/' ? "" : "/", (int)strcspn(path, "#"), path);
    return strchr(exchange->authority, '@') ? error_new("the address has a user's name in it")
                                            : NULL;
}

static int total_seconds(const struct http_call *call)
{
    return call->total_seconds ? call->total_seconds : TOTAL_SECONDS;
}

/* With no patience, this only sees whether it is time to give up. */
static struct error *wait_for(const struct exchange *exchange, short plain_events, int patience_s)
{
    struct pollfd fds[] = {{exchange->fd, plain_events, 0},
                           {exchange->call->target.cancel_fd, POLLIN, 0}};
    uint64_t until_ns = clock_now(CLOCK_MONOTONIC) + (uint64_t)patience_s * NS_PER_SECOND, now;
    int ready;

    if (exchange->tls)
        fds[0].events = tls_stream_events(exchange->tls);
    clock_keep_earlier(&until_ns, exchange->deadline_ns);
    do {
        ready = poll(fds, COUNT_OF(fds), clock_timeout_ms(until_ns));
        now = clock_now(CLOCK_MONOTONIC);
    } while (ready <= 0 && now < until_ns);
    if (fds[1].revents)
        return error_numbered(ECANCELED, error_new("interrupted"));
    if (now >= exchange->deadline_ns)
        return error_numbered(ETIME,
                              error_new("it took more than %d s", total_seconds(exchange->call)));
    if (ready <= 0 && patience_s)
        return error_numbered(ETIMEDOUT, error_new("the server was silent for %d s", patience_s));
    return NULL;
}

static struct error *connect_to_server(struct exchange *exchange)
{
    const struct download *download = &exchange->call->target;
    uint16_t port = exchange->is_secure ? 443 : 80;
    int patience_s = exchange->call->silence_seconds;
    SCOPED_FREE char *host = NULL;

    if (patience_s > total_seconds(exchange->call))
        patience_s = total_seconds(exchange->call);
    TRY(socket_split_address(exchange->authority, &host, &port));
    TRY(socket_connect(host, port, patience_s * NS_PER_SECOND, download->cancel_fd, &exchange->fd));
    if (!exchange->is_secure)
        return NULL;
    TRY(tls_identity_from_authorities(download->authorities, &exchange->identity));
    TRY(tls_stream_open(exchange->identity, exchange->fd, host, &exchange->tls));
    for (bool is_done;;) {
        TRY(tls_stream_shake_hands(exchange->tls, &is_done));
        if (is_done)
            return NULL;
        TRY(wait_for(exchange, 0, exchange->call->silence_seconds));
    }
}

/* Adds to the input what has come, which may be nothing. */
static struct error *read_some(struct exchange *exchange)
{
    uint8_t *room = buffer_reserve(&exchange->input, TLS_RECORD_SIZE);
    size_t done = 0;
    struct error *error = exchange->tls
                              ? tls_stream_read(exchange->tls, room, TLS_RECORD_SIZE, &done)
                              : socket_read(exchange->fd, room, TLS_RECORD_SIZE, &done);

    if (error && error->number != EPIPE)
        return error;
    exchange->has_ended = failed(error);
    exchange->input.size += done;
    return NULL;
}

/* 0 unless `text` starts as an answer does. */
static int status_of(const char *text)
{
    const char *space = text_starts_with(text, "HTTP/1.") ? strchr(text, ' ') : NULL;
    long status = space ? strtol(space, NULL, 10) : 0;

    return status >= 100 && status <= 999 ? (int)status : 0;
}

/* Stops with EPIPE when the server refuses the request before it has read it all. */
static struct error *send_bytes(struct exchange *exchange, const uint8_t *data, size_t size)
{
    for (size_t sent = 0, done; sent < size; sent += done) {
        TRY(exchange->tls ? tls_stream_write(exchange->tls, data + sent, size - sent, &done)
                          : socket_write(exchange->fd, data + sent, size - sent, &done));
        if (done)
            continue;
        TRY(wait_for(exchange, POLLIN | POLLOUT, exchange->call->silence_seconds));
        TRY(read_some(exchange));
        if (exchange->has_ended || exchange->input.size > HEAD_LIMIT ||
            status_of(buffer_string(&exchange->input)) >= 300)
            return socket_failure(EPIPE);
    }
    return NULL;
}

static struct error *send_request(struct exchange *exchange, const char *headers)
{
    const struct http_call *call = exchange->call;
    SCOPED_BUFFER(head);

    buffer_printf(&head,
                  "%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: hotline/" HOTLINE_VERSION
                  "\r\nAccept-Encoding: identity\r\nConnection: close\r\n%s",
                  call->method, exchange->path, exchange->authority, headers ? headers : "");
    if (call->body)
        buffer_printf(&head, "Content-Length: %zu\r\n", call->body_size);
    buffer_append_string(&head, "\r\n");
    TRY(send_bytes(exchange, head.data, head.size));
    return send_bytes(exchange, call->body, call->body_size);
}

/* Adds something to the input, unless the response has ended. */
static struct error *receive(struct exchange *exchange)
{
    size_t before = exchange->input.size;

    for (int patience_s = 0; exchange->input.size == before && !exchange->has_ended;
         patience_s = exchange->call->silence_seconds) {
        TRY(wait_for(exchange, POLLIN, patience_s));
        TRY(read_some(exchange));
    }
    return NULL;
}

static void consume(struct buffer *input, size_t size)
{
    input->size -= size;
    memmove(input->data, input->data + size, input->size);
}

/* Takes the input up to and with `ending`. `*text` stays NULL if that does not come. */
static struct error *receive_through(struct exchange *exchange, const char *ending, char **text)
{
    struct buffer *input = &exchange->input;
    const char *end;

    while (!(end = strstr(buffer_string(input), ending))) {
        if (exchange->has_ended || input->size > HEAD_LIMIT)
            return NULL;
        TRY(receive(exchange));
    }

    size_t size = (size_t)(end - (const char *)input->data) + strlen(ending);

    *text = xasprintf("%.*s", (int)size, (const char *)input->data);
    consume(input, size);
    return NULL;
}

/* Leaves in the input what follows the head. Interim answers, such as 100, are passed over. */
static struct error *receive_head(struct exchange *exchange)
{
    do {
        free(TAKE(exchange->head));
        TRY(receive_through(exchange, "\r\n\r\n", &exchange->head));
        if (!exchange->head && !exchange->input.size)
            return error_new("the server closed the connection without an answer");
        if (!exchange->head || !status_of(exchange->head))
            return error_new("the server's answer is not HTTP");
    } while (status_of(exchange->head) < 200);
    return NULL;
}

/* For the caller to free, or NULL. */
static char *header_value(const struct exchange *exchange, const char *name)
{
    SCOPED_FREE char *label = xasprintf("\r\n%s:", name);
    const char *value = strcasestr(exchange->head, label);

    if (!value)
        return NULL;
    value += strlen(label);
    value += strspn(value, " \t");

    size_t length = strcspn(value, "\r");

    while (length && strchr(" \t", value[length - 1]))
        length--;
    return xasprintf("%.*s", (int)length, value);
}

static struct error *cut_short(void)
{
    return error_new("the download was cut short");
}

static struct error *check_size(const struct exchange *exchange, uint64_t size)
{
    size_t limit = exchange->call->target.size_limit;

    return size > limit ? error_numbered(EFBIG, error_new("it is larger than %zu KB", limit / KIB))
                        : NULL;
}

/* Passes on the next `size` bytes, or for UINT64_MAX all that comes. */
static struct error *deliver(struct exchange *exchange, uint64_t size)
{
    struct buffer *input = &exchange->input;

    for (uint64_t left = size; left;) {
        if (!input->size)
            TRY(receive(exchange));
        if (!input->size)
            return size == UINT64_MAX ? NULL : cut_short();

        size_t part = left < input->size ? (size_t)left : input->size;

        exchange->delivered += part;
        TRY(check_size(exchange, exchange->delivered));
        TRY(exchange->sink->take(exchange->sink->context, input->data, part, exchange->body_size));
        consume(input, part);
        left -= part;
    }
    return NULL;
}

static struct error *deliver_chunks(struct exchange *exchange)
{
    for (;;) {
        SCOPED_FREE char *line = NULL;
        SCOPED_FREE char *ending = NULL;
        char *rest = NULL;

        TRY(receive_through(exchange, "\r\n", &line));

        uint64_t size = line ? strtoull(line, &rest, 16) : 0;

        if (rest == line)
            return cut_short();
        if (size == 0)
            return NULL;
        TRY(deliver(exchange, size));
        TRY(receive_through(exchange, "\r\n", &ending));
        if (!ending || strcmp(ending, "\r\n") != 0)
            return cut_short();
    }
}

static struct error *receive_body(struct exchange *exchange, const struct http_sink *sink)
{
    SCOPED_FREE char *encoding = header_value(exchange, "Transfer-Encoding");
    SCOPED_FREE char *length = header_value(exchange, "Content-Length");

    exchange->sink = sink;
    if (status_of(exchange->head) == 204)
        return NULL;
    if (encoding)
        return deliver_chunks(exchange);
    exchange->body_size = length ? strtoull(length, NULL, 10) : 0;
    TRY(check_size(exchange, exchange->body_size));
    return deliver(exchange, length ? exchange->body_size : UINT64_MAX);
}

static struct error *append_to_buffer(void *buffer, const void *data, size_t size, uint64_t total)
{
    (void)total;
    buffer_append(buffer, data, size);
    return NULL;
}

static char *resolve_location(const struct exchange *exchange, const char *location)
{
    const char *scheme = exchange->is_secure ? "https" : "http";
    const char *path = exchange->path;
    const char *last_slash = memrchr(path, '/', strcspn(path, "?"));

    if (location[strcspn(location, ":/?#")] == ':')
        return xstrdup(location);
    if (text_starts_with(location, "//"))
        return xasprintf("%s:%s", scheme, location);
    return xasprintf("%s://%s%.*s%s", scheme, exchange->authority,
                     *location == '/' ? 0 : (int)(last_slash + 1 - path), path, location);
}

static struct error *ask(struct exchange *exchange, const char *headers)
{
    TRY(connect_to_server(exchange));

    struct error *error = send_request(exchange, headers);

    if (!error)
        return receive_head(exchange);
    /* A refusal says more than the closed connection that it led to. */
    if (error->number != EPIPE || failed(receive_head(exchange)) || status_of(exchange->head) < 300)
        return error;
    error_free(error);
    return NULL;
}

static uint64_t deadline_from_now(const struct http_call *call)
{
    return clock_now(CLOCK_MONOTONIC) + NS_PER_SECOND * (uint64_t)total_seconds(call);
}

/* Retry-After is a number of seconds, or a date. */
static uint64_t seconds_until_retry(const struct exchange *exchange)
{
    SCOPED_FREE char *text = header_value(exchange, "Retry-After");
    struct tm date = {0};

    if (!text || !strptime(text, "%a, %d %b %Y %T GMT", &date))
        return text ? strtoull(text, NULL, 10) : 0;

    time_t delay = timegm(&date) - time(NULL);

    return delay > 0 ? (uint64_t)delay : 0;
}

struct error *http_call(const struct http_call *call, int *status, struct buffer *body)
{
    CLEANUP(exchange_deinit)
    struct exchange exchange = {.call = call, .deadline_ns = deadline_from_now(call), .fd = -1};

    TRY(parse_url(&exchange, call->target.url));
    TRY(ask(&exchange, call->headers));
    *status = status_of(exchange.head);
    if (call->retry_after_s)
        *call->retry_after_s = seconds_until_retry(&exchange);
    return receive_body(&exchange, &(struct http_sink){append_to_buffer, body});
}

/* Whether the scheme, host and port are written alike. */
static bool has_same_origin(const char *url, const char *other)
{
    const char *authority = strstr(url, "//") + 2;
    size_t length = (size_t)(authority - url) + strcspn(authority, "/?#");

    return strncasecmp(url, other, length) == 0 && strchr("/?#", other[length]);
}

/* Fills `sink`, or else sets `*next_url`. */
static struct error *fetch(struct exchange *exchange, const char *url, const struct http_sink *sink,
                           char **next_url)
{
    const struct http_call *call = exchange->call;

    TRY(parse_url(exchange, url));
    TRY(ask(exchange, has_same_origin(url, call->target.url) ? call->headers : NULL));

    int status = status_of(exchange->head);
    const char *words = strchr(exchange->head, ' ') + 1;
    SCOPED_FREE char *location = header_value(exchange, "Location");

    if (status == 200)
        return receive_body(exchange, sink);
    if (status / 100 != 3 || !location)
        return error_numbered(
            status == 404 ? ENOENT : EPROTO,
            error_new("the server answered %.*s", (int)(strcspn(words, "\r") % 80), words));
    *next_url = resolve_location(exchange, location);
    if (exchange->is_secure && !has_prefix(*next_url, "https://"))
        return error_new("the server redirected from HTTPS to %s", *next_url);
    return NULL;
}

struct error *http_stream(const struct http_call *call, const struct http_sink *sink)
{
    uint64_t deadline_ns = deadline_from_now(call);
    SCOPED_FREE char *next_url = xstrdup(call->target.url);

    for (int redirections = 0; next_url; redirections++) {
        CLEANUP(exchange_deinit)
        struct exchange exchange = {.call = call, .deadline_ns = deadline_ns, .fd = -1};
        SCOPED_FREE char *url = TAKE(next_url);

        if (redirections > REDIRECTION_LIMIT)
            return error_new("there were more than %d redirections", REDIRECTION_LIMIT);
        TRY(fetch(&exchange, url, sink, &next_url));
    }
    return NULL;
}

struct error *http_download(const struct download *download, struct buffer *body)
{
    struct http_call call = {*download, "GET", .silence_seconds = SILENCE_SECONDS};
    struct error *error = http_stream(&call, &(struct http_sink){append_to_buffer, body});

    return error ? error_context(error, "cannot download %s", download->url) : NULL;
}
