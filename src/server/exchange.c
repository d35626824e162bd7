#include "server/exchange.h"

#include "api/arguments.h"
#include "api/table.h"
#include "base/text.h"
#include "server/http_limits.h"
#include "server/json_text.h"
#include "server/static_files.h"

void exchange_deinit(struct exchange *exchange)
{
    exchange->site->upload_count -= exchange->upload.path != NULL;
    upload_close(&exchange->upload);
    subscription_close(exchange->subscription);
    response_deinit(&exchange->response);
    buffer_deinit(&exchange->json_body);
    json_decref(exchange->given);
    http_head_deinit(&exchange->head);
    *exchange = (struct exchange){.site = exchange->site, .peer = exchange->peer};
}

static enum exchange_step refuse(struct exchange *exchange, int status, const char *code,
                                 struct error *error)
{
    response_set_failure(&exchange->response, status, code, error);
    return EXCHANGE_RESPOND;
}

static enum exchange_step fail_with(struct exchange *exchange, struct error *error,
                                    const struct reply *reply)
{
    struct failure_kind kind = failure_kind_of(error, reply ? reply : &(struct reply){0});

    return refuse(exchange, kind.status, kind.code, error);
}

static enum exchange_step refuse_stranger(struct exchange *exchange, enum verdict verdict)
{
    if (verdict == VERDICT_LATER)
        return EXCHANGE_RETRY;
    response_add_header(&exchange->response, "WWW-Authenticate", "Bearer");
    return refuse(exchange, 401, "unauthorized",
                  error_hint(error_new("the login token is missing or wrong"),
                             "send 'Authorization: Bearer TOKEN'; it is not the pairing code"));
}

static enum exchange_step refuse_route(struct exchange *exchange, const char *methods)
{
    const struct http_head *head = &exchange->head;

    if (!*methods)
        return refuse(exchange, 404, "not_found",
                      error_hint(error_new("there is nothing at %.200s", head->path),
                                 "/api/openapi.json lists the routes"));
    response_add_header(&exchange->response, "Allow", "%s%s", methods,
                        strstr(methods, "GET") ? ", HEAD" : "");
    return refuse(exchange, 405, "method_not_allowed",
                  error_new("%.200s takes %s, not %.20s", head->path, methods, head->method));
}

static enum exchange_step serve_page(struct exchange *exchange, const char *method)
{
    if (!static_file_exists(exchange->head.path))
        return refuse_route(exchange, "");
    if (strcmp(method, "GET") != 0)
        return refuse_route(exchange, "GET");
    static_file_serve(&exchange->head, &exchange->response);
    return EXCHANGE_RESPOND;
}

static struct error *add_query_argument(struct exchange *exchange, const char *pair, size_t length)
{
    size_t name_length = strcspn(pair, "=&");
    size_t value_start = name_length + (name_length < length);
    SCOPED_FREE char *name = http_decode(pair, name_length, true);
    SCOPED_FREE char *value = http_decode(pair + value_start, length - value_start, true);

    if (!name || !value)
        return error_usage("the query holds a zero byte");

    const struct parameter *parameter = parameter_named(exchange->operation, name);

    /* A secret has no place in an address, and an open body is no place for a stray query. */
    if (parameter ? parameter_place(exchange->operation, parameter) != PLACE_QUERY
                  : exchange->operation->body == BODY_OPEN_JSON)
        return NULL;
    return arguments_add_text(exchange->operation, exchange->given, name, value);
}

static struct error *read_address(struct exchange *exchange, const struct route *route)
{
    exchange->given = json_object();
    for (const char *pair = exchange->head.query; *pair; pair += *pair == '&') {
        size_t length = strcspn(pair, "&");

        TRY(add_query_argument(exchange, pair, length));
        pair += length;
    }
    if (!route->value)
        return NULL;

    const char *marker = strchr(route->operation->path, '{') + 1;
    SCOPED_FREE char *name = xasprintf("%.*s", (int)strcspn(marker, "}"), marker);
    SCOPED_FREE char *value = http_decode(route->value, route->value_length, false);

    if (!value)
        return error_usage("the path holds a zero byte");
    return arguments_add_text(route->operation, exchange->given, name, value);
}

