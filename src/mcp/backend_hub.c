#include "api/table.h"
#include "mcp/backend.h"
#include "mcp/values.h"

struct hub_backend {
    struct backend backend;
    struct api api;
};

static struct error *call_hub(struct backend *backend, const struct backend_request *request,
                              struct buffer *body)
{
    const struct api *api = &((struct hub_backend *)backend)->api;
    CLEANUP(reply_deinit) struct reply reply = {0};

    TRY(operation_call(request->operation, api, request->arguments, request->upload_path, &reply));
    if (reply.json)
        append_compact_json(&reply.body, reply.json);
    *body = reply.body;
    reply.body = (struct buffer){0};
    return NULL;
}

static void close_hub(struct backend *backend)
{
    hub_close(((struct hub_backend *)backend)->api.hub);
    free(backend);
}

struct error *backend_open_hub(const struct hub_options *options, struct backend **backend)
{
    struct hub *hub;

    TRY(hub_open(options, &hub));

    struct hub_backend *own = xmalloc(sizeof(*own));

    *own = (struct hub_backend){{NULL, call_hub, close_hub}, {.hub = hub}};
    *backend = &own->backend;
    return NULL;
}
