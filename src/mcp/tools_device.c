/* Reaching a device, and profiling on it. */
#include "api/hub_operations.h"
#include "base/clock.h"
#include "mcp/profile_query.h"

enum {
    POLL_MS = 200,
    LONGEST_RECORDING_SECONDS = 600,
};

/* Of one CPU. */
#define IDLE_SHARE 0.2

/* `args` is taken, and may be NULL. `*reply` may be set even after a failure. */
static struct error *command(struct call *call, const char *device, const char *name, json_t *args,
                             json_t **reply)
{
    TRY(call_operation_to_end(call, "command_agent",
                              json_pack("{ss ss so*}", "device", device, "cmd", name, "args", args),
                              reply));
    if (flag_at(*reply, "ok"))
        return NULL;

    struct error *error = error_new("%s: %s", device, text_at(*reply, "error"));

    return *text_at(*reply, "hint") ? error_hint(error, "%s", text_at(*reply, "hint")) : error;
}

static struct error *agent_info(struct call *call)
{
    json_auto_t *info = NULL;
    json_auto_t *state = NULL;
    const char *device;

    TRY(call_device(call, &device));
    TRY(call_operation(call, "get_agent", json_pack("{ss}", "device", device), &info));
    copy_members(call->answer, info, "connected addr hello");
    if (flag_at(info, "connected") && !failed(command(call, device, "status", NULL, &state)))
        copy_members(call->answer, state, "state capabilities");
    if (strcmp(device, "local") == 0)
        call_note(call, "This is the machine that hotline runs on. hotline_agent_connect reaches "
                        "another, where 'hotline-agent --listen' runs.");
    return NULL;
}

static struct error *agent_connect(struct call *call)
{
    json_t *arguments = json_object();
    json_auto_t *link = NULL;

    copy_members(arguments, call->arguments, "host port token");
    TRY(call_operation(call, "connect_agent", arguments, &link));
    copy_members(call->answer, link, "ok device addr hello");
    call_note(call, "It is now the default device. hotline_list_processes finds a pid on it.");
    return NULL;
}

static struct error *list_processes(struct call *call)
{
    const char *match = text_at(call->arguments, "match");
    json_auto_t *list = NULL;
    json_auto_t *rows = json_array();
    const char *device;

    TRY(call_device(call, &device));
    TRY(command(call, device, "list_processes", NULL, &list));
    EACH_ITEM (process, json_object_get(list, "processes")) {
        json_auto_t *row = json_object();

        copy_members(row, process, "pid cpu user container cmdline");
        copy_member_as(row, "name", process, "comm");
        if (strcasestr(text_at(row, "name"), match) || strcasestr(text_at(row, "cmdline"), match))
            json_array_append(rows, row);
    }
    sort_rows_by(rows, "cpu", true);
    call_page_of(call, "processes", rows);

    size_t listed = json_array_size(json_object_get(list, "processes"));

    if (member_integer(list, "total") > (json_int_t)listed)
        call_note(
            call,
            "Only the busiest %zu of the device's %lld processes were searched, so an idle or "
            "hung one may be missing. Any pid can still be profiled.",
            listed, (long long)member_integer(list, "total"));
    return NULL;
}

static json_t *start_arguments(const json_t *given)
{
    SCOPED_FREE char *names = xstrdup(text_at(given, "events"));
    json_auto_t *events = json_array();
    json_t *args = json_object();

    for (char *rest = names, *name; (name = strtok_r(rest, ", ", &rest));)
        json_array_append_new(events, json_string(name));
    if (json_array_size(events))
        json_object_set(args, "events", events);
    copy_members(args, given, "pid cgroup mode");
    if (flag_at(given, "all"))
        copy_members(args, given, "all");
    if (member_integer(given, "frequency"))
        copy_members(args, given, "frequency");
    if (member_integer(given, "duration"))
        copy_members(args, given, "duration");
    return args;
}

static struct error *start_capture(struct call *call, const char **device)
{
    struct toolbox *toolbox = call->toolbox;
    json_auto_t *started = NULL;

    TRY(call_device(call, device));
    TRY(command(call, *device, "start", start_arguments(call->arguments), &started));
    copy_members(call->answer, started, "ok pid frequency events sampler");
    if (has_text_at(call->arguments, "mode", "off-cpu"))
        json_object_del(call->answer, "frequency");
    copy_member_as(call->answer, "source", started, "recording");
    pthread_mutex_lock(&toolbox->lock);
    if (!toolbox->captures)
        toolbox->captures = json_object();
    set_member(toolbox->captures, *device, json_string(text_at(started, "recording")));
    pthread_mutex_unlock(&toolbox->lock);
    return NULL;
}

/* The device's entry in the list, for the caller to release, while it is making `recording`. */
static json_t *device_making(struct call *call, const char *device, const char *recording)
{
    json_auto_t *list = NULL;

    error_free(call_operation_to_end(call, "list_devices", NULL, &list));
    EACH_ITEM (entry, json_object_get(list, "devices"))
        if (has_text_at(entry, "id", device) && has_text_at(entry, "recording", recording) &&
            !has_text_at(entry, "state", "idle"))
            return json_incref(entry);
    return NULL;
}

