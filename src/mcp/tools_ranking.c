/* Where the time goes: functions, stacks, callers and threads. */
#include "api/view_functions.h"
#include "mcp/profile_query.h"
#include "mcp/stack_path.h"

enum {
    STACK_SEARCH_LIMIT = 2000,
    THREAD_STACK_COUNT = 5,
    USUAL_DEPTH = 16,
};

static const struct field function_columns[] = {
    IDENTITY_COLUMNS,
    WEIGHT_COLUMNS("self"),
    WEIGHT_COLUMNS("total"),
    {.name = "file", FIELD_TEXT},
    {.name = "line", FIELD_COUNT},
    {0},
};

static const struct field stack_columns[] = {
    WEIGHT_COLUMNS("self"),
    {.name = "path", FIELD_PATH},
    {0},
};

static json_t *function_row(const json_t *function, const json_t *view)
{
    json_t *row = function_identity(function);

    set_weight(row, "self", member_integer(function, "self"), view);
    set_weight(row, "total", member_integer(function, "total"), view);
    copy_members(row, function, "file line");
    return row;
}

static struct error *add_functions(const struct profile_query *query)
{
    struct call *call = query->call;
    json_t *more = json_pack("{sI sI}", "offset", call_offset(call), "limit", call_limit(call));
    json_auto_t *view = NULL;

    copy_members(more, call->arguments, "sort");
    copy_member_as(more, "q", call->arguments, "match");
    TRY(profile_query_ask(query, "list_functions", more, &view));

    json_t *rows = call_page(call, "functions", member_integer(view, "total"));

    EACH_ITEM (function, json_object_get(view, "functions"))
        json_array_append_new(rows, function_row(function, view));
    if (has_text_at(call->arguments, "sort", "total"))
        return NULL;
    set_member(call->answer, "coverage_percent", json_real(0));
    if (profile_query_has_waits(query))
        call_note(call, "A wait's self time is in a frame such as [sleep]: hotline_waits says who "
                        "waited.");
    return NULL;
}

static struct error *hot_functions(struct call *call)
{
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    copy_members(call->answer, call->arguments, "sort");
    return add_functions(&query);
}

static json_t *stack_rows(const json_t *view, double least_percent, size_t depth)
{
    json_t *rows = json_array();

    EACH_ITEM (stack, json_object_get(view, "stacks")) {
        json_auto_t *row = json_object();

        set_weight(row, "self", member_integer(stack, "weight"), view);
        set_member(row, "path", stack_path(stack, depth));
        if (number_at(row, "self_percent") >= least_percent)
            json_array_append(rows, row);
    }
    return rows;
}

static struct error *hot_stacks(struct call *call)
{
    double least = number_at(call->arguments, "min_percent");
    /* No more than this many can each have that share. */
    double wanted = fmin(STACK_SEARCH_LIMIT, least > 0 ? 100 / least + 1 : INFINITY);
    json_auto_t *view = NULL;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(profile_query_ask(&query, "list_stacks", json_pack("{si}", "limit", (int)wanted), &view));

    json_auto_t *rows = stack_rows(view, least, (size_t)member_integer(call->arguments, "depth"));
    json_int_t others = member_integer(view, "total") - (json_int_t)json_array_size(rows);

    call_page_of(call, "stacks", rows);
    copy_members(call->answer, call->arguments, "min_percent");
    set_member(call->answer, "coverage_percent", json_real(0));
    if (others > 0)
        call_note(call,
                  "%lld lighter stacks are not listed: lower min_percent, or add them up with "
                  "hotline_callers.",
                  others);
    return NULL;
}

static struct error *list_neighbours(struct call *call, const char *side)
{
    json_auto_t *view = NULL;
    json_auto_t *rows = json_array();
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(profile_query_ask_of_function(&query, "get_calls", &view));

    const json_t *function = json_object_get(view, "function");

    set_member(call->answer, "function", json_pack("[o]", function_row(function, view)));
    EACH_ITEM (neighbour, json_object_get(view, side)) {
        json_t *row = function_identity(neighbour);

        set_weight(row, "call", member_integer(neighbour, "weight"), view);
        set_member(row, "percent_of_function",
                   percent_value(number_at(neighbour, "weight"), number_at(function, "total")));
        json_array_append_new(rows, row);
    }
    call_page_of(call, side, rows);
    return NULL;
}

static struct error *callers(struct call *call)
{
    return list_neighbours(call, "callers");
}

static struct error *callees(struct call *call)
{
    return list_neighbours(call, "callees");
}