static bool takes_file(const struct exchange *exchange)
{
    return exchange->operation->body == BODY_FILE;
}

static bool body_is_too_large(const struct exchange *exchange)
{
    return exchange->decoder.announced >
           (takes_file(exchange) ? UPLOAD_SIZE_LIMIT : JSON_SIZE_LIMIT);
}

static enum exchange_step refuse_large_body(struct exchange *exchange)
{
    if (!takes_file(exchange))
        return refuse(exchange, 413, "too_large",
                      error_new("a body of JSON may have at most %zu MB", JSON_SIZE_LIMIT / MIB));
    return refuse(
        exchange, 413, "too_large",
        error_hint(error_new("an upload may have at most %zu MB", UPLOAD_SIZE_LIMIT / MIB),
                   "hotline serve --import FILE takes a file of any size"));
}

static enum exchange_step prepare_for_body(struct exchange *exchange)
{
    struct site *site = exchange->site;

    if (body_is_too_large(exchange))
        return refuse_large_body(exchange);
    if (!takes_file(exchange))
        return EXCHANGE_READ_BODY;
    if (site->upload_count == UPLOAD_COUNT_LIMIT)
        return refuse(exchange, 503, "busy",
                      error_new("%d uploads are under way already", UPLOAD_COUNT_LIMIT));

    struct error *error = upload_open(&exchange->upload, site->upload_dir);

    if (error)
        return refuse(exchange, 500, "internal", error);
    site->upload_count++;
    return EXCHANGE_READ_BODY;
}

static enum exchange_step begin_operation(struct exchange *exchange, const char *method)
{
    CLEANUP(route_deinit) struct route route;

    route_find(&route, method, exchange->head.path);

    enum verdict verdict =
        route.operation == &operation_log_in
            ? VERDICT_ALLOWED
            : guard_check_request(&exchange->site->guard, exchange->peer, &exchange->head);

    if (verdict != VERDICT_ALLOWED)
        return refuse_stranger(exchange, verdict);
    if (!route.operation)
        return refuse_route(exchange, buffer_string(&route.methods));
    exchange->operation = route.operation;

    struct error *error = read_address(exchange, &route);

    return error ? fail_with(exchange, error, NULL) : prepare_for_body(exchange);
}

enum exchange_step exchange_begin(struct exchange *exchange)
{
    const struct http_head *head = &exchange->head;
    const char *method = strcmp(head->method, "HEAD") == 0 ? "GET" : head->method;
    struct error *error = guard_check_host(&exchange->site->guard, head);

    exchange->decoder = body_decoder_for(head);
    if (!error)
        error = guard_check_origin(&exchange->site->guard, head);
    if (error)
        return refuse(exchange, 403, "forbidden", error);
    if (text_starts_with(head->path, "/api/"))
        return begin_operation(exchange, method);
    return serve_page(exchange, method);
}

/* What the address gave stays. */
static struct error *read_json_body(struct exchange *exchange)
{
    json_auto_t *members = NULL;

    if (exchange->operation->body == BODY_NONE)
        return NULL;
    TRY(json_text_parse_object(&exchange->json_body, &members));
    json_object_update_missing(exchange->given, members);
    return NULL;
}

static enum exchange_step log_in(struct exchange *exchange)
{
    struct guard *guard = &exchange->site->guard;
    json_auto_t *checked = json_object();
    struct error *error =
        json_object_get(exchange->given, "token") ? NULL : read_json_body(exchange);

    if (!error)
        error = arguments_check(exchange->operation, exchange->given, checked);
    if (error)
        return fail_with(exchange, error, NULL);

    const char *token = json_string_value(json_object_get(checked, "token"));
    enum verdict verdict = guard_check_token(guard, exchange->peer, token);
    json_auto_t *done = json_pack("{sb}", "ok", true);

    if (verdict != VERDICT_ALLOWED)
        return refuse_stranger(exchange, verdict);
    guard_give_cookie(guard, &exchange->response);
    response_set_json(&exchange->response, 200, done);
    return EXCHANGE_RESPOND;
}