/* Leaves alone a capture that someone else has started since. */
static struct error *stop_if_making(struct call *call, const char *device, const char *recording)
{
    json_auto_t *entry = device_making(call, device, recording);
    json_auto_t *reply = NULL;

    return entry ? command(call, device, "stop", NULL, &reply) : NULL;
}

void toolbox_stop_captures(struct toolbox *toolbox)
{
    struct call call = {toolbox, .cancel_fd = -1};
    const char *device;
    json_t *recording;

    pthread_mutex_lock(&toolbox->lock);

    json_auto_t *captures = TAKE(toolbox->captures);

    pthread_mutex_unlock(&toolbox->lock);
    json_object_foreach(captures, device, recording)
        error_free(stop_if_making(&call, device, json_string_value(recording)));
}

static struct error *start_profiling(struct call *call)
{
    const char *device;

    TRY(start_capture(call, &device));
    call_note(call,
              "Let samples gather for a few seconds, then call hotline_hot_functions. It runs "
              "until hotline_stop_profiling.");
    return NULL;
}

static struct error *stop_profiling(struct call *call)
{
    json_auto_t *reply = NULL;
    const char *device;
    SCOPED_QUERY(query, call);

    TRY(call_device(call, &device));
    TRY(command(call, device, "stop", NULL, &reply));
    TRY(profile_query_describe(&query, json_pack("{ss}", "device", device)));
    copy_members(call->answer, reply, "ok");
    call_note(call, "The capture is stored as a session. Until the next starts, it is also live.");
    return NULL;
}

static struct error *collection_pause(struct call *call)
{
    bool resumes = flag_at(call->arguments, "resume");
    json_auto_t *reply = NULL;
    const char *device;

    TRY(call_device(call, &device));
    TRY(command(call, device, resumes ? "resume" : "pause", NULL, &reply));
    copy_members(call->answer, reply, "ok");
    set_member(call->answer, "state", json_string(resumes ? "profiling" : "paused"));
    return NULL;
}

static void wait_for_samples(struct call *call, const char *device, const char *recording)
{
    uint64_t end_ns = clock_now(CLOCK_MONOTONIC) +
                      (uint64_t)(number_at(call->arguments, "seconds") * NS_PER_SECOND);

    for (int left_ms; (left_ms = clock_timeout_ms(end_ns)) > 0;) {
        bool goes_on = call_sleep(call, left_ms < POLL_MS ? left_ms : POLL_MS);
        json_auto_t *entry = goes_on ? device_making(call, device, recording) : NULL;

        if (!entry) {
            call_note(call, "It ended early: the process exited, or the capture was stopped.");
            return;
        }
        call->samples_so_far = member_integer(entry, "total_samples");
    }
}

static void advise_on_recording(const struct profile_query *query)
{
    struct call *call = query->call;
    double busy_seconds =
        number_at(query->summary, "samples") / number_at(call->arguments, "frequency");

    note_first_views(query);
    if (has_text_at(query->summary, "event", "cpu-clock") &&
        busy_seconds < IDLE_SHARE * number_at(query->summary, "duration"))
        call_note(call, "It mostly waited, which this mode cannot see: record with mode=\"wall\".");
}

static struct error *record(struct call *call)
{
    const json_t *given = call->arguments;
    const char *device;
    SCOPED_QUERY(query, call);

    if (!!json_object_get(given, "pid") + flag_at(given, "all") + !!*text_at(given, "cgroup") != 1)
        return error_hint(error_usage("give one of pid, all and cgroup"),
                          "hotline_list_processes finds a pid");
    call->expected_seconds = number_at(given, "seconds");
    TRY(start_capture(call, &device));

    SCOPED_FREE char *recording = xstrdup(text_at(call->answer, "source"));

    wait_for_samples(call, device, recording);
    TRY(stop_if_making(call, device, recording));
    TRY(profile_query_describe(&query, json_pack("{ss}", "recording", recording)));
    advise_on_recording(&query);
    return NULL;
}

static const char *const modes[] = {"cpu", "off-cpu", "wall", NULL};

static const struct parameter sampling_parameters[] = {
    {"events", PARAMETER_STRING, .help = "With commas between; by default, cpu-clock"},
    {"mode", PARAMETER_STRING,
     "cpu, the default, is time spent running; off-cpu is time spent waiting; wall is both. The "
     "last two are in microseconds, and take no events.",
     .choices = modes},
    DEVICE_PARAMETER,
    {0},
};

#define DONE_FIELDS                  \
    {.name = "ok", FIELD_FLAG},      \
    {                                \
        .name = "device", FIELD_TEXT \
    }

