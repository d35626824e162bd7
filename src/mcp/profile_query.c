#include "mcp/profile_query.h"

#include "base/file.h"

enum {
    WARNING_LIMIT = 4,
    FEW_SAMPLES = 400,
    NAME_SEARCH_LIMIT = 200000,
};

const struct parameter profile_source_parameters[] = {
    {"source", PARAMETER_STRING,
     "A session's id, a {label selector}, or live for a device's latest capture",
     .fallback = "live"},
    DEVICE_PARAMETER,
    RANGE_PARAMETERS,
    {0},
};

const struct field warning_columns[] = {
    {.name = "kind", FIELD_TEXT},
    {.name = "message", FIELD_TEXT},
    {.name = "fix", FIELD_TEXT},
    {0},
};

const struct field profile_fields[] = {
    {.name = "source", FIELD_TEXT},
    {.name = "program", FIELD_TEXT},
    {.name = "event", FIELD_TEXT},
    {.name = "other_events", FIELD_WORDS},
    {.name = "scope", FIELD_TEXT},
    {.name = "seconds", FIELD_NUMBER},
    {.name = "total_samples", FIELD_COUNT},
    {.name = "total_weight", FIELD_COUNT},
    {.name = "weight_unit", FIELD_TEXT},
    WAIT_COLUMNS,
    {.name = "lost_samples", FIELD_COUNT},
    {.name = "cut_stacks", FIELD_COUNT},
    {.name = "unnamed_percent", FIELD_NUMBER},
    {"warnings", FIELD_ROWS, warning_columns},
    {0},
};

void profile_query_deinit(struct profile_query *query)
{
    json_decref(query->scope);
    json_decref(query->summary);
}

static bool is_live(const char *source)
{
    return !*source || strcmp(source, "live") == 0;
}

bool is_selector(const char *source)
{
    return strpbrk(source, "{=~") != NULL;
}

json_t *subject_arguments(const struct call *call, const char *source)
{
    json_t *arguments = json_object();

    if (is_live(source))
        copy_members(arguments, call->arguments, "device");
    else
        set_member(arguments, is_selector(source) ? "selector" : "recording", json_string(source));
    copy_members(arguments, call->arguments, "since until");
    return arguments;
}

static void describe_warnings(struct call *call, const json_t *summary)
{
    json_auto_t *all = json_copy(json_object_get(summary, "warnings"));
    json_auto_t *shown = json_array();
    size_t notice_count = 0;
    double unnamed = 0;

    sort_rows_by(all, "share", true);
    EACH_ITEM (warning, all) {
        json_auto_t *row = json_object();

        if (has_text_at(warning, "kind", "unnamed"))
            unnamed += number_at(warning, "share");
        copy_members(row, warning, "kind message fix");
        if (*text_at(row, "fix"))
            set_member(
                row, "fix",
                replaced_text(text_at(row, "fix"), "'hotline serve'", call_host_command(call)));
        /* No figure of the answer stands in for a notice, so those are the last to be cut. */
        if (has_text_at(warning, "kind", "notice"))
            json_array_insert(shown, notice_count++, row);
        else if (json_array_size(shown) - notice_count < WARNING_LIMIT)
            json_array_append(shown, row);
    }
    set_member(call->answer, "unnamed_percent", percent_value(fmin(unnamed, 1), 1));
    if (json_array_size(shown))
        json_object_set(call->answer, "warnings", shown);
    if (json_array_size(shown) < json_array_size(all))
        call_note(call, "%zu lesser warnings are left out.",
                  json_array_size(all) - json_array_size(shown));
}

static void describe_events(struct call *call, const json_t *summary)
{
    json_auto_t *others = json_array();

    EACH_ITEM (event, json_object_get(summary, "events"))
        if (member_integer(event, "samples") &&
            !has_text_at(event, "name", text_at(summary, "event")))
            json_array_append(others, json_object_get(event, "name"));
    copy_members(call->answer, summary, "event");
    if (json_array_size(others))
        json_object_set(call->answer, "other_events", others);
}

bool profile_query_has_waits(const struct profile_query *query)
{
    return has_text_at(query->summary, "event", "off-cpu") ||
           has_text_at(query->summary, "event", "wall");
}

void note_first_views(const struct profile_query *query)
{
    if (member_integer(query->summary, "samples"))
        call_note(query->call, "Pass its source to hotline_threads and %s.",
                  profile_query_has_waits(query) ? "hotline_waits" : "hotline_hot_functions");
}

void set_wait_shares(json_t *row, const json_t *waits)
{
    double whole = number_at(waits, "weight");
    double running = whole;
    const char *kind;
    json_t *weight;

    json_object_foreach(json_object_get(waits, "kinds"), kind, weight)
    {
        SCOPED_FREE char *key = xasprintf("%s_percent", kind);

        set_member(row, key, percent_value(json_number_value(weight), whole));
        running -= json_number_value(weight);
    }
    if (running > 0)
        set_member(row, "running_percent", percent_value(running, whole));
}

static struct error *describe_waits(const struct profile_query *query)
{
    json_auto_t *waits = NULL;

    TRY(profile_query_ask(query, "list_waits", json_pack("{si}", "limit", 0), &waits));
    set_wait_shares(query->call->answer, waits);
    return NULL;
}

