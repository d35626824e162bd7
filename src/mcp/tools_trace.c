/* Exact counts and latencies, from scripts in bpftrace's language. */
#include "api/view_functions.h"
#include "base/clock.h"
#include "mcp/profile_query.h"
#include "mcp/trace_digest.h"

enum {
    LONGEST_TRACE_SECONDS = 300,
    POLL_MS = 100,
    /* For the probes to be attached, and to be removed. */
    SLACK_SECONDS = 60,
    /* Below this, the probes are much of what is timed. */
    SHORT_CALL_NS = 10000,
};

static json_t *on_device(const struct call *call, const char *keys)
{
    json_t *arguments = json_object();

    copy_members(arguments, call->answer, "device");
    copy_members(arguments, call->arguments, keys);
    return arguments;
}

static struct error *find_probes(struct call *call, const char *pattern, bool has_details)
{
    json_auto_t *list = NULL;
    const char *device;

    TRY(call_device(call, &device));
    TRY(call_operation(call, "list_probes",
                       json_pack("{ss ss sb sI sI}", "device", device, "pattern", pattern,
                                 "details", has_details, "offset", call_offset(call), "limit",
                                 call_limit(call)),
                       &list));
    json_array_extend(call_page(call, "probes", member_integer(list, "total")),
                      json_object_get(list, "probes"));
    if (!member_integer(list, "total"))
        call_note(call, "No probe matches. * stands for any text, as in tracepoint:*:*open* or "
                        "uprobe:/path/to/program:*.");
    return NULL;
}

static struct error *list_probes(struct call *call)
{
    return find_probes(call, text_at(call->arguments, "pattern"), false);
}

static struct error *describe_probe(struct call *call)
{
    return find_probes(call, text_at(call->arguments, "probe"), true);
}

static void add_diagnostics(struct call *call, const json_t *reply)
{
    json_auto_t *rows = json_array();

    EACH_ITEM (diagnostic, json_object_get(reply, "diagnostics")) {
        json_t *row = json_object();

        copy_members(row, diagnostic, "severity line column message hint");
        json_array_append_new(rows, row);
    }
    if (json_array_size(rows))
        json_object_set(call->answer, "diagnostics", rows);
}

static struct error *check_trace(struct call *call)
{
    json_auto_t *verdict = NULL;
    const char *device;

    TRY(call_device(call, &device));
    TRY(call_operation(call, "check_trace", on_device(call, "script pid parameters"), &verdict));
    copy_members(call->answer, verdict, "ok");
    add_diagnostics(call, verdict);
    return NULL;
}

static bool is_over(const json_t *run)
{
    return has_text_at(run, "state", "ended") || has_text_at(run, "state", "failed");
}

static json_t *of_run(const struct call *call, const char *id)
{
    return json_pack("{ss ss}", "device", text_at(call->answer, "device"), "run_id", id);
}

static struct error *stop_run(struct call *call, const char *id)
{
    json_auto_t *reply = NULL;

    return call_operation_to_end(call, "stop_trace", of_run(call, id), &reply);
}

/* Reads records up to the last. `*run` is then the final state. */
static struct error *follow_run(struct call *call, const char *id, struct trace_digest *digest,
                                json_t **run)
{
    uint64_t deadline_ns = clock_now(CLOCK_MONOTONIC) +
                           (uint64_t)((call->expected_seconds + SLACK_SECONDS) * NS_PER_SECOND);
    bool is_stopped = false;

    while (clock_now(CLOCK_MONOTONIC) < deadline_ns) {
        json_t *arguments = of_run(call, id);

        copy_member_as(arguments, "after", *run, "next");
        set_member(arguments, "wait", json_integer(is_stopped));
        json_decref(TAKE(*run));
        TRY(call_operation_to_end(call, "read_trace", arguments, run));

        const json_t *records = json_object_get(*run, "records");

        digest->lost += member_integer(*run, "dropped");
        EACH_ITEM (record, records)
            trace_digest_add(digest, record);
        if (is_over(*run) && !json_array_size(records))
            return NULL;
        if (!is_stopped && !call_sleep(call, json_array_size(records) ? 0 : POLL_MS)) {
            is_stopped = true;
            TRY(stop_run(call, id));
        }
    }
    return error_new("the trace did not end in time");
}

static struct error *failure_of(const json_t *run)
{
    SCOPED_BUFFER(text);
    const char *hint = "hotline_check_trace";

