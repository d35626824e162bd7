/* From a function of a profile to the script that measures its calls. */
#include "api/trace_operations.h"
#include "api/view_functions.h"
#include "service/measure_calls.h"

#include <errno.h>

static struct error *measure_calls(const struct request *request, struct reply *reply)
{
    SCOPED_VIEWING(viewing);
    CLEANUP(call_measure_deinit) struct call_measure measure = {0};
    SCOPED_FUNCTION_TABLE(table);
    const struct listed_function *row;

    if (request_has_selection(request)) {
        reply->error_code = "not_measurable";
        return error_hint(error_usage("a selection from the store is of no one process"),
                          "profile the program on one of its hosts, and measure it there");
    }
    TRY(viewing_prepare(&viewing, request, request_subject(request)));
    viewing.filter.merges_threads = false;
    TRY(viewing_open(&viewing, reply));
    TRY(find_requested_function(&viewing, request, &table, &row));

    uint32_t function = row->function;
    const char *device = json_string_value(json_object_get(viewing.facts, "device"));
    struct error *error = call_measure_make(
        viewing.profile, function, call_measure_find_pid(viewing.tally, function), &measure);

    if (error) {
        reply->error_code = "not_measurable";
        return error_numbered(EINVAL, error);
    }
    reply->json = json_pack("{ss so ss ss}", "script", measure.script, "pid",
                            measure.pid ? json_integer(measure.pid) : json_null(), "probe",
                            measure.probe, "device", device ? device : "local");
    return NULL;
}

const struct operation operation_measure_calls = {
    .name = "measure_calls",
    .method = "GET",
    .path = "/api/trace/measure",
    .summary = "A script that prints a function's calls each second, and how long they take",
    .parameters = {VIEW_PARAMETERS, function_parameters},
    .reply_schema = "TraceMeasure",
    .run = measure_calls,
};
