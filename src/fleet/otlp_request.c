/* The enums hold the schema's field numbers. */
#include "fleet/otlp_request.h"

#include "base/text.h"
#include "fleet/receiver.h"
#include "format/export.h"
#include "format/protobuf_writer.h"
#include "format/wording.h"

enum {
    REQUEST_RESOURCE_PROFILES = 1,
    REQUEST_DICTIONARY
};
enum table_kind {
    MAPPINGS = 1,
    LOCATIONS,
    FUNCTIONS,
    LINKS,
    STRINGS,
    ATTRIBUTES,
    STACKS,
    TABLE_END
};
enum {
    RESOURCE_PROFILES_RESOURCE = 1,
    RESOURCE_PROFILES_SCOPE_PROFILES
};
enum {
    RESOURCE_ATTRIBUTE = 1
};
enum {
    SCOPE_PROFILES_SCOPE = 1,
    SCOPE_PROFILES_PROFILE
};
enum {
    SCOPE_NAME = 1,
    SCOPE_VERSION
};
enum {
    ATTRIBUTE_KEY = 1,
    ATTRIBUTE_VALUE
}; /* of KeyValue, and of KeyValueAndUnit */
enum {
    VALUE_TEXT = 1,
    VALUE_NUMBER = 3
};
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ID,
    PROFILE_ATTRIBUTES = 11
};
enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};
enum {
    SAMPLE_STACK = 1,
    SAMPLE_ATTRIBUTES,
    SAMPLE_VALUES = 4
};
enum {
    STACK_LOCATIONS = 1
};
enum {
    LOCATION_MAPPING = 1,
    LOCATION_ADDRESS,
    LOCATION_LINE,
    LOCATION_ATTRIBUTES
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_NAME = 1,
    FUNCTION_FILE = 3
};
enum {
    MAPPING_LIMIT = 2,
    MAPPING_PATH = 4,
    MAPPING_ATTRIBUTES
};
enum {
    LINK_TRACE_ID = 1,
    LINK_SPAN_ID
};

enum {
    TRACE_ID_SIZE = 16,
    SPAN_ID_SIZE = 8,
    SHORT_CONTAINER_ID_LENGTH = 12,
};

/* Equal items have one index, and the empty one has 0, as the schema demands. */
struct table {
    struct string_table keys; /* each item in hex */
    struct buffer items;      /* all but the empty one, as fields of the dictionary */
};

struct writer {
    const struct batch *batch;
    struct profile profile; /* a copy of the batch's, as showing frames adds to it */
    struct table tables[TABLE_END];
    uint64_t *last_addresses; /* by object */
    uint32_t *locations;      /* the index for each frame, or 0 */
};

/* Leaves `item` empty. */
static uint32_t index_of(struct writer *writer, enum table_kind kind, struct buffer *item)
{
    struct table *table = &writer->tables[kind];
    size_t known = table->keys.texts.count ?: 1;
    SCOPED_BUFFER(key);

    buffer_append_hex(&key, item->data, item->size);

    uint32_t index = string_table_intern(&table->keys, buffer_string(&key));

    if (index >= known)
        protobuf_put_part(&table->items, kind, item);
    item->size = 0;
    return index;
}

static void put_string_index(struct writer *writer, struct buffer *message, unsigned field,
                             const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    protobuf_put_number(message, field, index_of(writer, STRINGS, &printable));
}

static void put_list_of_one(struct buffer *message, unsigned field, uint64_t number)
{
    SCOPED_BUFFER(list);

    buffer_append_uleb(&list, number);
    protobuf_put_part(message, field, &list);
}

static void put_attribute(struct writer *writer, struct buffer *message, unsigned field,
                          const char *key, struct buffer *value)
{
    SCOPED_BUFFER(attribute);

    put_string_index(writer, &attribute, ATTRIBUTE_KEY, key);
    protobuf_put_part(&attribute, ATTRIBUTE_VALUE, value);
    put_list_of_one(message, field, index_of(writer, ATTRIBUTES, &attribute));
}

/* Leaves out one that is empty. */
static void put_text_attribute(struct writer *writer, struct buffer *message, unsigned field,
                               struct label attribute)
{
    SCOPED_BUFFER(value);

    if (!*attribute.value)
        return;
    protobuf_put_text(&value, VALUE_TEXT, attribute.value);
    put_attribute(writer, message, field, attribute.name, &value);
}

/* A profile keeps file offsets, so every file is given as mapped at 0. */
static uint32_t mapping_index(struct writer *writer, uint32_t object)
{
    uint64_t last = writer->last_addresses[object];
    SCOPED_BUFFER(mapping);

    if (!object)
        return 0;
    protobuf_put_number(&mapping, MAPPING_LIMIT, last + (last < UINT64_MAX));
    put_string_index(writer, &mapping, MAPPING_PATH, object_path(&writer->profile, object));
    put_text_attribute(writer, &mapping, MAPPING_ATTRIBUTES,
                       (struct label){"process.executable.build_id.gnu",
                                      object_build_id(&writer->profile, object)});
    return index_of(writer, MAPPINGS, &mapping);
}