    EACH_ITEM (diagnostic, json_object_get(run, "diagnostics")) {
        if (!has_text_at(diagnostic, "severity", "error"))
            continue;
        if (!text.size && *text_at(diagnostic, "hint"))
            hint = text_at(diagnostic, "hint");
        buffer_append_string(&text, text.size ? "; " : "");
        if (member_integer(diagnostic, "line"))
            buffer_printf(&text, "line %lld, column %lld: ", member_integer(diagnostic, "line"),
                          member_integer(diagnostic, "column"));
        buffer_append_string(&text, text_at(diagnostic, "message"));
    }
    if (!text.size)
        return error_new("the script failed: %s", text_at(run, "error"));
    return error_hint(error_new("the script did not run: %s", buffer_string(&text)), "%s", hint);
}

/* Takes `arguments`. */
static struct error *run_script(struct call *call, json_t *arguments, struct trace_digest *digest)
{
    json_auto_t *started = NULL;
    json_auto_t *run = NULL;

    call->expected_seconds = number_at(call->arguments, "seconds");
    TRY(call_operation_to_end(call, "start_trace", arguments, &started));

    struct error *error = follow_run(call, text_at(started, "id"), digest, &run);

    if (error) {
        error_free(stop_run(call, text_at(started, "id")));
        return error;
    }
    if (has_text_at(run, "state", "failed") && !digest->maps)
        return failure_of(run);
    copy_members(call->answer, run, "device state exit_code error");
    add_diagnostics(call, run);
    trace_digest_report_flaws(digest, call);
    return NULL;
}

static struct error *run_trace(struct call *call)
{
    CLEANUP(trace_digest_deinit) struct trace_digest digest = {0};
    const char *device;

    TRY(call_device(call, &device));
    TRY(run_script(call, on_device(call, "script seconds pid parameters"), &digest));
    trace_digest_answer(&digest, call);
    return NULL;
}

/* The end of the bucket by which `share` of the calls have returned. */
static json_t *quantile(const json_t *buckets, double share)
{
    double left = 0;

    EACH_ITEM (bucket, buckets)
        left += share * number_at(bucket, "count");
    EACH_ITEM (bucket, buckets) {
        left -= number_at(bucket, "count");
        if (left <= 0)
            return json_integer(member_integer(bucket, "max") + 1);
    }
    return NULL;
}

static void describe_latency(struct call *call, const json_t *buckets)
{
    json_t *rows = add_member(call->answer, "latency", json_array());

    EACH_ITEM (bucket, buckets)
        if (member_integer(bucket, "count"))
            json_array_append_new(rows, json_pack("{sI sI sI so}", "from_ns",
                                                  member_integer(bucket, "min"), "to_ns",
                                                  member_integer(bucket, "max"), "calls",
                                                  member_integer(bucket, "count"), ROW_PLACE,
                                                  count_value(bucket_index)));
    sort_rows_by(rows, "calls", true);
    if (!json_array_size(rows)) {
        call_note(call, "No call returned while it was measured.");
        return;
    }
    set_member(call->answer, "median_under_ns", quantile(buckets, 0.5));
    set_member(call->answer, "p99_under_ns", quantile(buckets, 0.99));
    if (member_integer(call->answer, "median_under_ns") < SHORT_CALL_NS)
        call_note(call, "The probes add a microsecond or two to a call, so these are upper bounds, "
                        "and the rate may be lower than usual.");
}

static struct error *measure_calls(struct call *call)
{
    CLEANUP(trace_digest_deinit) struct trace_digest digest = {0};
    json_auto_t *plan = NULL;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(profile_query_ask_of_function(&query, "measure_calls", &plan));
    /* What was said of the profile is not about these figures. */
    json_array_clear(json_object_get(call->answer, "notes"));
    copy_members(call->answer, call->arguments, "function");
    copy_members(call->answer, plan, "device");

    json_t *arguments = on_device(call, "seconds");
    uint64_t started_ns = clock_now(CLOCK_MONOTONIC);

    copy_members(arguments, plan, "script pid");
    TRY(run_script(call, arguments, &digest));

    /* It ends sooner if the process does. */
    double seconds = fmin(call->expected_seconds,
                          (double)(clock_now(CLOCK_MONOTONIC) - started_ns) / NS_PER_SECOND);
    json_int_t calls = json_integer_value(trace_digest_map(&digest, "@total_calls"));

    set_member(call->answer, "seconds", rounded_value(seconds));
    set_member(call->answer, "calls", json_integer(calls));
    set_member(call->answer, "calls_per_second", rounded_value((double)calls / seconds));
    describe_latency(call, trace_digest_map(&digest, "@latency_ns"));
    return NULL;
}

