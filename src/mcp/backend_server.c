/* An operation's descriptor says how to ask a server for it. */
#include "api/arguments.h"
#include "base/file.h"
#include "mcp/backend.h"
#include "mcp/values.h"
#include "net/http_client.h"

#include <fcntl.h>

enum {
    /* Longer than a server waits for the slowest command of an agent. */
    PATIENCE_SECONDS = 180,
    LOOKING_SECONDS = 2,
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
    HTTP_NOT_FOUND = 404,
};

#define TRANSFER_LIMIT (1024 * MIB)

struct server_backend {
    struct backend backend;
    struct server_address address;
};

static void append_encoded(struct buffer *url, const json_t *value)
{
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(encoded);

    if (json_is_string(value))
        buffer_append_string(&text, json_string_value(value));
    else
        append_compact_json(&text, value);
    buffer_append_url_text(&encoded, buffer_string(&text));
    for (size_t i = 0; i < encoded.size; i++)
        buffer_printf(url, encoded.data[i] == '/' ? "%%2F" : "%c", encoded.data[i]);
}

static void append_path(struct buffer *url, const struct backend_request *request)
{
    const char *path = request->operation->path;
    const char *name = strchr(path, '{');
    const char *end = strchr(path, '}');

    if (name) {
        buffer_append(url, path, (size_t)(name - path));
        append_encoded(url,
                       json_object_getn(request->arguments, name + 1, (size_t)(end - name - 1)));
    }
    buffer_append_string(url, name ? end + 1 : path);
}

/* Puts each argument in the query or in the object `members`. */
static void place_arguments(const struct backend_request *request, struct buffer *url,
                            json_t *members)
{
    const struct parameter *parameter;
    char separator = '?';

    for (size_t i = 0; (parameter = parameter_at(request->operation, i)); i++) {
        json_t *value = json_object_get(request->arguments, parameter->name);
        enum parameter_place place = parameter_place(request->operation, parameter);

        if (!value || json_is_null(value) || place == PLACE_PATH)
            continue;
        if (place == PLACE_BODY) {
            json_object_set(members, parameter->name, value);
            continue;
        }
        buffer_printf(url, "%c%s=", separator, parameter->name);
        append_encoded(url, value);
        separator = '&';
    }
}

static struct error *read_upload(const char *path, struct buffer *content)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || !fd_read_all(fd, TRANSFER_LIMIT, content))
        return error_system(errno, "cannot send %s to the server", path);
    return NULL;
}

static struct error *refusal(const struct server_address *address, int status, struct buffer *body)
{
    json_auto_t *reply = json_loads(buffer_string(body), 0, NULL);
    const json_t *detail = json_object_get(reply, "error");

    if (status == HTTP_UNAUTHORIZED)
        return error_hint(error_new("the server at %s needs %s login token", address->url,
                                    address->login_token ? "another" : "a"),
                          "start 'hotline mcp' with it in HOTLINE_LOGIN_TOKEN");
    if (status == HTTP_NOT_FOUND && backend_look_at(address->url) == SERVER_PERFLENS)
        return error_hint(
            error_new("the server at %s is PerfLens's, which lacks this view", address->url),
            "run 'hotline serve' in its place: it takes the same options");
    if (!*text_at(detail, "message"))
        return error_new("%s answered with status %d: is it 'hotline serve'?", address->url,
                         status);

    struct error *error = error_numbered(status == HTTP_NOT_FOUND ? ENOENT : 0,
                                         error_new("%s", text_at(detail, "message")));

    return *text_at(detail, "hint") ? error_hint(error, "%s", text_at(detail, "hint")) : error;
}

static struct error *call_server(struct backend *backend, const struct backend_request *request,
                                 struct buffer *body)
{
    const struct server_address *address = &((struct server_backend *)backend)->address;
    enum body_kind kind = request->operation->body;
    json_auto_t *members = json_object();
    SCOPED_BUFFER(url);
    SCOPED_BUFFER(headers);
    SCOPED_BUFFER(content);
    int status;

    buffer_append_string(&url, address->url);
    while (url.size && url.data[url.size - 1] == '/')
        url.size--;
    append_path(&url, request);
    place_arguments(request, &url, members);
    if (address->login_token)
        buffer_printf(&headers, "Authorization: Bearer %s\r\n", address->login_token);
    if (kind == BODY_FILE) {
        TRY(read_upload(request->upload_path, &content));
    } else if (kind != BODY_NONE) {
        buffer_append_string(&headers, "Content-Type: application/json\r\n");
        append_compact_json(&content, members);
    }

    struct http_call call = {
        .target = {buffer_string(&url), address->authorities, TRANSFER_LIMIT, request->cancel_fd},
        .method = request->operation->method,
        .headers = buffer_string(&headers),
        .body = content.data,
        .body_size = content.size,
        .silence_seconds = PATIENCE_SECONDS,
    };
    struct error *error = http_call(&call, &status, body);

    if (error)
        return error_hint(error_context(error, "no answer from the server at %s", address->url),
                          "start it with 'hotline serve', or run 'hotline mcp --standalone'");
    return status / 100 == HTTP_OK / 100 ? NULL : refusal(address, status, body);
}

static void close_server(struct backend *backend)
{
    free(backend);
}

struct backend *backend_open_server(struct server_address address)
{
    struct server_backend *server = xmalloc(sizeof(*server));

    *server = (struct server_backend){{address.url, call_server, close_server}, address};
    return &server->backend;
}

/* The JSON of a reply of any status, or NULL. */
static json_t *peek(const char *server, const char *path)
{
    SCOPED_FREE char *url = xasprintf("%s%s", server, path);
    struct http_call call = {{url, NULL, 16 * MIB, -1}, "GET", .silence_seconds = LOOKING_SECONDS};
    SCOPED_BUFFER(body);
    int status;

    return failed(http_call(&call, &status, &body)) ? NULL
                                                    : json_loads(buffer_string(&body), 0, NULL);
}

enum server_kind backend_look_at(const char *url)
{
    json_auto_t *status = peek(url, "/api/status");

    if (has_text_at(json_object_get(status, "error"), "code", "unauthorized"))
        return SERVER_NEEDING_LOGIN;
    if (!json_object_get(status, "agent_connected"))
        return SERVER_NONE;

    json_auto_t *devices = peek(url, "/api/devices");

    return json_object_get(devices, "devices") ? SERVER_HOTLINE : SERVER_PERFLENS;
}
