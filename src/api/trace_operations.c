/* Probes, scripts and their runs. */
#include "api/trace_operations.h"

#include "format/json_values.h"
#include "hub/tracing.h"
#include "trace/tools.h"

#include <errno.h>
#include <math.h>

enum {
    PID_LIMIT = 1 << 22
};

static const struct parameter tracer_parameters[] = {
    {"device", PARAMETER_STRING,
     "A device's id. By default, the agent that connected last, or else this machine.",
     .is_in_query = true},
    {0},
};

const struct parameter script_parameters[] = {
    {"script", PARAMETER_STRING, "In bpftrace's language, without unsafe functions or imports",
     .is_required = true},
    {"pid", PARAMETER_INTEGER, "Trace only this process, and end with it", .minimum = 1,
     .maximum = PID_LIMIT},
    {"parameters", PARAMETER_STRINGS, .help = "$1 and on, and named ones as --NAME=VALUE"},
    {0},
};

static const struct parameter run_parameters[] = {
    {"run_id", PARAMETER_STRING, "A run's id", .is_required = true},
    {0},
};

static struct error *name_refusal(struct reply *reply, struct error *error)
{
    if (error && error->number == EACCES)
        reply->error_code = "trace_not_allowed";
    return error;
}

/* A line that is not indented names a probe or a type. Those below it are its arguments. */
static json_t *page_of(char *listing, bool has_details, json_int_t offset, json_int_t limit)
{
    json_t *probes = json_array(), *arguments = NULL;
    json_int_t total = 0;

    for (char *rest, *line = strtok_r(listing, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        size_t indent = strspn(line, " \t");

        if (indent && arguments)
            json_array_append_new(arguments, text_value(line + indent));
        if (indent || *line == '}')
            continue;
        arguments = NULL;
        if (total++ < offset || (json_int_t)json_array_size(probes) >= limit)
            continue;

        json_t *probe = json_pack("{so}", "name", text_value(line));

        if (has_details)
            arguments = add_member(probe, "arguments", json_array());
        json_array_append_new(probes, probe);
    }
    return json_pack("{sI so}", "total", total, "probes", probes);
}

static struct error *list_probes(const struct request *request, struct reply *reply)
{
    const char *pattern = request_string(request, "pattern");
    bool has_details = request_flag(request, "details");
    SCOPED_BUFFER(listing);

    TRY(name_refusal(reply, hub_list_probes(request->api->hub, request_subject(request).device,
                                            pattern ? pattern : "", has_details, &listing)));
    reply->json = page_of(buffer_string(&listing), has_details, request_integer(request, "offset"),
                          request_integer(request, "limit"));
    return NULL;
}

static const struct parameter probe_parameters[] = {
    {"pattern", PARAMETER_STRING, .help = "As for `hotline trace -l`, such as tracepoint:sched:*"},
    {"details", PARAMETER_BOOLEAN, "Add each probe's arguments", .fallback = "false"},
    {"offset", PARAMETER_INTEGER, "How many to skip", .fallback = "0", .maximum = INT32_MAX},
    {"limit", PARAMETER_INTEGER, "How many to give", .fallback = "100", .minimum = 1,
     .maximum = 100000},
    {0},
};

static const struct operation operation_list_probes = {
    .name = "list_probes",
    .method = "GET",
    .path = "/api/trace/probes",
    .summary = "The probes of a device that match a pattern",
    .parameters = {tracer_parameters, probe_parameters},
    .reply_schema = "TraceProbeList",
    .run = list_probes,
};

static struct error *list_tools(const struct request *request, struct reply *reply)
{
    json_t *tools = json_array();

    (void)request;
    for (struct tool tool = {0}; tools_next(&tool);)
        json_array_append_new(tools,
                              json_pack("{ss ss# ss}", "name", tool.name, "summary", tool.summary,
                                        tool.summary_length, "script", tool.text));
    reply->json = json_pack("{so}", "tools", tools);
    return NULL;
}

static const struct operation operation_list_trace_tools = {
    .name = "list_trace_tools",
    .method = "GET",
    .path = "/api/trace/tools",
    .summary = "The built-in scripts",
    .parameters = {tracer_parameters},
    .reply_schema = "TraceToolList",
    .run = list_tools,
};

static struct script_request script_of(const struct request *request)
{
    return (struct script_request){
        .script = request_string(request, "script"),
        .parameters = json_object_get(request->arguments, "parameters"),
        .pid = (int)request_integer(request, "pid"),
        .time_limit_ms = (int)ceil(request_number(request, "seconds") * 1000),
    };
}

static struct error *check_script(const struct request *request, struct reply *reply)
{
    struct script_request script = script_of(request);

    return name_refusal(reply, hub_check_script(request->api->hub, request_subject(request).device,
                                                &script, &reply->json));
}

static const struct operation operation_check_trace = {
    .name = "check_trace",
    .method = "POST",
    .path = "/api/trace/check",
    .summary = "Compile a script for a device without running it, and give its errors and warnings",
    .parameters = {tracer_parameters, script_parameters},
    .body = BODY_JSON,
    .reply_schema = "TraceCheck",
    .run = check_script,
};

static struct error *start_run(const struct request *request, struct reply *reply)
{
    struct script_request script = script_of(request);

    script.is_rich = request_flag(request, "rich");
    return name_refusal(reply, hub_start_trace(request->api->hub, request_subject(request).device,
                                               &script, &reply->json));
}

static const struct parameter start_parameters[] = {
    {"seconds", PARAMETER_NUMBER, "After this long it ends, and prints its maps", .fallback = "60",
     .minimum = 0.001, .maximum = 3600},
    {"rich", PARAMETER_BOOLEAN,
     "Give a map of stacks as a record of the type `folded`, and an empty one as `empty`",
     .fallback = "false"},
    {0},
};

static const struct operation operation_start_trace = {
    .name = "start_trace",
    .method = "POST",
    .path = "/api/trace/runs",
    .summary = "Run a script on a device that allows tracing",
    .parameters = {tracer_parameters, script_parameters, start_parameters},
    .body = BODY_JSON,
    .reply_schema = "TraceRun",
    .run = start_run,
};

static struct error *read_run(const struct request *request, struct reply *reply)
{
    return hub_read_trace(request->api->hub, request_string(request, "run_id"),
                          (uint64_t)request_integer(request, "after"),
                          request_number(request, "wait"), &reply->body);
}

static const struct parameter reading_parameters[] = {
    {"after", PARAMETER_INTEGER, "The `next` of the reply before", .fallback = "0",
     .maximum = 1e15},
    {"wait", PARAMETER_NUMBER, "Seconds to wait while there is no record", .fallback = "0",
     .maximum = 60},
    {0},
};

static const struct operation operation_read_trace = {
    .name = "read_trace",
    .method = "GET",
    .path = "/api/trace/runs/{run_id}",
    .summary = "A run's state, and its next records",
    .parameters = {run_parameters, tracer_parameters, reading_parameters},
    .reply_schema = "TraceOutput",
    .run = read_run,
};

static struct error *stop_run(const struct request *request, struct reply *reply)
{
    return hub_stop_trace(request->api->hub, request_string(request, "run_id"), &reply->json);
}

static const struct operation operation_stop_trace = {
    .name = "stop_trace",
    .method = "DELETE",
    .path = "/api/trace/runs/{run_id}",
    .summary = "End a run as Ctrl-C does. Its maps are then among its records.",
    .parameters = {run_parameters, tracer_parameters},
    .reply_schema = "TraceRun",
    .run = stop_run,
};

const struct operation *const trace_operations[] = {
    &operation_list_probes,   &operation_list_trace_tools,
    &operation_check_trace,   &operation_start_trace,
    &operation_read_trace,    &operation_stop_trace,
    &operation_measure_calls, NULL,
};
