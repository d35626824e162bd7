#include "api/hub_operations.h"

#include "api/wizard.h"

#include <errno.h>
#include <math.h>

enum {
    /* PerfLens's agents probe for this long. */
    SLOW_COMMAND_SECONDS = 120,
    LONGEST_COMMAND_SECONDS = 3600,
};

static const struct parameter device_parameters[] = {
    {"device", PARAMETER_STRING, "A device's id. By default, the agent that connected last.",
     .is_in_query = true},
    {0},
};

static const char *requested_device(const struct request *request)
{
    return request_subject(request).device;
}

static json_t *address_of(json_t *device)
{
    json_t *address = json_object_get(device, "addr");

    return json_is_string(address) ? address : json_object_get(device, "id");
}

static struct error *get_status(const struct request *request, struct reply *reply)
{
    struct hub *hub = request->api->hub;
    json_auto_t *device = NULL;
    json_auto_t *shown = NULL;

    TRY(hub_get_device(hub, requested_device(request), &device));
    if (!device)
        error_free(hub_get_metadata(hub, NULL, &shown));
    reply->json =
        json_pack("{ss sb sO? sI sI}", "status", "ok", "agent_connected",
                  json_is_true(json_object_get(device, "connected")), "agent_addr",
                  address_of(device), "total_samples",
                  json_integer_value(json_object_get(device ? device : shown, "total_samples")),
                  "chunk_count",
                  json_integer_value(device ? json_object_get(device, "chunk_count")
                                            : json_object_get(shown, "chunks")));
    return NULL;
}

const struct operation operation_get_status = {
    .name = "get_status",
    .method = "GET",
    .path = "/api/status",
    .summary = "Whether a device is connected, and how many samples its latest capture has",
    .parameters = {device_parameters},
    .reply_schema = "Status",
    .run = get_status,
};

static struct error *list_devices(const struct request *request, struct reply *reply)
{
    reply->json = hub_list_devices(request->api->hub);
    return NULL;
}

const struct operation operation_list_devices = {
    .name = "list_devices",
    .method = "GET",
    .path = "/api/devices",
    .summary = "This machine and every agent, with what each is doing",
    .reply_schema = "DeviceList",
    .run = list_devices,
};

static struct error *get_agent(const struct request *request, struct reply *reply)
{
    json_auto_t *device = NULL;

    TRY(hub_get_device(request->api->hub, requested_device(request), &device));

    json_t *linked = json_is_true(json_object_get(device, "connected")) ? device : NULL;

    reply->json = json_pack("{sb sO? sO?}", "connected", linked != NULL, "addr", address_of(linked),
                            "hello", json_object_get(linked, "hello"));
    return NULL;
}

const struct operation operation_get_agent = {
    .name = "get_agent",
    .method = "GET",
    .path = "/api/agent",
    .summary = "A device's address, and what its agent says of itself",
    .parameters = {device_parameters},
    .reply_schema = "AgentInfo",
    .run = get_agent,
};

static struct error *connect_agent(const struct request *request, struct reply *reply)
{
    const char *text = request_string(request, "host");
    const char *start = text + strspn(text, " \t\r\n[");
    SCOPED_FREE char *host = xasprintf("%.*s", (int)strcspn(start, "\t\r\n]"), start);
    json_int_t port = request_integer(request, "port");
    json_auto_t *device = NULL;

    for (size_t length = strlen(host); length > 0 && host[length - 1] == ' ';)
        host[--length] = '\0';
    if (!*host)
        return error_usage("host required");
    reply->error_code = "agent_unreachable";
    TRY(hub_connect(request->api->hub, host, (uint16_t)port, request_string(request, "token"),
                    &device));
    wizard_update(request->api->wizard, json_pack("{ss sI sb}", "agent_host", host, "agent_port",
                                                  port, "connected", true));
    reply->json = json_pack("{sb sO sO sO}", "ok", true, "hello", json_object_get(device, "hello"),
                            "addr", address_of(device), "device", json_object_get(device, "id"));
    return NULL;
}

const struct parameter connect_parameters[] = {
    {"host", PARAMETER_STRING, "The device's name or address", .is_required = true},
    {"port", PARAMETER_INTEGER, "The agent's port", .fallback = "9999", .minimum = 1,
     .maximum = UINT16_MAX},
    {"token", PARAMETER_STRING, .help = "The agent's pairing code. By default, the server's."},
    {0},
};

const struct operation operation_connect_agent = {
    .name = "connect_agent",
    .method = "POST",
    .path = "/api/agent/connect",
    .summary = "Dial an agent that listens, and again whenever the link drops",
    .parameters = {connect_parameters},
    .body = BODY_OPEN_JSON,
    .reply_schema = "ConnectResponse",
    .run = connect_agent,
};

