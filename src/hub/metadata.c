#include "hub/metadata.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/counters.h"
#include "format/json_values.h"
#include "hub/parts.h"

/* Local time with no zone, as PerfLens writes it. */
static json_t *timestamp_value(void)
{
    struct timespec now;
    struct tm local;
    char date[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", localtime_r(&now.tv_sec, &local));
    return json_sprintf("%s.%06ld", date, now.tv_nsec / 1000);
}

json_t *metadata_new(const char *id, const char *agent, const char *name)
{
    return json_pack("{ss ss so so so sb}", "version", HOTLINE_VERSION, "session_id", id, "agent",
                     text_value(agent), "name", text_value(name), "timestamp", timestamp_value(),
                     "complete", false);
}

static json_t *event_names(struct dataset *dataset)
{
    const struct profile *profile = dataset_profile(dataset);
    SCOPED_VECTOR(const char *) names = {0};
    json_t *array = json_array();

    for (uint32_t event = 0; event < profile->events.count; event++)
        if (dataset_samples_of_event(dataset, event) > 0)
            VECTOR_PUSH(&names, profile_text(profile, profile->events.items[event].name));
    VECTOR_SORT(&names, text_compare);
    VECTOR_EACH (name, &names)
        json_array_append_new(array, text_value(*name));
    return array;
}

void metadata_describe(json_t *metadata, struct dataset *dataset)
{
    const struct profile *profile = dataset_profile(dataset);

    set_member(metadata, "total_samples", count_value(dataset_sample_count(dataset)));
    set_member(metadata, "event_types", event_names(dataset));
    set_member(metadata, "perf_stat", perf_stat_value(profile));
    set_member(metadata, "duration", json_real((double)profile->duration_ns / NS_PER_SECOND));
}

static bool is_same_kind(const json_t *value, const json_t *fallback)
{
    if (json_is_null(fallback))
        return json_is_string(value);
    if (json_is_real(fallback))
        return json_is_number(value);
    if (json_is_boolean(fallback))
        return json_is_boolean(value);
    return json_typeof(value) == json_typeof(fallback);
}

json_t *metadata_present(json_t *stored, uint64_t size, bool is_live)
{
    static const char *const optional_objects[] = {"platform", "metrics_summary"};
    const char *id = member_text(stored, "session_id");
    double seconds = json_number_value(
        json_object_get(json_object_get(stored, "metrics_summary"), "duration_sec"));
    json_t *shown = json_pack("{ss ss ss ss si si s[] s{} ss sn sn sf sb}", "version", "",
                              "session_id", id, "agent", "", "timestamp", "", "total_samples", 0,
                              "chunks", 0, "event_types", "perf_stat", "name", id, "device",
                              "target", "duration", seconds, "complete", true);
    const char *key;
    json_t *fallback;

    json_object_foreach(shown, key, fallback)
    {
        json_t *value = json_object_get(stored, key);

        if (value && is_same_kind(value, fallback))
            json_object_set(shown, key, value);
    }
    for (size_t i = 0; i < COUNT_OF(optional_objects); i++)
        if (json_is_object(json_object_get(stored, optional_objects[i])))
            json_object_set(shown, optional_objects[i],
                            json_object_get(stored, optional_objects[i]));
    set_member(shown, "size", count_value(size));
    set_member(shown, "live", json_boolean(is_live));
    return shown;
}