static struct error *waits(struct call *call)
{
    json_auto_t *view = NULL;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    if (!profile_query_has_waits(&query))
        return error_hint(error_new("this profile did not time waits"),
                          "hotline_record with mode=\"off-cpu\" or mode=\"wall\"");
    TRY(profile_query_ask(
        &query, "list_waits",
        json_pack("{sI sI}", "offset", call_offset(call), "limit", call_limit(call)), &view));

    json_t *rows = call_page(call, "waits", member_integer(view, "total"));

    EACH_ITEM (place, json_object_get(view, "places")) {
        json_t *row = json_object();

        copy_members(row, place, "kind place");
        copy_member_as(row, "microseconds", place, "weight");
        set_member(row, "percent",
                   percent_value(number_at(place, "weight"), number_at(view, "weight")));
        json_array_append_new(rows, row);
    }
    call_note(call, "Times are summed over threads, idle ones too: pass the tid that matters. "
                    "hotline_function_hotlines finds the line that waits.");
    return NULL;
}

/* Folded stacks name their threads, and have no ids. */
static json_t *first_of_thread(const json_t *row)
{
    json_t *more = json_pack("{si}", "limit", 1);

    if (member_integer(row, "tid") > 0)
        copy_members(more, row, "tid");
    else
        copy_member_as(more, "thread", row, "comm");
    return more;
}

static struct error *add_top_wait(const struct profile_query *query, json_t *row)
{
    json_auto_t *view = NULL;

    TRY(profile_query_ask(query, "list_waits", first_of_thread(row), &view));
    set_wait_shares(row, view);
    copy_member_as(row, "top_wait", json_array_get(json_object_get(view, "places"), 0), "place");
    return NULL;
}

static struct error *add_top_function(const struct profile_query *query, json_t *row)
{
    json_auto_t *view = NULL;

    TRY(profile_query_ask(query, "list_functions", first_of_thread(row), &view));
    copy_member_as(row, "top_function", json_array_get(json_object_get(view, "functions"), 0),
                   "name");
    return NULL;
}

static struct error *threads(struct call *call)
{
    json_int_t end = call_offset(call) + call_limit(call);
    json_auto_t *view = NULL;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(profile_query_ask(&query, "get_activity", json_pack("{si sI}", "buckets", 1, "limit", end),
                          &view));

    json_t *rows = call_page(call, "threads", member_integer(view, "thread_count"));

    EACH_ITEM (thread, json_object_get(view, "threads")) {
        json_auto_t *row = json_object();

        if (thread_index < (size_t)call_offset(call))
            continue;
        copy_members(row, thread, "tid pid");
        copy_member_as(row, "comm", thread, "name");
        copy_member_as(row, has_text_at(view, "unit", "samples") ? "samples" : "weight", thread,
                       "weight");
        set_member(row, "percent",
                   percent_value(number_at(thread, "weight"), number_at(view, "weight")));
        TRY(profile_query_has_waits(&query) ? add_top_wait(&query, row)
                                            : add_top_function(&query, row));
        json_array_append(rows, row);
    }
    call_note(call, "%s",
              json_object_get(query.summary, "selection")
                  ? "Pass a comm as thread to look into one."
                  : "hotline_thread_detail(tid) looks into one.");
    return NULL;
}

static struct error *thread_detail(struct call *call)
{
    json_auto_t *view = NULL;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(add_functions(&query));
    TRY(profile_query_ask(&query, "list_stacks", json_pack("{si}", "limit", THREAD_STACK_COUNT),
                          &view));
    copy_members(call->answer, call->arguments, "tid");
    set_member(call->answer, "stacks", stack_rows(view, 1, USUAL_DEPTH));
    return NULL;
}

static const char *const sort_choices[] = {"self", "total", NULL};

static const struct field neighbour_columns[] = {
    IDENTITY_COLUMNS,
    WEIGHT_COLUMNS("call"),
    {.name = "percent_of_function", FIELD_NUMBER},
    {0},
};

static const struct field thread_columns[] = {
    {.name = "tid", FIELD_COUNT},         {.name = "pid", FIELD_COUNT},
    {.name = "comm", FIELD_TEXT},         {.name = "samples", FIELD_COUNT},
    {.name = "weight", FIELD_COUNT},      {.name = "percent", FIELD_NUMBER},
    {.name = "top_function", FIELD_TEXT}, WAIT_COLUMNS,
    {.name = "top_wait", FIELD_TEXT},     {0},
};