static uint32_t function_index(struct writer *writer, const struct location *location)
{
    const struct profile *profile = &writer->profile;
    SCOPED_BUFFER(function);

    put_string_index(writer, &function, FUNCTION_NAME, function_name(profile, location->function));
    put_string_index(writer, &function, FUNCTION_FILE, profile_text(profile, location->file));
    return index_of(writer, FUNCTIONS, &function);
}

/* A batch does not say which runtime generated a piece of code. */
static const char *frame_type(enum frame_kind kind)
{
    static const char *const TYPES[FRAME_KIND_COUNT] = {
        [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_INTERPRETED] = "cpython"};

    return TYPES[kind] ?: "";
}

static uint32_t location_index(struct writer *writer, uint32_t frame_id)
{
    struct profile *profile = &writer->profile;
    struct frame frame = profile->frames.items[frame_id];
    SCOPED_BUFFER(message);
    SCOPED_BUFFER(line);

    if (writer->locations[frame_id])
        return writer->locations[frame_id];
    protobuf_put_number(&message, LOCATION_MAPPING, mapping_index(writer, frame.object));
    protobuf_put_number(&message, LOCATION_ADDRESS, frame.object ? frame.address : 0);
    for (uint32_t at = exported_location(profile, frame_id); at;) {
        const struct location *location = &profile->locations.items[at];

        protobuf_put_number(&line, LINE_FUNCTION, function_index(writer, location));
        protobuf_put_number(&line, LINE_NUMBER, location->line);
        protobuf_put_part(&message, LOCATION_LINE, &line);
        at = location->inlined_into;
    }
    put_text_attribute(writer, &message, LOCATION_ATTRIBUTES,
                       (struct label){"profile.frame.type", frame_type(frame.kind)});
    return writer->locations[frame_id] = index_of(writer, LOCATIONS, &message);
}

static uint32_t stack_index(struct writer *writer, uint32_t stack)
{
    const struct stack *stacks = writer->profile.stacks.items;
    SCOPED_BUFFER(list);
    SCOPED_BUFFER(message);

    do
        buffer_append_uleb(&list, location_index(writer, stacks[stack].frame));
    while ((stack = stacks[stack].caller));
    protobuf_put_part(&message, STACK_LOCATIONS, &list);
    return index_of(writer, STACKS, &message);
}

static void put_sample(struct writer *writer, struct buffer *profile,
                       const struct batch_count *count)
{
    const char *thread = profile_text(&writer->profile, count->thread_name);
    SCOPED_BUFFER(sample);

    protobuf_put_number(&sample, SAMPLE_STACK, stack_index(writer, count->stack));
    put_text_attribute(writer, &sample, SAMPLE_ATTRIBUTES, (struct label){"thread.name", thread});
    put_list_of_one(&sample, SAMPLE_VALUES, count->samples);
    protobuf_put_part(profile, PROFILE_SAMPLE, &sample);
}

static void put_type(struct writer *writer, struct buffer *profile, unsigned field,
                     const char *name, const char *unit)
{
    SCOPED_BUFFER(type);

    put_string_index(writer, &type, TYPE_NAME, name);
    put_string_index(writer, &type, TYPE_UNIT, unit);
    protobuf_put_part(profile, field, &type);
}

/* The batch's id, with the number of the series mixed into its end. */
static void put_id(const struct batch *batch, struct buffer *profile, uint32_t series)
{
    uint8_t id[BATCH_ID_SIZE];

    memcpy(id, batch->id, sizeof(id));
    for (size_t i = 0; i < sizeof(series); i++)
        id[sizeof(id) - 1 - i] ^= (uint8_t)(series >> 8 * i);
    protobuf_put_bytes(profile, PROFILE_ID, id, sizeof(id));
}

/* The counts of one series. */
struct run {
    const struct batch_count *counts;
    size_t count;
    uint64_t lost;
};

