#include "server/connection.h"

#include "base/clock.h"
#include "server/connection_pool.h"
#include "server/http_limits.h"

#include <event2/buffer.h>
#include <sys/eventfd.h>

enum {
    READ_SIZE = 32 * KIB,
    STEPS_PER_TURN = 16,
    EVENT_BATCH_SIZE = 64 * KIB,
    LINGER_SECONDS = 5,
    KEEP_ALIVE_SECONDS = 1,
    RETRY_MS = 100,
};

static void enter(struct connection *connection, enum connection_phase phase, uint64_t seconds)
{
    connection->phase = phase;
    connection->since_ns = clock_now(CLOCK_MONOTONIC);
    connection->deadline_ns = connection->since_ns + seconds * NS_PER_SECOND;
    connection->moved = 0;
}

static bool has_output(const struct connection *connection)
{
    return evbuffer_get_length(connection->output) > 0;
}

/* Returns whether there is any point in going on at once. */
static bool account_for(struct connection *connection, enum transfer result, size_t size)
{
    enum connection_phase phase = connection->phase;

    connection->moved += size;
    if (result == TRANSFER_ENDED)
        connection->phase = FINISHED;
    else if (connection->moved >= PROGRESS_SIZE &&
             (phase == READING_BODY || phase == WRITING || phase == STREAMING))
        enter(connection, phase, STALL_SECONDS);
    return result == TRANSFER_DONE;
}

static bool receive(struct connection *connection)
{
    size_t size;
    enum transfer result = transport_read(
        &connection->transport, buffer_reserve(&connection->input, READ_SIZE), READ_SIZE, &size);

    connection->input.size += size;
    return account_for(connection, result, size);
}

static void consume(struct connection *connection, size_t size)
{
    struct buffer *input = &connection->input;

    if (size > 0)
        memmove(input->data, input->data + size, input->size - size);
    input->size -= size;
    connection->searched = 0;
}

static bool discard_input(struct connection *connection)
{
    connection->input.size = 0;
    return receive(connection);
}

static bool transmit(struct connection *connection)
{
    struct evbuffer_iovec first;
    size_t size;

    evbuffer_peek(connection->output, -1, NULL, &first, 1);

    enum transfer result =
        transport_write(&connection->transport, first.iov_base, first.iov_len, &size);

    evbuffer_drain(connection->output, size);
    return account_for(connection, result, size);
}

static void queue_events(struct connection *connection, struct buffer *text)
{
    bool is_chunked = !connection->exchange.head.is_version_1_0;

    if (text->size == 0)
        buffer_append_string(text, ": keepalive\n\n");
    if (is_chunked) {
        evbuffer_expand(connection->output, text->size + 32);
        evbuffer_add_printf(connection->output, "%zx\r\n", text->size);
        buffer_append_string(text, "\r\n");
    }
    evbuffer_add(connection->output, text->data, text->size);
    enter(connection, STREAMING, STALL_SECONDS);
}

static void free_sent_body(const void *data, size_t size, void *context)
{
    (void)data, (void)size;
    free(context);
}

static void respond(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    struct buffer *body = &exchange->response.body;
    bool wants_body = !exchange->head.method || strcmp(exchange->head.method, "HEAD") != 0;
    SCOPED_BUFFER(head);

    connection->is_last_exchange |= exchange->decoder.stage != BODY_AT_END ||
                                    exchange->head.is_version_1_0 ||
                                    http_header_lists(&exchange->head, "Connection", "close");
    exchange_append_head(exchange, connection->is_last_exchange, &head);
    evbuffer_add(connection->output, head.data, head.size);
    if (wants_body && exchange->subscription) {
        queue_events(connection, body);
        return;
    }
    if (wants_body && body->size > 0) {
        evbuffer_add_reference(connection->output, body->data, body->size, free_sent_body,
                               body->data);
        *body = (struct buffer){0};
    }
    exchange_deinit(exchange);
    enter(connection, WRITING, STALL_SECONDS);
}

