/* The report as one JSON object. docs/reports.md lists its keys. */
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "format/wording.h"
#include "profile/breakdown.h"

#include <jansson.h>

/* JSON holds only valid UTF-8, and names are arbitrary bytes. */
static json_t *text_value(const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    return json_string(buffer_string(&printable));
}

static json_t *string_value(const struct profile *profile, uint32_t string)
{
    return text_value(profile_text(profile, string));
}

static json_t *count_value(uint64_t count)
{
    return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

static void set_named(json_t *object, const struct profile *profile, uint32_t name, json_t *value)
{
    SCOPED_BUFFER(key);

    text_append_printable(&key, profile_text(profile, name));
    set(object, buffer_string(&key), value);
}

static json_t *function_value(const struct profile *profile, const struct function_row *row)
{
    const struct function *function = &profile->functions.items[row->function];
    json_t *value = json_object();

    set(value, "name", string_value(profile, function->name));
    set(value, "object", text_value(object_path(profile, function->object)));
    set(value, "self", count_value(row->self));
    set(value, "total", count_value(row->total));
    set(value, "file", string_value(profile, row->file));
    set(value, "line", count_value(row->line));
    return value;
}

static json_t *object_value(const struct profile *profile, const struct object_row *row)
{
    json_t *value = json_object();

    set(value, "path", text_value(object_path(profile, row->object)));
    set(value, "build_id", text_value(object_build_id(profile, row->object)));
    set(value, "self", count_value(row->self));
    set(value, "unnamed", count_value(row->unnamed));
    return value;
}

static json_t *thread_value(const struct profile *profile, const struct thread_row *row)
{
    const struct thread *thread = &profile->threads.items[row->thread];
    json_t *value = json_object();

    set(value, "pid", json_integer((int32_t)thread->pid));
    set(value, "tid", json_integer((int32_t)thread->tid));
    set(value, "name", string_value(profile, thread->name));
    set(value, "weight", count_value(row->weight));
    return value;
}

/* Adds `value` to `object` and lends it back, to be filled. */
static json_t *add(json_t *object, const char *key, json_t *value)
{
    set(object, key, value);
    return value;
}

static void add_notice(void *notices, const char *sentence)
{
    json_array_append_new(notices, text_value(sentence));
}

static void add_run(json_t *root, const struct report *report)
{
    const struct profile *profile = report->profile;
    json_t *events = add(root, "events", json_array());
    json_t *properties = add(root, "properties", json_object());
    json_t *counters = add(root, "counters", json_object());
    json_t *notices = add(root, "notices", json_array());

    set(root, "duration", json_real((double)profile->duration_ns / NS_PER_SECOND));
    set(root, "complete", json_boolean(report->is_complete));
    VECTOR_EACH (event, &profile->events)
        json_array_append_new(events, string_value(profile, event->name));
    VECTOR_EACH (property, &profile->properties)
        set_named(properties, profile, property->name, string_value(profile, property->value));
    VECTOR_EACH (counter, &profile->counters)
        set_named(counters, profile, counter->name, count_value(counter->value));
    describe_caveats(report, add_notice, notices);
    describe_naming_gaps(report, add_notice, notices);
}

static void add_breakdown(json_t *root, const struct profile *profile,
                          const struct breakdown *breakdown)
{
    set(root, "truncated", count_value(breakdown->truncated));

    json_t *reasons = add(root, "truncated_by_reason", json_object());
    json_t *functions = add(root, "functions", json_array());
    json_t *objects = add(root, "objects", json_array());
    json_t *threads = add(root, "threads", json_array());

    for (unsigned reason = 0; reason < CUT_REASON_COUNT; reason++)
        if (breakdown->truncated_by_reason[reason])
            set(reasons, cut_reason_describe(reason)->name,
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
    json_auto_t *root = json_object();

    breakdown_init(&breakdown, report->profile, tally);
    set(root, "event", string_value(report->profile, tally_event(tally).name));
    set(root, "unit", text_value(tally_unit(tally)));
    set(root, "samples", count_value(tally->samples));
    set(root, "weight", count_value(tally_weight(tally)));
    set(root, "lost", count_value(tally_event(tally).lost));
    add_breakdown(root, report->profile, &breakdown);
    add_run(root, report);
    json_dumpf(root, out, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
}

const struct format format_json = {.holds_caveats = true, .write = write_json};