static struct error *command_agent(const struct request *request, struct reply *reply)
{
    const char *name = request_string(request, "cmd");
    bool is_slow = strcmp(name, "list_processes") == 0 || strcmp(name, "reprobe") == 0 ||
                   strcmp(name, "start") == 0;
    double seconds = fmax(request_number(request, "timeout"), is_slow ? SLOW_COMMAND_SECONDS : 0);
    struct agent_command command = {name, json_object_get(request->arguments, "args"),
                                    fmin(seconds, LONGEST_COMMAND_SECONDS)};
    struct error *error =
        hub_command(request->api->hub, requested_device(request), command, &reply->json);

    if (error && error->number == EBUSY)
        reply->error_code = "no_agent";
    if (error && error->number == ECOMM)
        reply->error_code = "agent_transport";
    return error;
}

static const char *const command_names[] = {
    "ping", "status", "list_processes", "verify_pid", "verify_perf",       "reprobe", "start",
    "stop", "pause",  "resume",         "configure",  "configure_metrics", "update",  NULL,
};

static const struct parameter command_parameters[] = {
    {"cmd", PARAMETER_STRING, "The command", .is_required = true, .choices = command_names},
    {"args", PARAMETER_OBJECT,
     .help = "Its arguments. `start` takes `pid`, `all` or `cgroup`, and `frequency`, `events`, "
             "`sampler` and `mode` (cpu, off-cpu or wall)."},
    {"timeout", PARAMETER_INTEGER, "Seconds to wait for the reply", .fallback = "60"},
    {0},
};

const struct operation operation_command_agent = {
    .name = "command_agent",
    .method = "POST",
    .path = "/api/agent/command",
    .summary = "Send a command to a device's agent, and give its reply",
    .parameters = {device_parameters, command_parameters},
    .body = BODY_JSON,
    .reply_schema = "AgentCommandResponse",
    .run = command_agent,
};

static struct error *disconnect_agent(const struct request *request, struct reply *reply)
{
    bool had_link;

    TRY(hub_disconnect(request->api->hub, requested_device(request), &had_link));
    reply->json = json_pack("{sb ss*}", "stopped", had_link, "reason",
                            had_link ? NULL : "no agent connected");
    return NULL;
}

const struct operation operation_disconnect_agent = {
    .name = "disconnect_agent",
    .method = "DELETE",
    .path = "/api/agent",
    .summary =
        "Stop a device's capture and end its link. An agent that dialled in will do so again.",
    .parameters = {device_parameters},
    .reply_schema = "StopResponse",
    .run = disconnect_agent,
};

static struct error *current_health(const struct request *request, struct reply *reply)
{
    struct health_query query = ALL_HEALTH;
    json_auto_t *health = NULL;
    const char *type;
    json_t *frames;

    query.limit = 1;
    TRY(hub_get_health(request->api->hub, request_subject(request), query, &health));
    reply->json = json_object();
    json_object_foreach(health, type, frames)
        json_object_set(reply->json, type, json_array_get(frames, 0));
    return NULL;
}

const struct operation operation_current_health = {
    .name = "get_health",
    .method = "GET",
    .path = "/api/metrics/current",
    .summary = "The latest reading of each type of health",
    .parameters = {subject_parameters},
    .reply_schema = "MetricsCurrent",
    .run = current_health,
};

static struct error *health_history(const struct request *request, struct reply *reply)
{
    struct health_query query = {
        .type = request_string(request, "type"),
        .start = request_number(request, "start"),
        .end = request_has(request, "end") ? request_number(request, "end") : ALL_HEALTH.end,
        .limit = (size_t)request_integer(request, "limit"),
    };
    json_auto_t *health = NULL;

    TRY(hub_get_health(request->api->hub, request_subject(request), query, &health));

    json_t *frames = json_object_get(health, query.type);

    reply->json = frames ? json_incref(frames) : json_array();
    return NULL;
}

static const struct parameter history_parameters[] = {
    {"type", PARAMETER_STRING, "system, process, network, disk or threads", .fallback = "system"},
    {"start", PARAMETER_NUMBER, .help = "In Unix seconds"},
    {"end", PARAMETER_NUMBER, .help = "In Unix seconds"},
    {"limit", PARAMETER_INTEGER, "More readings than this are thinned evenly", .fallback = "1800",
     .minimum = 1, .maximum = 100000},
    {0},
};

const struct operation operation_health_history = {
    .name = "get_health_history",
    .method = "GET",
    .path = "/api/metrics/history",
    .summary = "Readings of one type of health: a device's last hour, or all of a recording",
    .parameters = {subject_parameters, history_parameters},
    .reply_schema = "MetricsHistory",
    .run = health_history,
};
