/* What changed between two profiles. */
#include "mcp/profile_query.h"

static json_t *change_row(const json_t *function)
{
    const json_t *self = json_object_get(function, "self");
    const json_t *total = json_object_get(function, "total");
    const char *status = number_at(total, "before") == 0  ? "appeared"
                         : number_at(total, "after") == 0 ? "vanished"
                                                          : "changed";
    json_t *row = function_identity(function);

    set_member(row, "baseline_percent", rounded_value(number_at(self, "before")));
    set_member(row, "target_percent", rounded_value(number_at(self, "after")));
    set_member(row, "delta_percent", rounded_value(number_at(self, "change")));
    set_member(row, "total_delta_percent", rounded_value(number_at(total, "change")));
    set_member(row, "status", json_string(status));
    set_member(row, "beyond_noise",
               json_boolean(flag_at(self, "significant") || flag_at(total, "significant")));
    return row;
}

/* The baseline is described by itself, so the target's length cannot imply its other end. */
static struct error *check_baseline_range(const json_t *given)
{
    if (!*text_at(given, "baseline_since") == !*text_at(given, "baseline_until"))
        return NULL;
    return error_usage("give both baseline_since and baseline_until, or neither");
}

static void copy_baseline_range(json_t *arguments, const json_t *given)
{
    if (is_selector(text_at(given, "baseline")))
        copy_members(arguments, given, "since until");
    copy_member_as(arguments, "since", given, "baseline_since");
    copy_member_as(arguments, "until", given, "baseline_until");
}

/* Adds the arguments that choose it to `more`. */
static struct error *describe_baseline(struct call *call, json_t *more)
{
    json_auto_t *arguments = json_object();
    json_auto_t *found = json_pack("{s[]}", "notes");
    struct call aside = {call->toolbox, arguments, found, .cancel_fd = call->cancel_fd};
    SCOPED_QUERY(query, &aside);

    copy_members(arguments, call->arguments, "device event thread");
    copy_member_as(arguments, "from", call->arguments, "baseline_from");
    copy_member_as(arguments, "to", call->arguments, "baseline_to");
    copy_baseline_range(arguments, call->arguments);

    struct error *error = profile_query_open(&query, text_at(call->arguments, "baseline"));

    if (error)
        return error_context(error, "baseline");
    copy_member_as(call->answer, "baseline", found, "source");
    copy_member_as(call->answer, "baseline_seconds", found, "seconds");
    copy_member_as(call->answer, "baseline_weight", found, "total_weight");
    copy_member_as(call->answer, "baseline_warnings", found, "warnings");
    copy_member_as(more, is_selector(text_at(found, "source")) ? "baseline_selector" : "baseline",
                   found, "source");
    copy_members(more, call->arguments, "baseline_from baseline_to baseline_since baseline_until");
    return NULL;
}

static struct error *compare(struct call *call)
{
    json_auto_t *more = json_pack("{sI}", "limit", call_offset(call) + call_limit(call));
    json_auto_t *view = NULL;
    SCOPED_QUERY(query, call);

    TRY(check_baseline_range(call->arguments));
    TRY(describe_baseline(call, more));
    TRY(profile_query_open(&query, text_at(call->arguments, "target")));
    TRY(profile_query_ask(&query, "get_diff", json_incref(more), &view));
    copy_member_as(call->answer, "target", call->answer, "source");
    copy_member_as(call->answer, "baseline_samples", json_object_get(view, "before"), "samples");
    copy_member_as(call->answer, "target_samples", json_object_get(view, "after"), "samples");
    if (json_array_size(json_object_get(view, "notices")))
        copy_members(call->answer, view, "notices");

    json_t *rows = call_page(call, "functions", member_integer(view, "total"));

    EACH_ITEM (function, json_object_get(view, "functions"))
        if (function_index >= (size_t)call_offset(call))
            json_array_append_new(rows, change_row(function));
    call_note(call, "Deltas are points of each profile's own whole: when one function grows, every "
                    "other share falls without having got faster.");
    return NULL;
}

static const struct field change_columns[] = {
    IDENTITY_COLUMNS,
    {.name = "baseline_percent", FIELD_NUMBER},
    {.name = "target_percent", FIELD_NUMBER},
    {.name = "delta_percent", FIELD_NUMBER},
    {.name = "total_delta_percent", FIELD_NUMBER},
    {.name = "status", FIELD_TEXT},
    {.name = "beyond_noise", FIELD_FLAG},
    {0},
};

const struct tool comparing_tools[] = {
    {
        .name = "compare",
        .title = "Comparison",
        .description = "Ranks functions by how their share of the time changed from a baseline to "
                       "a target, in percentage points. Changes beyond sampling noise come first. "
                       "The two may be stretches of one session, or selectors of a fleet.",
        .parameters = {PARAMETERS(
                           {"baseline", PARAMETER_STRING,
                            "The earlier session's id, a selector, or live", .is_required = true},
                           {"target", PARAMETER_STRING,
                            "The later session's id, a selector, or live", .fallback = "live"},
                           DEVICE_PARAMETER, RANGE_PARAMETERS, LIMIT_PARAMETER(20),
                           OFFSET_PARAMETER),
                       filter_parameters, &baseline_parameters[2] /* its times */},
        .fields = {profile_fields,
                   FIELDS({.name = "baseline", FIELD_TEXT}, {.name = "target", FIELD_TEXT},
                          {.name = "baseline_seconds", FIELD_NUMBER},
                          {.name = "baseline_samples", FIELD_COUNT},
                          {.name = "baseline_weight", FIELD_COUNT},
                          {.name = "target_samples", FIELD_COUNT},
                          {"baseline_warnings", FIELD_ROWS, warning_columns},
                          {.name = "notices", FIELD_LINES},
                          {"functions", FIELD_ROWS, change_columns})},
        .run = compare,
    },
    {0},
};
