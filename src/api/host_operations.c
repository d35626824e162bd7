/* Operations about the server itself. */
#include "api/browse.h"
#include "api/openapi.h"
#include "api/wizard.h"

static struct error *run_openapi(const struct request *request, struct reply *reply)
{
    (void)request;
    return openapi_document(&reply->json);
}

static const struct operation operation_openapi = {
    .name = "openapi",
    .method = "GET",
    .path = "/api/openapi.json",
    .summary = "This API as an OpenAPI document",
    .reply_schema = "OpenApiDocument",
    .run = run_openapi,
};

static const struct parameter stream_parameters[] = {
    {"device", PARAMETER_STRING,
     .help = "A device's id, or * for all. By default, the default one."},
    {0},
};

const struct operation operation_event_stream = {
    .name = "stream",
    .method = "GET",
    .path = "/api/stream",
    .summary = "Server-sent events about devices and their data",
    .parameters = {stream_parameters},
};

static const struct parameter login_parameters[] = {
    {"token", PARAMETER_STRING, "The login token", .is_required = true},
    {0},
};

const struct operation operation_log_in = {
    .name = "login",
    .method = "POST",
    .path = "/api/login",
    .summary = "Exchange the login token for a cookie",
    .parameters = {login_parameters},
    .body = BODY_JSON,
    .reply_schema = "LoginResponse",
};

const struct operation *const host_operations[] = {
    &operation_event_stream,
    &operation_browse,
    &operation_get_wizard,
    &operation_put_wizard,
    &operation_log_in,
    &operation_openapi,
    NULL,
};