#define SECONDS_PARAMETER                                                   \
    {                                                                       \
        "seconds", PARAMETER_NUMBER, "It is stopped after this long",       \
            .fallback = "5", .minimum = 1, .maximum = LONGEST_TRACE_SECONDS \
    }

static const struct field probe_fields[] = {
    {.name = "device", FIELD_TEXT},
    {"probes", FIELD_ROWS,
     FIELDS({.name = "name", FIELD_TEXT}, {.name = "arguments", FIELD_WORDS})},
    {0},
};

static const struct field diagnostic_columns[] = {
    {.name = "severity", FIELD_TEXT}, {.name = "line", FIELD_COUNT},
    {.name = "column", FIELD_COUNT},  {.name = "message", FIELD_TEXT},
    {.name = "hint", FIELD_TEXT},     {0},
};

static const struct field run_fields[] = {
    {.name = "device", FIELD_TEXT},       {.name = "state", FIELD_TEXT},
    {.name = "exit_code", FIELD_COUNT},   {.name = "error", FIELD_TEXT},
    {.name = "lost_events", FIELD_COUNT}, {"diagnostics", FIELD_ROWS, diagnostic_columns},
    {.name = "notices", FIELD_LINES},     {0},
};

static const struct field measure_fields[] = {
    {.name = "function", FIELD_TEXT},
    {.name = "seconds", FIELD_NUMBER},
    {.name = "calls", FIELD_COUNT},
    {.name = "calls_per_second", FIELD_NUMBER},
    {.name = "median_under_ns", FIELD_COUNT},
    {.name = "p99_under_ns", FIELD_COUNT},
    {"latency", FIELD_ROWS,
     FIELDS({.name = "from_ns", FIELD_COUNT}, {.name = "to_ns", FIELD_COUNT},
            {.name = "calls", FIELD_COUNT})},
    {0},
};

const struct tool tracing_tools[] = {
    {
        .name = "list_probes",
        .title = "Probes",
        .description = "Lists the places on a device that a trace script can attach to.",
        .parameters = {PARAMETERS({"pattern", PARAMETER_STRING,
                                   .help = "With * for any text, as in tracepoint:syscalls:*read* "
                                           "or uprobe:/path/to/program:*"},
                                  LIMIT_PARAMETER(50), OFFSET_PARAMETER, DEVICE_PARAMETER)},
        .fields = {probe_fields},
        .run = list_probes,
    },
    {
        .name = "describe_probe",
        .title = "A probe's arguments",
        .description = "The names and types of what a script can read from a probe as args.",
        .parameters = {PARAMETERS({"probe", PARAMETER_STRING, "A name from hotline_list_probes",
                                   .is_required = true},
                                  DEVICE_PARAMETER),
                       page_parameters},
        .fields = {probe_fields},
        .run = describe_probe,
    },
    {
        .name = "check_trace",
        .title = "Check a trace script",
        .description = "Compiles a script in bpftrace's language for a device, without running it. "
                       "Gives each error's line, column and fix.",
        .parameters = {script_parameters, PARAMETERS(DEVICE_PARAMETER)},
        .fields = {FIELDS({.name = "ok", FIELD_FLAG}, {.name = "device", FIELD_TEXT},
                          {"diagnostics", FIELD_ROWS, diagnostic_columns})},
        .run = check_trace,
    },
    {
        .name = "run_trace",
        .title = "Run a trace script",
        .description = "Runs a script in bpftrace's language for some seconds, or until it exits, "
                       "and gives its maps, largest values first, and the first lines it printed. "
                       "Prefer count() and hist() to printf. Unsafe functions such as system() are "
                       "refused. A probe on a very hot function slows the program.",
        .effect = EFFECT_TRACES,
        .parameters = {script_parameters, PARAMETERS(SECONDS_PARAMETER, DEVICE_PARAMETER)},
        .fields = {run_fields, trace_digest_fields},
        .run = run_trace,
    },
    {
        .name = "measure_calls",
        .title = "Measure a function's calls",
        .description = "Traces a function of a profile in the process that it was sampled in, and "
                       "gives its calls per second and a histogram of their duration. Tells a slow "
                       "function from one that is called too often.",
        .effect = EFFECT_TRACES,
        .parameters = {function_parameters, profile_source_parameters,
                       PARAMETERS(SECONDS_PARAMETER)},
        .fields = {run_fields, measure_fields},
        .run = measure_calls,
    },
    {0},
};