static struct error *store_piece(struct exchange *exchange, const char *data, size_t size)
{
    if (takes_file(exchange))
        return upload_append(&exchange->upload, data, size);
    buffer_append(&exchange->json_body, data, size);
    return NULL;
}

enum exchange_step exchange_take_body(struct exchange *exchange, const char *data, size_t size,
                                      size_t *used)
{
    struct body_piece piece;

    for (*used = 0; exchange->decoder.stage != BODY_AT_END; *used += piece.size) {
        struct error *error =
            body_decoder_next(&exchange->decoder, data + *used, size - *used, &piece);

        if (!error && piece.size == 0)
            return EXCHANGE_READ_BODY;
        if (!error && piece.is_data)
            error = store_piece(exchange, data + *used, piece.size);
        if (error) {
            exchange->decoder.stage = BODY_IN_DATA;
            return fail_with(exchange, error, NULL);
        }
        if (body_is_too_large(exchange))
            return refuse_large_body(exchange);
    }
    return exchange->operation == &operation_log_in ? log_in(exchange) : EXCHANGE_WORK;
}

static void open_stream(struct exchange *exchange)
{
    struct response *response = &exchange->response;
    const char *device = json_string_value(json_object_get(exchange->given, "device"));

    exchange->subscription =
        event_log_subscribe(exchange->site->events, device && *device ? device : NULL);
    if (!exchange->subscription) {
        refuse(exchange, 503, "busy", error_new("the stream has %d clients already", STREAM_LIMIT));
        return;
    }
    response->status = 200;
    response_add_header(response, "Content-Type", "text/event-stream; charset=utf-8");
    response_add_header(response, "Cache-Control", "no-cache");
    response_add_header(response, "X-Accel-Buffering", "no");
    subscription_replay(exchange->subscription, exchange->site->api->hub, &response->body);
}

static struct error *read_upload(struct exchange *exchange, struct reply *reply)
{
    SCOPED_FREE char *name = NULL;

    TRY(upload_unwrap(&exchange->upload, http_header(&exchange->head, "Content-Type"), &name));
    if (name && *name && !json_object_get(exchange->given, "name"))
        json_object_set_new(exchange->given, "name", json_string(name));
    if (exchange->upload.size > 0)
        return NULL;
    reply->error_code = "empty_body";
    return error_hint(error_usage("the upload is empty"), "send the profile as the request's body");
}

static void set_reply(struct response *response, struct reply *reply)
{
    if (reply->file_name)
        response_make_download(response, reply->file_name);
    if (reply->json) {
        response_set_json(response, 200, reply->json);
        json_decref(TAKE(reply->json));
        return;
    }
    response->status = 200;
    response_add_header(response, "Content-Type", "%s",
                        reply->content_type ? reply->content_type : "application/json");
    response_add_header(response, "Cache-Control", "no-store");
    response->body = reply->body;
    reply->body = (struct buffer){0};
}

static void run_operation(struct exchange *exchange)
{
    CLEANUP(reply_deinit) struct reply reply = {0};
    struct error *error =
        takes_file(exchange) ? read_upload(exchange, &reply) : read_json_body(exchange);

    if (!error)
        error = operation_call(exchange->operation, exchange->site->api, exchange->given,
                               exchange->upload.path, &reply);
    if (error) {
        fail_with(exchange, error, &reply);
        return;
    }
    set_reply(&exchange->response, &reply);
    if (http_header_lists(&exchange->head, "Accept-Encoding", "gzip"))
        response_compress(&exchange->response);
}

void exchange_work(struct exchange *exchange)
{
    if (exchange->operation == &operation_event_stream)
        open_stream(exchange);
    else
        run_operation(exchange);
}

void exchange_append_head(const struct exchange *exchange, bool is_last, struct buffer *out)
{
    response_append_head(&exchange->response, out);
    if (exchange->subscription && !exchange->head.is_version_1_0)
        buffer_append_string(out, "Transfer-Encoding: chunked\r\n");
    if (!exchange->subscription && exchange->response.status != 304)
        buffer_printf(out, "Content-Length: %zu\r\n", exchange->response.body.size);
    buffer_append_string(out, is_last ? "Connection: close\r\n\r\n" : "\r\n");
}