static void refuse_and_close(struct connection *connection, int status, const char *code,
                             struct error *error)
{
    response_set_failure(&connection->exchange.response, status, code, error);
    connection->is_last_exchange = true;
    respond(connection);
}

static void *run_worker(void *context)
{
    struct connection *connection = context;

    exchange_work(&connection->exchange);
    connection->is_work_done = true;
    eventfd_write(connection->pool->wake_fd, 1);
    return NULL;
}

/* Each operation has a thread, so that none waits for another. The connections bound their number.
 */
static void start_worker(struct connection *connection)
{
    connection->is_work_done = false;

    int failure = pthread_create(&connection->worker, NULL, run_worker, connection);

    if (failure)
        refuse_and_close(connection, 503, "busy", error_system(failure, "cannot start a thread"));
    else
        enter(connection, WORKING, 0);
}

static void follow(struct connection *connection, enum exchange_step step)
{
    const struct exchange *exchange = &connection->exchange;

    if (step == EXCHANGE_RESPOND) {
        respond(connection);
    } else if (step == EXCHANGE_WORK) {
        start_worker(connection);
    } else if (step == EXCHANGE_RETRY && connection->phase != PAUSING) {
        enter(connection, PAUSING, STALL_SECONDS);
    } else if (step == EXCHANGE_READ_BODY && connection->phase != READING_BODY) {
        if (exchange->decoder.stage != BODY_AT_END &&
            http_header_lists(&exchange->head, "Expect", "100-continue"))
            evbuffer_add_printf(connection->output, "HTTP/1.1 100 Continue\r\n\r\n");
        enter(connection, READING_BODY, STALL_SECONDS);
    }
}

/* Each of the steps below returns whether it got anywhere. */

static bool shake_hands(struct connection *connection)
{
    enum transfer result =
        transport_shake_hands(&connection->transport, connection->pool->identity);

    if (result == TRANSFER_DONE)
        enter(connection, READING_HEAD, HEAD_SECONDS);
    if (result != TRANSFER_IN_CLEAR)
        return account_for(connection, result, 0);
    refuse_and_close(connection, 400, "http_error",
                     error_hint(error_new("this port speaks HTTPS"), "use https://"));
    return true;
}

static bool await_head(struct connection *connection)
{
    bool was_idle = connection->moved == 0;

    connection->searched = connection->input.size;
    if (!receive(connection))
        return false;
    if (was_idle)
        connection->deadline_ns = clock_now(CLOCK_MONOTONIC) + HEAD_SECONDS * NS_PER_SECOND;
    return true;
}

static bool read_head(struct connection *connection)
{
    const char *data = (const char *)connection->input.data;
    size_t size = http_head_size(data, connection->input.size, connection->searched);

    if ((size ? size : connection->input.size) > HEAD_SIZE_LIMIT) {
        refuse_and_close(
            connection, 431, "too_large",
            error_new("the address and headers may have at most %zu KB", HEAD_SIZE_LIMIT / KIB));
        return true;
    }
    if (size == 0)
        return await_head(connection);

    struct error *error = http_head_parse(&connection->exchange.head, data, size);

    consume(connection, size);
    if (error)
        refuse_and_close(connection, 400, "http_error", error);
    else
        follow(connection, exchange_begin(&connection->exchange));
    return true;
}

static void offer_body(struct connection *connection)
{
    size_t used;
    enum exchange_step step = exchange_take_body(
        &connection->exchange, (const char *)connection->input.data, connection->input.size, &used);

    consume(connection, used);
    follow(connection, step);
}

static bool read_body(struct connection *connection)
{
    if (has_output(connection))
        return transmit(connection);
    offer_body(connection);
    return connection->phase != READING_BODY || receive(connection);
}

static bool try_again(struct connection *connection)
{
    if (connection->exchange.operation)
        offer_body(connection);
    else
        follow(connection, exchange_begin(&connection->exchange));
    return connection->phase != PAUSING;
}

static bool collect_work(struct connection *connection)
{
    if (!connection->is_work_done)
        return false;
    pthread_join(connection->worker, NULL);
    respond(connection);
    return true;
}

