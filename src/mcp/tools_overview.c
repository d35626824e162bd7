/* What there is to look at. */
#include "mcp/profile_query.h"

static struct error *describe_devices(struct call *call)
{
    json_t *rows = add_member(call->answer, "devices", json_array());
    json_auto_t *list = NULL;

    TRY(call_operation(call, "list_devices", NULL, &list));
    copy_member_as(call->answer, "default_device", list, "default");
    EACH_ITEM (device, json_object_get(list, "devices")) {
        json_t *row = json_object();

        copy_members(row, device, "id name connected state target recording can_trace error");
        json_array_append_new(rows, row);
    }
    return NULL;
}

static struct error *describe_live_capture(struct call *call)
{
    json_t *events = add_member(call->answer, "live_events", json_array());
    json_auto_t *status = NULL;
    json_auto_t *summary = NULL;

    TRY(call_operation(call, "get_status", NULL, &status));
    copy_members(call->answer, status, "agent_connected agent_addr");
    copy_member_as(call->answer, "live_samples", status, "total_samples");
    copy_member_as(call->answer, "live_chunks", status, "chunk_count");
    if (!member_integer(status, "total_samples"))
        return NULL;
    TRY(call_operation(call, "get_summary", NULL, &summary));
    EACH_ITEM (event, json_object_get(summary, "events"))
        if (member_integer(event, "samples"))
            json_array_append(events, json_object_get(event, "name"));
    return NULL;
}

static struct error *describe_sources(struct call *call)
{
    json_t *mapping = add_member(call->answer, "source_mapping", json_object());
    json_auto_t *index = NULL;
    json_auto_t *config = NULL;

    TRY(call_operation(call, "get_index_status", NULL, &index));
    TRY(call_operation(call, "get_config", NULL, &config));
    copy_members(mapping, config, "source_dir binary sysroot");
    copy_members(
        mapping, index,
        "symbols_loaded source_files_found source_index_files source_index_ready indexing");
    return NULL;
}

/* An older server has no such operation, and no store. */
static void describe_store(struct call *call)
{
    json_auto_t *store = NULL;

    if (failed(call_operation(call, "get_store", NULL, &store)) || !*text_at(store, "url"))
        return;
    copy_members(add_member(call->answer, "store", json_object()), store, "url state error");
    call_note(call, "The server has a fleet's store: start with hotline_list_labels.");
}

static struct error *status(struct call *call)
{
    const struct toolbox *toolbox = call->toolbox;
    const char *url = toolbox->backend->url;
    json_auto_t *sessions = NULL;

    json_object_update_new(call->answer,
                           json_pack("{ss so* so* sb sb}", "backend", url ? "server" : "standalone",
                                     "server_url", url ? text_value(url) : NULL, "export_dir",
                                     toolbox->export_dir ? text_value(toolbox->export_dir) : NULL,
                                     "read_only", toolbox->is_read_only, "allows_trace",
                                     toolbox->allows_trace));
    TRY(describe_devices(call));
    TRY(describe_live_capture(call));
    TRY(describe_sources(call));
    describe_store(call);
    TRY(call_operation(call, "list_recordings", json_pack("{si}", "limit", 0), &sessions));
    copy_member_as(call->answer, "saved_sessions", sessions, "total");
    if (toolbox->backend_note)
        call_note(call, "%s", toolbox->backend_note);
    if (!toolbox->keeps_recordings)
        call_note(call, "Sessions last only as long as this process.");
    if (member_integer(call->answer, "live_samples") || json_object_get(call->answer, "store"))
        return NULL;
    if (member_integer(sessions, "total"))
        call_note(call, "Nothing is live: pass an id from hotline_list_sessions as source.");
    else if (!toolbox->is_read_only)
        call_note(call, "There is no profile yet: hotline_record makes one, and "
                        "hotline_open_profile reads a file.");
    return NULL;
}

static struct error *list_sessions(struct call *call)
{
    json_auto_t *list = NULL;

    TRY(call_operation(call, "list_recordings",
                       json_pack("{sI sI}", "offset", call_offset(call), "limit", call_limit(call)),
                       &list));

    json_t *rows = call_page(call, "sessions", member_integer(list, "total"));

    EACH_ITEM (session, json_object_get(list, "sessions")) {
        json_t *row = json_object();

        copy_members(row, session,
                     "session_id name timestamp total_samples event_types live complete");
        set_member(row, "seconds", rounded_value(number_at(session, "duration")));
        json_array_append_new(rows, row);
    }
    return NULL;
}

