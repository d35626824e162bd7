/* What the fleet's store holds: its state, its labels, and its samples over time. */
#include "api/selection.h"
#include "base/clock.h"
#include "format/json_values.h"

#include <inttypes.h>

enum {
    VALUE_LIMIT = 10000,
    USUAL_STEPS = 240,
    STEP_LIMIT = 10000,
    SHORT_RANGE_S = 15 * SECONDS_PER_MINUTE,
    SHORTEST_USUAL_STEP_S = 10,
};

#define SCOPED_STORE_TALLY(name) CLEANUP(store_tally_deinit) struct store_tally name = {0}

static struct error *run_state(const struct request *request, struct reply *reply)
{
    reply->json = hub_get_store_state(request->api->hub);
    return NULL;
}

static const struct operation state_operation = {
    .name = "get_store",
    .method = "GET",
    .path = "/api/store",
    .summary = "Whether the server has a fleet's store, and whether that answers",
    .reply_schema = "StoreState",
    .run = run_state,
};

/* Lends the reply's array of rows. */
static json_t *begin_reply(struct reply *reply, const struct fleet_query *query, const char *key)
{
    reply->json = json_pack("{so}", "selection", fleet_query_value(query));
    return add_member(reply->json, key, json_array());
}

/* Takes `value`, and lends the row. */
static json_t *add_row(json_t *rows, const char *key, json_t *value,
                       const struct store_total *total)
{
    json_t *row = json_pack("{so so sf}", key, value, "samples", count_value(total->samples),
                            "cpu_seconds", total->cpu_ns / NS_PER_SECOND);

    json_array_append_new(rows, row);
    return row;
}

static struct error *run_labels(const struct request *request, struct reply *reply)
{
    struct hub *hub = request->api->hub;
    struct store *store;
    SCOPED_FLEET_QUERY(query);
    SCOPED_STORE_TALLY(names);

    TRY(request_selection(request, &query));

    struct store_selection selection = fleet_query_selection(&query);

    TRY(hub_begin_store_call(hub, &store));
    TRY(hub_end_store_call(hub, store_label_names(store, &selection, &names)));

    json_t *rows = begin_reply(reply, &query, "labels");

    VECTOR_EACH (total, &names.totals)
        add_row(rows, "name", text_value(total->text), total);
    set_member(reply->json, "has_more", json_boolean(names.has_more));
    return NULL;
}

static const struct operation labels_operation = {
    .name = "list_labels",
    .method = "GET",
    .path = "/api/store/labels",
    .summary = "The names of a selection's labels, each with the CPU time that has it",
    .parameters = {selection_parameters},
    .reply_schema = "StoreLabels",
    .run = run_labels,
};

static json_t *matcher_value(struct label label)
{
    SCOPED_BUFFER(text);

    selector_append_matcher(&text, &(struct label_matcher){label, LABEL_IS});
    return json_string(buffer_string(&text));
}

static struct error *run_values(const struct request *request, struct reply *reply)
{
    const char *label = request_string(request, "label");
    size_t limit = (size_t)request_integer(request, "limit");
    struct hub *hub = request->api->hub;
    struct store *store;
    SCOPED_FLEET_QUERY(query);
    SCOPED_STORE_TALLY(values);

    if (!is_label_name(label))
        return error_hint(error_usage("'%.80s' is not a label's name", label),
                          "a name is a letter or _, then those and digits");
    TRY(request_selection(request, &query));

    struct store_selection selection = fleet_query_selection(&query);

    TRY(hub_begin_store_call(hub, &store));
    TRY(hub_end_store_call(hub, store_label_values(store, &selection, label, limit, &values)));

    json_t *rows = begin_reply(reply, &query, "values");

    VECTOR_EACH (total, &values.totals)
        set_member(add_row(rows, "value", text_value(total->text), total), "matcher",
                   matcher_value((struct label){label, total->text}));
    set_member(reply->json, "label", json_string(label));
    set_member(reply->json, "has_more", json_boolean(values.has_more));
    return NULL;
}

static const struct parameter value_parameters[] = {
    {"label", PARAMETER_STRING, "The label's name", .is_required = true},
    {"limit", PARAMETER_INTEGER, "The most values to give", .fallback = "100", .minimum = 1,
     .maximum = VALUE_LIMIT},
    {0},
};

static const struct operation values_operation = {
    .name = "list_label_values",
    .method = "GET",
    .path = "/api/store/labels/{label}",
    .summary = "A label's values in a selection, the busiest first",
    .parameters = {value_parameters, selection_parameters},
    .reply_schema = "StoreValues",
    .run = run_values,
};

/* A round one. Steps of under a minute may show when batches begin rather than the load, so only a
 * short range gets them. */
static uint64_t usual_step(uint64_t length_s)
{
    static const uint64_t minutes[] = {1, 2, 5, 10, 30, 60, 120, 360, 720};

    if (length_s <= SHORT_RANGE_S)
        return SHORTEST_USUAL_STEP_S;
    for (size_t i = 0; i < COUNT_OF(minutes); i++)
        if (length_s <= minutes[i] * SECONDS_PER_MINUTE * USUAL_STEPS)
            return minutes[i] * SECONDS_PER_MINUTE;
    return (length_s / SECONDS_PER_DAY / USUAL_STEPS + 1) * SECONDS_PER_DAY;
}

static struct error *run_timeline(const struct request *request, struct reply *reply)
{
    struct hub *hub = request->api->hub;
    struct store *store;
    SCOPED_FLEET_QUERY(query);
    SCOPED_STORE_TALLY(steps);

    TRY(request_selection(request, &query));

    struct store_selection selection = fleet_query_selection(&query);
    uint64_t length_s = selection.to_unix_s - selection.from_unix_s;
    uint64_t step_s = request_has(request, "step") ? (uint64_t)request_integer(request, "step")
                                                   : usual_step(length_s);

    if (length_s > step_s * STEP_LIMIT)
        return error_hint(error_usage("step: that makes more than %d steps", STEP_LIMIT),
                          "at least %" PRIu64 " for this range", (length_s - 1) / STEP_LIMIT + 1);
    TRY(hub_begin_store_call(hub, &store));
    TRY(hub_end_store_call(hub, store_timeline(store, &selection, step_s, &steps)));

    json_t *rows = begin_reply(reply, &query, "steps");

    VECTOR_EACH (total, &steps.totals)
        add_row(rows, "time", count_value(total->unix_s), total);
    set_member(reply->json, "step", count_value(step_s));
    return NULL;
}

static const struct parameter step_parameters[] = {
    {"step", PARAMETER_INTEGER, "In seconds; by default a round one that gives up to 240 steps",
     .minimum = 1, .maximum = INT32_MAX},
    {0},
};

static const struct operation timeline_operation = {
    .name = "get_store_timeline",
    .method = "GET",
    .path = "/api/store/timeline",
    .summary = "A selection's samples and CPU time in each step of time that has any",
    .parameters = {selection_parameters, step_parameters},
    .reply_schema = "StoreTimeline",
    .run = run_timeline,
};

const struct operation *const store_operations[] = {
    &state_operation, &labels_operation, &values_operation, &timeline_operation, NULL,
};