static const struct field capture_fields[] = {
    DONE_FIELDS,
    {.name = "pid", FIELD_COUNT},
    {.name = "frequency", FIELD_COUNT},
    {.name = "events", FIELD_WORDS},
    {.name = "sampler", FIELD_TEXT},
    {0},
};

static const struct field process_columns[] = {
    {.name = "pid", FIELD_COUNT},
    {.name = "name", FIELD_TEXT},
    {.name = "cpu", FIELD_NUMBER},
    {.name = "user", FIELD_TEXT},
    {.name = "container", FIELD_TEXT},
    {.name = "cmdline", FIELD_TEXT},
    {0},
};

const struct tool device_tools[] = {
    {
        .name = "agent_info",
        .title = "Device",
        .description =
            "A device's address, architecture, kernel and state, and whether it allows tracing.",
        .effect = EFFECT_ASKS_DEVICE,
        .parameters = {PARAMETERS(DEVICE_PARAMETER)},
        .fields = {FIELDS({.name = "device", FIELD_TEXT}, {.name = "connected", FIELD_FLAG},
                          {.name = "addr", FIELD_TEXT}, {.name = "state", FIELD_TEXT},
                          {.name = "hello", FIELD_OBJECT}, {.name = "capabilities", FIELD_OBJECT})},
        .run = agent_info,
    },
    {
        .name = "agent_connect",
        .title = "Connect to a device",
        .description = "Dials an agent that was started with --listen, and makes it the default "
                       "device. An agent that dials the server itself needs no call.",
        .effect = EFFECT_CONTROLS,
        .parameters = {connect_parameters},
        .fields = {FIELDS(DONE_FIELDS, {.name = "addr", FIELD_TEXT},
                          {.name = "hello", FIELD_OBJECT})},
        .run = agent_connect,
    },
    {
        .name = "list_processes",
        .title = "Processes",
        .description = "A device's processes, busiest first, to choose a pid from. cpu is in "
                       "percent.",
        .effect = EFFECT_ASKS_DEVICE,
        .parameters = {PARAMETERS(
            {"match", PARAMETER_STRING, .help = "Text that the name or command line must hold"},
            LIMIT_PARAMETER(30), OFFSET_PARAMETER, DEVICE_PARAMETER)},
        .fields = {FIELDS({.name = "device", FIELD_TEXT},
                          {"processes", FIELD_ROWS, process_columns})},
        .run = list_processes,
    },
    {
        .name = "record",
        .title = "Record a profile",
        .description = "Profiles a running process, a cgroup or the whole system for some seconds, "
                       "and gives the new session's id as source. The program needs no restart.",
        .effect = EFFECT_CONTROLS,
        .parameters = {PARAMETERS(
                           {"pid", PARAMETER_INTEGER, .help = "The process"},
                           {"all", PARAMETER_BOOLEAN, .help = "The whole system instead"},
                           {"cgroup", PARAMETER_STRING, .help = "A cgroup's path instead"},
                           {"frequency", PARAMETER_INTEGER, "Samples a second", .fallback = "499"},
                           {"seconds", PARAMETER_NUMBER, "For how long", .fallback = "10",
                            .minimum = 0.1, .maximum = LONGEST_RECORDING_SECONDS}),
                       sampling_parameters},
        .fields = {capture_fields, profile_fields},
        .run = record,
    },
    {
        .name = "start_profiling",
        .title = "Start profiling",
        .description = "Starts to profile a process, and returns at once. The other tools see the "
                       "samples as they come, as the source live. For a fixed time, "
                       "hotline_record is simpler.",
        .effect = EFFECT_CONTROLS,
        .parameters = {PARAMETERS({"pid", PARAMETER_INTEGER, "The process", .is_required = true},
                                  {"frequency", PARAMETER_INTEGER,
                                   "Samples a second; 0 for the agent's own", .fallback = "0"},
                                  {"duration", PARAMETER_INTEGER,
                                   "The seconds in a round of a PerfLens agent. It does not end "
                                   "the capture.",
                                   .fallback = "0"}),
                       sampling_parameters},
        .fields = {capture_fields, FIELDS({.name = "source", FIELD_TEXT})},
        .run = start_profiling,
    },
    {
        .name = "stop_profiling",
        .title = "Stop profiling",
        .description = "Ends a device's capture, which stays as a session.",
        .effect = EFFECT_CONTROLS,
        .parameters = {PARAMETERS(DEVICE_PARAMETER)},
        .fields = {FIELDS(DONE_FIELDS), profile_fields},
        .run = stop_profiling,
    },
    {
        .name = "collection_pause",
        .title = "Pause or resume",
        .description =
            "Pauses a device's capture, to leave out a phase of the work, or resumes it.",
        .effect = EFFECT_CONTROLS,
        .parameters = {PARAMETERS(
            {"resume", PARAMETER_BOOLEAN, "Resume instead", .fallback = "false"},
            DEVICE_PARAMETER)},
        .fields = {FIELDS(DONE_FIELDS, {.name = "state", FIELD_TEXT})},
        .run = collection_pause,
    },
    {0},
};