static const struct ratio {
    const char *name;
    const char *part;
    const char *whole;
    double scale;
} ratios[] = {
    {"ipc", "instructions", "cycles", 1},
    {"cache_miss_rate_percent", "cache-misses", "cache-references", 100},
    {"branch_miss_rate_percent", "branch-misses", "branches", 100},
    {"branch_miss_rate_percent", "branch-misses", "branch-instructions", 100},
};

static struct error *perf_stat(struct call *call)
{
    const char *name;
    json_t *counter;
    SCOPED_QUERY(query, call);

    TRY(profile_query_describe(&query,
                               subject_arguments(call, text_at(call->arguments, "source"))));

    json_t *counters = add_member(call->answer, "counters", json_object());
    json_t *derived = add_member(call->answer, "derived", json_object());

    json_object_foreach(json_object_get(query.summary, "perf_stat"), name, counter)
        copy_member_as(counters, name, counter, "value");
    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++)
        if (number_at(counters, ratio->whole) > 0 && json_object_get(counters, ratio->part))
            set_member(derived, ratio->name,
                       rounded_value(ratio->scale * number_at(counters, ratio->part) /
                                     number_at(counters, ratio->whole)));
    if (!json_object_size(counters))
        call_note(call, "This profile has no counters.");
    else if (!json_object_size(derived))
        call_note(call, "There are no hardware counters, as is usual in a virtual machine.");
    return NULL;
}

static const struct field device_columns[] = {
    {.name = "id", FIELD_TEXT},
    {.name = "name", FIELD_TEXT},
    {.name = "connected", FIELD_FLAG},
    {.name = "state", FIELD_TEXT},
    {.name = "target", FIELD_TEXT},
    {.name = "recording", FIELD_TEXT},
    {.name = "can_trace", FIELD_FLAG},
    {.name = "error", FIELD_TEXT},
    {0},
};

static const struct field status_fields[] = {
    {.name = "backend", FIELD_TEXT},         {.name = "server_url", FIELD_TEXT},
    {.name = "agent_connected", FIELD_FLAG}, {.name = "agent_addr", FIELD_TEXT},
    {.name = "default_device", FIELD_TEXT},  {.name = "live_samples", FIELD_COUNT},
    {.name = "live_chunks", FIELD_COUNT},    {.name = "live_events", FIELD_WORDS},
    {.name = "saved_sessions", FIELD_COUNT}, {.name = "read_only", FIELD_FLAG},
    {.name = "allows_trace", FIELD_FLAG},    {.name = "export_dir", FIELD_TEXT},
    {"devices", FIELD_ROWS, device_columns}, {.name = "source_mapping", FIELD_OBJECT},
    {.name = "store", FIELD_OBJECT},         {0},
};

static const struct field session_columns[] = {
    {.name = "session_id", FIELD_TEXT},
    {.name = "name", FIELD_TEXT},
    {.name = "timestamp", FIELD_TEXT},
    {.name = "seconds", FIELD_NUMBER},
    {.name = "total_samples", FIELD_COUNT},
    {.name = "event_types", FIELD_WORDS},
    {.name = "live", FIELD_FLAG},
    {.name = "complete", FIELD_FLAG},
    {0},
};

const struct tool overview_tools[] = {
    {
        .name = "status",
        .title = "Status",
        .description = "Call this first. Says whether a server is in use, which devices there are, "
                       "whether there is live or saved data, where source is read from, and what "
                       "is allowed.",
        .fields = {status_fields},
        .run = status,
    },
    {
        .name = "list_sessions",
        .title = "Sessions",
        .description = "Lists the stored profiles, newest first. Other tools take a session_id as "
                       "their source.",
        .parameters = {page_parameters},
        .fields = {FIELDS({"sessions", FIELD_ROWS, session_columns})},
        .run = list_sessions,
    },
    {
        .name = "perf_stat",
        .title = "Counters",
        .description =
            "Counter totals of a profile, with instructions per cycle and miss rates "
            "where the hardware counts them. They tell too much work from work that "
            "stalls on memory. task-clock is in milliseconds, and time_elapsed in seconds.",
        .parameters = {profile_source_parameters},
        .fields = {profile_fields,
                   FIELDS({.name = "counters", FIELD_OBJECT}, {.name = "derived", FIELD_OBJECT})},
        .run = perf_stat,
    },
    {0},
};