const struct tool ranking_tools[] = {
    {
        .name = "hot_functions",
        .title = "Hot functions",
        .description =
            "Ranks a profile's functions. Self is the time in a function's own code, and "
            "total adds what it calls: look at both. coverage_percent is the self time "
            "of the rows shown, and is low for a flat profile.",
        .parameters = {PROFILE_PARAMETERS,
                       PARAMETERS(
                           {"sort", PARAMETER_STRING, .fallback = "self", .choices = sort_choices},
                           {"match", PARAMETER_STRING,
                            .help = "Only names that match this regular expression"},
                           LIMIT_PARAMETER(20), OFFSET_PARAMETER)},
        .fields = {profile_fields,
                   FIELDS({.name = "sort", FIELD_TEXT}, {.name = "coverage_percent", FIELD_NUMBER},
                          {"functions", FIELD_ROWS, function_columns})},
        .run = hot_functions,
    },
    {
        .name = "hot_stacks",
        .title = "Hot stacks",
        .description = "Ranks whole call paths, each from its outermost frame to the one that was "
                       "running. Shows how a hot function is reached, and so where a fix belongs.",
        .parameters = {PROFILE_PARAMETERS,
                       PARAMETERS(
                           LIMIT_PARAMETER(10), OFFSET_PARAMETER,
                           {"min_percent", PARAMETER_NUMBER, "Leave out lighter stacks",
                            .fallback = "1"},
                           {"depth", PARAMETER_INTEGER,
                            "A deeper path loses frames, first of the kernel and of interpreters",
                            .fallback = "16", .minimum = 4, .maximum = 256})},
        .fields = {profile_fields, FIELDS({.name = "min_percent", FIELD_NUMBER},
                                          {.name = "coverage_percent", FIELD_NUMBER},
                                          {"stacks", FIELD_ROWS, stack_columns})},
        .run = hot_stacks,
    },
    {
        .name = "callers",
        .title = "Callers",
        .description = "Splits a function's total time among its direct callers. Use it when the "
                       "hot function is a library's, such as memcpy or malloc. These are shares of "
                       "time, not counts of calls.",
        .parameters = {function_parameters, PROFILE_PARAMETERS, page_parameters},
        .fields = {profile_fields, FIELDS({"function", FIELD_ROWS, function_columns},
                                          {"callers", FIELD_ROWS, neighbour_columns})},
        .run = callers,
    },
    {
        .name = "callees",
        .title = "Callees",
        .description = "Splits a function's total time among the functions that it calls. Use it "
                       "when total is high and self is low.",
        .parameters = {function_parameters, PROFILE_PARAMETERS, page_parameters},
        .fields = {profile_fields, FIELDS({"function", FIELD_ROWS, function_columns},
                                          {"callees", FIELD_ROWS, neighbour_columns})},
        .run = callees,
    },
    {
        .name = "waits",
        .title = "Waits",
        .description =
            "Ranks the places where an off-cpu or wall profile waits, each as the call that "
            "waits < its callers. The kind is sleep (for a timer, lock, pipe, socket or "
            "child), io (for a disk) or runnable (for a CPU).",
        .parameters = {PROFILE_PARAMETERS, page_parameters},
        .fields = {profile_fields,
                   FIELDS({"waits", FIELD_ROWS,
                           FIELDS({.name = "microseconds", FIELD_COUNT},
                                  {.name = "percent", FIELD_NUMBER}, {.name = "kind", FIELD_TEXT},
                                  {.name = "place", FIELD_TEXT})})},
        .run = waits,
    },
    {
        .name = "threads",
        .title = "Threads",
        .description = "Ranks the threads of a live or saved profile, each with its hottest "
                       "function or longest wait. One saturated thread can hide in the figures of "
                       "a whole process.",
        .parameters = {profile_source_parameters, filter_parameters, page_parameters},
        .fields = {profile_fields, FIELDS({"threads", FIELD_ROWS, thread_columns})},
        .run = threads,
    },
    {
        .name = "thread_detail",
        .title = "One thread",
        .description =
            "The hot functions and stacks of one thread from hotline_threads. Shares are "
            "of that thread's time.",
        .parameters = {PARAMETERS(
                           {"tid", PARAMETER_INTEGER, "The thread's id", .is_required = true},
                           LIMIT_PARAMETER(15), OFFSET_PARAMETER),
                       profile_source_parameters, filter_parameters},
        .fields = {profile_fields,
                   FIELDS({.name = "tid", FIELD_COUNT}, {.name = "coverage_percent", FIELD_NUMBER},
                          {"functions", FIELD_ROWS, function_columns},
                          {"stacks", FIELD_ROWS, stack_columns})},
        .run = thread_detail,
    },
    {0},
};
