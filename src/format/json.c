/* The report as one JSON object. docs/reports.md lists its keys. */
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "format/json_values.h"
#include "format/wording.h"
#include "profile/breakdown.h"

static void set_named(json_t *object, const struct profile *profile, uint32_t name, json_t *value)
{
    SCOPED_BUFFER(key);

    text_append_printable(&key, profile_text(profile, name));
    set_member(object, buffer_string(&key), value);
}

static json_t *function_value(const struct profile *profile, const struct function_row *row)
{
    const struct function *function = &profile->functions.items[row->function];
    json_t *value = json_object();

    set_member(value, "name", string_value(profile, function->name));
    set_member(value, "object", text_value(object_path(profile, function->object)));
    set_member(value, "self", count_value(row->self));
    set_member(value, "total", count_value(row->total));
    set_member(value, "file", string_value(profile, row->file));
    set_member(value, "line", count_value(row->line));
    return value;
}

static json_t *object_value(const struct profile *profile, const struct object_row *row)
{
    json_t *value = json_object();

    set_member(value, "path", text_value(object_path(profile, row->object)));
    set_member(value, "build_id", text_value(object_build_id(profile, row->object)));
    set_member(value, "self", count_value(row->self));
    set_member(value, "unnamed", count_value(row->unnamed));
    return value;
}

static json_t *thread_value(const struct profile *profile, const struct thread_row *row)
{
    const struct thread *thread = &profile->threads.items[row->thread];
    json_t *value = json_object();

    set_member(value, "pid", json_integer((int32_t)thread->pid));
    set_member(value, "tid", json_integer((int32_t)thread->tid));
    set_member(value, "name", string_value(profile, thread->name));
    set_member(value, "weight", count_value(row->weight));
    return value;
}

static void add_run(json_t *root, const struct report *report)
{
    const struct profile *profile = report->profile;
    json_t *events = add_member(root, "events", json_array());
    json_t *properties = add_member(root, "properties", json_object());
    json_t *counters = add_member(root, "counters", json_object());
    json_t *notices = add_member(root, "notices", json_array());

    set_member(root, "duration", json_real((double)profile->duration_ns / NS_PER_SECOND));
    set_member(root, "complete", json_boolean(report->is_complete));
    VECTOR_EACH (event, &profile->events)
        json_array_append_new(events, string_value(profile, event->name));
    VECTOR_EACH (property, &profile->properties)
        set_named(properties, profile, property->name, string_value(profile, property->value));
    VECTOR_EACH (counter, &profile->counters)
        set_named(counters, profile, counter->name, count_value(counter->value));
    describe_caveats(report, add_sentence, notices);
    describe_naming_gaps(report, add_sentence, notices);
}

static void add_breakdown(json_t *root, const struct profile *profile,
                          const struct breakdown *breakdown)
{
    set_member(root, "truncated", count_value(breakdown->truncated));

    json_t *reasons = add_member(root, "truncated_by_reason", json_object());
    json_t *functions = add_member(root, "functions", json_array());
    json_t *objects = add_member(root, "objects", json_array());
    json_t *threads = add_member(root, "threads", json_array());

    for (unsigned reason = 0; reason < CUT_REASON_COUNT; reason++)
        if (breakdown->truncated_by_reason[reason])
            set_member(reasons, cut_reason_describe(reason)->name,
                       count_value(breakdown->truncated_by_reason[reason]));
    VECTOR_EACH (row, &breakdown->functions)
        json_array_append_new(functions, function_value(profile, row));
    VECTOR_EACH (row, &breakdown->objects)
        json_array_append_new(objects, object_value(profile, row));
    VECTOR_EACH (row, &breakdown->threads)
        json_array_append_new(threads, thread_value(profile, row));
}

static void write_json(const struct report *report, FILE *out)
{
    const struct tally *tally = report->tally;
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    json_auto_t *root = selection_value(tally);

    breakdown_init(&breakdown, report->profile, tally);
    add_breakdown(root, report->profile, &breakdown);
    add_run(root, report);
    write_value(root, out);
}

const struct format format_json = {.holds_caveats = true, .write = write_json};