static void put_profile(struct writer *writer, struct buffer *scope_profiles, struct run run)
{
    const struct batch *batch = writer->batch;
    SCOPED_BUFFER(profile);
    SCOPED_BUFFER(lost);

    put_type(writer, &profile, PROFILE_SAMPLE_TYPE, "samples", "count");
    for (size_t i = 0; i < run.count; i++)
        put_sample(writer, &profile, &run.counts[i]);
    protobuf_put_fixed64(&profile, PROFILE_TIME, batch->profile.started_unix_ns);
    protobuf_put_number(&profile, PROFILE_DURATION, batch->profile.duration_ns);
    put_type(writer, &profile, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    protobuf_put_number(&profile, PROFILE_PERIOD, batch->period_ns);
    put_id(batch, &profile, run.counts->series);
    protobuf_put_number(&lost, VALUE_NUMBER, run.lost);
    if (run.lost)
        put_attribute(writer, &profile, PROFILE_ATTRIBUTES, "hotline.lost_samples", &lost);
    protobuf_put_part(scope_profiles, SCOPE_PROFILES_PROFILE, &profile);
}

static const char *conventional_name(const struct label *label)
{
    size_t digits = strspn(label->value, "0123456789abcdef");

    if (strcmp(label->name, LABEL_HOST) == 0)
        return "host.name";
    if (strcmp(label->name, LABEL_EXECUTABLE) == 0)
        return label->value[0] == '/' ? "process.executable.path" : "process.executable.name";
    if (strcmp(label->name, LABEL_CONTAINER) == 0)
        return digits >= SHORT_CONTAINER_ID_LENGTH && !label->value[digits] ? "container.id"
                                                                            : "container.name";
    return label->name;
}

static void put_resource_attribute(struct buffer *resource, struct label label)
{
    SCOPED_BUFFER(attribute);
    SCOPED_BUFFER(value);

    protobuf_put_text(&attribute, ATTRIBUTE_KEY, label.name);
    protobuf_put_text(&value, VALUE_TEXT, label.value);
    protobuf_put_part(&attribute, ATTRIBUTE_VALUE, &value);
    protobuf_put_part(resource, RESOURCE_ATTRIBUTE, &attribute);
}

static void put_resource(const struct batch *batch, struct buffer *resource_profiles,
                         uint32_t series)
{
    SCOPED_FREE char *service = service_of_series(batch, series);
    struct series labels = labels_of_series(batch, series);
    SCOPED_BUFFER(resource);

    put_resource_attribute(&resource, (struct label){"service.name", service});
    VECTOR_EACH (label, &labels.labels)
        put_resource_attribute(&resource, (struct label){conventional_name(label), label->value});
    VECTOR_FREE(&labels.labels);
    protobuf_put_part(resource_profiles, RESOURCE_PROFILES_RESOURCE, &resource);
}

static void put_series(struct writer *writer, struct buffer *request, struct run run)
{
    SCOPED_BUFFER(resource_profiles);
    SCOPED_BUFFER(scope_profiles);
    SCOPED_BUFFER(scope);

    put_resource(writer->batch, &resource_profiles, run.counts->series);
    protobuf_put_text(&scope, SCOPE_NAME, "hotline");
    protobuf_put_text(&scope, SCOPE_VERSION, HOTLINE_VERSION);
    protobuf_put_part(&scope_profiles, SCOPE_PROFILES_SCOPE, &scope);
    put_profile(writer, &scope_profiles, run);
    protobuf_put_part(&resource_profiles, RESOURCE_PROFILES_SCOPE_PROFILES, &scope_profiles);
    protobuf_put_part(request, REQUEST_RESOURCE_PROFILES, &resource_profiles);
}

static void put_dictionary(const struct writer *writer, struct buffer *request)
{
    static const uint8_t ZEROS[TRACE_ID_SIZE];
    SCOPED_BUFFER(dictionary);
    SCOPED_BUFFER(first);

    for (unsigned kind = MAPPINGS; kind < TABLE_END; kind++) {
        if (kind == LINKS) { /* some decoders insist on the ids' lengths */
            protobuf_put_bytes(&first, LINK_TRACE_ID, ZEROS, TRACE_ID_SIZE);
            protobuf_put_bytes(&first, LINK_SPAN_ID, ZEROS, SPAN_ID_SIZE);
        }
        protobuf_put_part(&dictionary, kind, &first);
        buffer_append(&dictionary, writer->tables[kind].items.data,
                      writer->tables[kind].items.size);
    }
    protobuf_put_part(request, REQUEST_DICTIONARY, &dictionary);
}

static void writer_init(struct writer *writer, const struct batch *batch)
{
    *writer = (struct writer){
        .batch = batch,
        .last_addresses = xcalloc(batch->profile.objects.count, sizeof(uint64_t)),
        .locations = xcalloc(batch->profile.frames.count, sizeof(uint32_t)),
    };
    profile_init_copy(&writer->profile, &batch->profile);
    VECTOR_EACH (frame, &batch->profile.frames)
        if (frame->address > writer->last_addresses[frame->object])
            writer->last_addresses[frame->object] = frame->address;
}

static void writer_deinit(struct writer *writer)
{
    for (size_t i = 0; i < TABLE_END; i++) {
        string_table_deinit(&writer->tables[i].keys);
        buffer_deinit(&writer->tables[i].items);
    }
    profile_deinit(&writer->profile);
    free(writer->last_addresses);
    free(writer->locations);
}

void otlp_write_request(const struct batch *batch, struct buffer *request)
{
    SCOPED_FREE struct batch_count *counts = counts_by_series(batch);
    CLEANUP(writer_deinit) struct writer writer;

    writer_init(&writer, batch);
    for (size_t next = 0, length; next < batch->counts.count; next += length) {
        length = length_of_series(counts + next, batch->counts.count - next);
        put_series(&writer, request, (struct run){counts + next, length, next ? 0 : batch->lost});
    }
    put_dictionary(&writer, request);
}