static bool write_response(struct connection *connection)
{
    if (has_output(connection))
        return transmit(connection);
    if (connection->is_last_exchange) {
        transport_end_output(&connection->transport);
        enter(connection, LINGERING, LINGER_SECONDS);
    } else {
        enter(connection, READING_HEAD, IDLE_SECONDS);
    }
    return true;
}

static uint64_t keep_alive_time(const struct connection *connection)
{
    return connection->since_ns + KEEP_ALIVE_SECONDS * NS_PER_SECOND;
}

static bool write_events(struct connection *connection)
{
    SCOPED_BUFFER(text);

    if (subscription_is_overrun(connection->exchange.subscription))
        return account_for(connection, TRANSFER_ENDED, 0);
    if (has_output(connection))
        return transmit(connection);
    subscription_read(connection->exchange.subscription, &text, EVENT_BATCH_SIZE);
    if (text.size == 0 && clock_now(CLOCK_MONOTONIC) < keep_alive_time(connection))
        return false;
    queue_events(connection, &text);
    return true;
}

static bool take_step(struct connection *connection)
{
    static bool (*const steps[])(struct connection *) = {
        [SHAKING_HANDS] = shake_hands, [READING_HEAD] = read_head,  [READING_BODY] = read_body,
        [PAUSING] = try_again,         [WRITING] = write_response,  [STREAMING] = write_events,
        [WORKING] = collect_work,      [LINGERING] = discard_input,
    };

    return connection->phase != FINISHED && steps[connection->phase](connection);
}

static void time_out(struct connection *connection)
{
    enum connection_phase phase = connection->phase;

    if (phase == PAUSING)
        refuse_and_close(connection, 503, "busy",
                         error_new("too many wrong logins are coming from this address"));
    else if (phase == READING_BODY || (phase == READING_HEAD && connection->input.size > 0))
        refuse_and_close(connection, 408, "timeout", error_new("the request came too slowly"));
    else
        connection->phase = FINISHED;
}

void connection_init(struct connection *connection, struct connection_pool *pool, int fd)
{
    *connection = (struct connection){
        .pool = pool,
        .transport = {.fd = fd},
        .output = evbuffer_new(),
        .exchange = {.site = &pool->site, .peer = connection->peer},
    };
    socket_peer_text(fd, connection->peer);
    enter(connection, pool->identity ? SHAKING_HANDS : READING_HEAD, HEAD_SECONDS);
}

void connection_deinit(struct connection *connection)
{
    if (connection->phase == WORKING)
        pthread_join(connection->worker, NULL);
    evbuffer_free(connection->output);
    exchange_deinit(&connection->exchange);
    buffer_deinit(&connection->input);
    transport_close(&connection->transport);
}

void connection_advance(struct connection *connection, bool is_readable)
{
    int steps = 0;

    if (connection->phase == STREAMING && is_readable)
        discard_input(connection);
    while (steps < STEPS_PER_TURN && take_step(connection))
        steps++;
    connection->has_more_to_do = steps == STEPS_PER_TURN;
    if (connection->phase != WORKING && clock_now(CLOCK_MONOTONIC) >= connection->deadline_ns)
        time_out(connection);
}

short connection_awaits(const struct connection *connection)
{
    if (connection->phase == SHAKING_HANDS)
        return transport_waits_to_write(&connection->transport) ? EV_WRITE : EV_READ;
    if (connection->phase == WORKING || connection->phase == PAUSING)
        return 0;
    if (connection->phase == STREAMING)
        return has_output(connection) ? EV_READ | EV_WRITE : EV_READ;
    return has_output(connection) ? EV_WRITE : EV_READ;
}

int connection_patience_ms(const struct connection *connection)
{
    if (connection->has_more_to_do)
        return 0;
    if (connection->phase == PAUSING)
        return RETRY_MS;
    if (connection->phase == STREAMING && !has_output(connection))
        return clock_timeout_ms(keep_alive_time(connection));
    return clock_timeout_ms(connection->deadline_ns);
}
