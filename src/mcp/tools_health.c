/* The state of the machine that a profile was taken on. */
#include "mcp/profile_query.h"

enum {
    POINT_LIMIT = 40,
    FRAME_LIMIT = 100000,
};

#define NO_READINGS "There are no such readings. An agent sends them every two seconds."

static struct error *device_metrics(struct call *call)
{
    const char *kind = text_at(call->arguments, "kind");
    json_t *frames = add_member(call->answer, "frames", json_object());
    json_t *kinds = add_member(call->answer, "kinds", json_array());
    json_auto_t *latest = NULL;
    const char *name;
    json_t *frame;

    TRY(call_operation(call, "get_health",
                       subject_arguments(call, text_at(call->arguments, "source")), &latest));
    json_object_foreach(latest, name, frame)
    {
        json_array_append_new(kinds, json_string(name));
        if (!*kind || strcmp(kind, name) == 0)
            json_object_set(frames, name, frame);
    }
    if (!json_object_size(frames))
        call_note(call, NO_READINGS);
    return NULL;
}

static void add_reading(json_t *summary, const char *name, double value)
{
    json_t *range = json_object_get(summary, name);

    if (!range)
        range = add_member(summary, name, json_pack("{sf sf}", "min", value, "max", value));
    set_member(range, "min", json_real(fmin(number_at(range, "min"), value)));
    set_member(range, "max", json_real(fmax(number_at(range, "max"), value)));
    set_member(range, "sum", json_real(number_at(range, "sum") + value));
    set_member(range, "count", json_real(number_at(range, "count") + 1));
}

static json_t *summarise(const json_t *frames)
{
    json_t *summary = json_object();
    const char *name;
    json_t *value;

    EACH_ITEM (frame, frames) {
        json_auto_t *flat = json_object();

        flatten_into(flat, "", frame);
        json_object_foreach(flat, name, value)
        {
            if (json_is_number(value) && strcmp(name, "ts") != 0)
                add_reading(summary, name, json_number_value(value));
        }
    }
    json_object_foreach(summary, name, value)
    {
        set_member(value, "mean",
                   rounded_value(number_at(value, "sum") / number_at(value, "count")));
        json_object_del(value, "sum");
        json_object_del(value, "count");
    }
    return summary;
}

/* Only what changes is worth a series. */
static json_t *point_of(json_t *frame, json_t *summary, size_t place)
{
    json_t *point = json_pack("{so so}", ROW_PLACE, count_value(place), "ts",
                              rounded_value(number_at(frame, "ts")));
    json_t *values = add_member(point, "values", json_object());
    json_auto_t *flat = json_object();
    const char *name;
    json_t *range;

    flatten_into(flat, "", frame);
    json_object_foreach(summary, name, range)
    {
        if (number_at(range, "min") < number_at(range, "max"))
            copy_member_as(values, name, flat, name);
    }
    return point;
}

/* Both ends and then ever finer halves, so that however many are kept, they span the time. */
static json_t *spread_points(const json_t *frames, json_t *summary)
{
    size_t count = json_array_size(frames);
    json_t *points = json_array();
    size_t stride = 1;

    while (stride < count)
        stride *= 2;
    if (count > 0)
        json_array_append_new(points, point_of(json_array_get(frames, count - 1), summary, count));
    if (count > 1)
        json_array_append_new(points, point_of(json_array_get(frames, 0), summary, 0));
    for (; stride > 1; stride /= 2)
        for (size_t i = stride / 2; i + 1 < count && json_array_size(points) < POINT_LIMIT;
             i += stride)
            json_array_append_new(points, point_of(json_array_get(frames, i), summary, i));
    return points;
}

static struct error *metrics_history(struct call *call)
{
    json_t *arguments = subject_arguments(call, text_at(call->arguments, "source"));
    json_auto_t *frames = NULL;

    copy_member_as(arguments, "type", call->arguments, "kind");
    copy_members(arguments, call->arguments, "start");
    set_member(arguments, "limit", json_integer(FRAME_LIMIT));
    TRY(call_operation(call, "get_health_history", arguments, &frames));

    json_t *summary = add_member(call->answer, "summary", summarise(frames));

    copy_members(call->answer, call->arguments, "kind");
    set_member(call->answer, "frames", count_value(json_array_size(frames)));
    set_member(call->answer, "sampled_points", spread_points(frames, summary));
    if (!json_array_size(frames))
        call_note(call, NO_READINGS);
    return NULL;
}

#define KINDS "system, process, network, disk or threads"

const struct tool health_tools[] = {
    {
        .name = "device_metrics",
        .title = "Health",
        .description = "The latest readings of a device's CPU, memory, load, temperature and "
                       "profiled process. A machine that is saturated, swapping or throttled makes "
                       "every function slow.",
        .parameters = {PARAMETERS({"kind", PARAMETER_STRING, .help = "Only " KINDS}),
                       profile_source_parameters},
        .fields = {FIELDS({.name = "kinds", FIELD_WORDS}, {.name = "frames", FIELD_OBJECT})},
        .run = device_metrics,
    },
    {
        .name = "metrics_history",
        .title = "Health over time",
        .description =
            "The least, mean and greatest of each reading of one kind, and a few points "
            "spread over the time. Shows whether the machine was steady during a profile.",
        .parameters = {PARAMETERS({"kind", PARAMETER_STRING, KINDS, .fallback = "system"},
                                  {"start", PARAMETER_NUMBER, "In Unix seconds", .fallback = "0"}),
                       profile_source_parameters},
        .fields = {FIELDS(
            {.name = "kind", FIELD_TEXT}, {.name = "frames", FIELD_COUNT},
            {.name = "summary", FIELD_OBJECT},
            {"sampled_points", FIELD_ROWS,
             FIELDS({.name = "ts", FIELD_NUMBER}, {.name = "values", FIELD_OBJECT})})},
        .run = metrics_history,
    },
    {0},
};