static void describe_samples(const struct profile_query *query)
{
    const json_t *summary = query->summary;
    const json_t *selection = json_object_get(summary, "selection");
    struct call *call = query->call;
    json_t *answer = call->answer;
    json_int_t samples = member_integer(summary, "samples");

    copy_member_as(answer, "source", summary, "recording");
    copy_member_as(answer, selection ? "source" : "program", summary, "target");
    copy_member_as(answer, "total_samples", summary, "samples");
    copy_member_as(answer, "lost_samples", summary, "lost");
    copy_member_as(answer, "cut_stacks", summary, "truncated");
    if (selection || flag_at(summary, "has_times"))
        set_member(answer, "seconds", rounded_value(number_at(summary, "duration")));
    if (!has_text_at(summary, "unit", "samples")) {
        copy_member_as(answer, "total_weight", summary, "weight");
        copy_member_as(answer, "weight_unit", summary, "unit");
    }
    describe_events(call, summary);
    describe_warnings(call, summary);
    /* Two standard errors of a share of one half. Waits are timed, not sampled. */
    if (samples > 0 && samples < FEW_SAMPLES && !profile_query_has_waits(query))
        call_note(call, "With only %lld samples, a share may be off by up to %.0f points.", samples,
                  100 / sqrt((double)samples));
    if (flag_at(summary, "live"))
        call_note(call, "The capture is still running, so figures change between calls.");
}

static void describe_scope(const struct profile_query *query)
{
    json_auto_t *filters = json_object();
    SCOPED_BUFFER(text);

    copy_members(filters, query->scope, "tid thread from to since until");
    if (!json_object_size(filters))
        return;
    append_compact_json(&text, filters);
    set_member(query->call->answer, "scope", json_string(buffer_string(&text)));
}

static struct error *no_samples(const struct profile_query *query)
{
    if (json_object_get(query->summary, "selection"))
        return error_hint(error_new("the store has no samples of those labels, thread and time"),
                          "hotline_list_labels says what there is; since is now-1h by default");
    if (!*text_at(query->summary, "recording"))
        return error_hint(error_new("there is no live profile yet"),
                          "hotline_status says what there is; pass a session's id as source");
    if (json_object_get(query->call->answer, "scope"))
        return error_hint(error_new("no sample is of that thread or time"),
                          "hotline_threads lists the threads that have samples");
    return error_hint(
        error_new("the profile has no samples%s", flag_at(query->summary, "live") ? " yet" : ""),
        "a program that only waits has none in cpu mode: record it with "
        "mode=\"off-cpu\", or for longer");
}

struct error *profile_query_describe(struct profile_query *query, json_t *subject)
{
    query->scope = subject;

    struct error *error = profile_query_ask(query, "get_summary", NULL, &query->summary);

    if (error && error->number == ENOENT && !error->hint)
        return error_hint(error, "hotline_list_sessions gives the ids and their events, and "
                                 "hotline_open_profile gives an id for a file");
    TRY(error);
    /* Later views are then of the same capture and event, whatever happens meanwhile. */
    if (*text_at(query->summary, "recording"))
        json_object_del(query->scope, "device");
    copy_members(query->scope, query->summary, "recording event");
    describe_scope(query);
    describe_samples(query);
    return profile_query_has_waits(query) ? describe_waits(query) : NULL;
}

struct error *profile_query_open(struct profile_query *query, const char *source)
{
    const json_t *given = query->call->arguments;
    json_t *scope = subject_arguments(query->call, source);

    copy_members(scope, given, "event thread from to");
    if (member_integer(given, "tid"))
        copy_members(scope, given, "tid");
    TRY(profile_query_describe(query, scope));
    return member_integer(query->summary, "samples") ? NULL : no_samples(query);
}

struct error *profile_query_begin(struct profile_query *query)
{
    return profile_query_open(query, text_at(query->call->arguments, "source"));
}

struct error *profile_query_ask(const struct profile_query *query, const char *operation,
                                json_t *more, json_t **reply)
{
    json_t *arguments = more ? more : json_object();

    json_object_update_missing(arguments, query->scope);
    return call_operation(query->call, operation, arguments, reply);
}

struct error *profile_query_ask_of_function(const struct profile_query *query,
                                            const char *operation, json_t **reply)
{
    const char *name = text_at(query->call->arguments, "function");
    json_auto_t *arguments = json_object();
    json_auto_t *list = NULL;

    copy_members(arguments, query->call->arguments, "function object");
    if (is_shortened(name))
        TRY(profile_query_ask(query, "list_functions",
                              json_pack("{ss si}", "sort", "total", "limit", NAME_SEARCH_LIMIT),
                              &list));
    EACH_ITEM (function, json_object_get(list, "functions"))
        if (stands_for(name, text_at(function, "name")))
            copy_member_as(arguments, "function", function, "name");
    return profile_query_ask(query, operation, json_incref(arguments), reply);
}

void set_weight(json_t *row, const char *part, json_int_t weight, const json_t *view)
{
    SCOPED_FREE char *weight_key =
        xasprintf("%s_%s", part, has_text_at(view, "unit", "samples") ? "samples" : "weight");
    SCOPED_FREE char *percent_key = xasprintf("%s_percent", part);

    set_member(row, weight_key, json_integer(weight));
    set_member(row, percent_key, percent_value((double)weight, number_at(view, "weight")));
}

json_t *function_identity(const json_t *function)
{
    json_t *row = json_pack("{ss ss}", "name", text_at(function, "name"), "module",
                            path_basename(text_at(function, "object")));

    if (!has_text_at(function, "kind", "native"))
        copy_members(row, function, "kind");
    return row;
}
