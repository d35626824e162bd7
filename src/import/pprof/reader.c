/* pprof's profile.proto. Its parts come in any order, so it is read whole; but each sample is the
 * sum for one stack already. */
#include "format/protobuf_reader.h"
#include "import/named_frames.h"

#include "base/file.h"
#include "base/map.h"

#include <inttypes.h>

static const size_t SIZE_LIMIT = 256 * MIB;

/* The fields' numbers, by message. */
/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_COMMENT = 13,
       PROFILE_DEFAULT_TYPE, PROFILE_LAST_FIELD };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { ID = 1 };
enum { MAPPING_START = 2, MAPPING_OFFSET = 4, MAPPING_FILE, MAPPING_BUILD_ID };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_SYMBOL, FUNCTION_FILE };
/* clang-format on */

struct pprof_mapping {
    uint32_t object;
    enum frame_kind kind;
    uint64_t bias;
};

/* How the values of a sample make an event. */
struct column {
    uint32_t event;
    size_t count; /* indexes of values; SIZE_MAX when nothing is counted */
    size_t weight;
};

struct numbers {
    VECTOR(uint64_t) list;
};

struct pprof_reader {
    struct import *import;
    struct profile *profile;
    struct reader message;
    VECTOR(uint32_t) strings; /* the profile's ids */
    VECTOR(struct wire_numbers) types;
    VECTOR(struct column) columns;
    VECTOR(struct pprof_mapping) mappings;
    struct map mapping_indexes; /* by id, as are the next two */
    struct map functions;       /* name << 32 | file */
    struct map frames;
    const char *program;
    struct numbers locations;
    struct numbers values;
    uint64_t malformed;
    uint64_t negative;
};

static void reader_deinit(struct pprof_reader *reader)
{
    VECTOR_FREE(&reader->strings);
    VECTOR_FREE(&reader->types);
    VECTOR_FREE(&reader->columns);
    VECTOR_FREE(&reader->mappings);
    map_deinit(&reader->mapping_indexes);
    map_deinit(&reader->functions);
    map_deinit(&reader->frames);
    VECTOR_FREE(&reader->locations.list);
    VECTOR_FREE(&reader->values.list);
}

static uint32_t string_at(const struct pprof_reader *reader, uint64_t index)
{
    return index < reader->strings.count ? reader->strings.items[index] : 0;
}

static const char *text_at(const struct pprof_reader *reader, uint64_t index)
{
    return profile_text(reader->profile, string_at(reader, index));
}

static uint64_t key_of(uint64_t id)
{
    return id == MAP_NO_KEY ? 0 : id;
}

typedef struct error *part_reader(struct pprof_reader *reader, struct reader part);

static struct error *read_each(struct pprof_reader *reader, uint64_t number, part_reader *read)
{
    struct reader message = reader->message;

    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number == number && field.has_bytes)
            TRY(read(reader, field.bytes));
    return NULL;
}

static struct error *read_string(struct pprof_reader *reader, struct reader part)
{
    SCOPED_BUFFER(text);

    buffer_append(&text, part.at, reader_left(&part));
    VECTOR_PUSH(&reader->strings, profile_string(reader->profile, buffer_string(&text)));
    return NULL;
}

static struct error *read_type(struct pprof_reader *reader, struct reader part)
{
    if (reader->types.count == IMPORT_EVENT_LIMIT)
        return error_new("%s has more than %d sample types", reader->import->name,
                         IMPORT_EVENT_LIMIT);
    VECTOR_PUSH(&reader->types, wire_read_numbers(part));
    return NULL;
}

static struct error *read_mapping(struct pprof_reader *reader, struct reader part)
{
    struct wire_numbers fields = wire_read_numbers(part);
    const char *path = text_at(reader, fields.of[MAPPING_FILE]);

    if (!reader->program && *path == '/')
        reader->program = path_basename(path);
    map_insert(&reader->mapping_indexes, key_of(fields.of[ID]))->number = reader->mappings.count;
    VECTOR_PUSH(&reader->mappings,
                (struct pprof_mapping){named_object(reader->profile, path,
                                                    text_at(reader, fields.of[MAPPING_BUILD_ID])),
                                       frame_kind_of_object(path),
                                       fields.of[MAPPING_START] - fields.of[MAPPING_OFFSET]});
    return NULL;
}

static struct error *read_function(struct pprof_reader *reader, struct reader part)
{
    struct wire_numbers fields = wire_read_numbers(part);
    uint64_t name = string_at(reader, fields.of[FUNCTION_NAME]);

    if (!name)
        name = string_at(reader, fields.of[FUNCTION_SYMBOL]);
    map_insert(&reader->functions, key_of(fields.of[ID]))->number =
        name << 32 | string_at(reader, fields.of[FUNCTION_FILE]);
    return NULL;
}

/* Names the frame by the location's lines, of which the last is the outermost. */
static void read_lines(struct pprof_reader *reader, struct reader part, struct frame *frame)
{
    struct profile *profile = reader->profile;
    SCOPED_VECTOR(struct location) lines = {0};

    for (struct wire_field field; wire_next(&part, &field);) {
        if (field.number != LOCATION_LINE)
            continue;

        struct wire_numbers line = wire_read_numbers(field.bytes);
        const struct map_entry *found =
            map_find(&reader->functions, key_of(line.of[LINE_FUNCTION]));
        uint64_t strings = found ? found->number : 0;
        struct named_call call = named_call_of(
            profile, profile_text(profile, (uint32_t)(strings >> 32)), frame->object, frame->kind);

        if (call.kind == FRAME_CUT) {
            *frame = (struct frame){.address = CUT_NONE, .kind = FRAME_CUT};
            return;
        }
        VECTOR_PUSH(&lines, (struct location){.function = call.function,
                                              .file = (uint32_t)strings,
                                              .line = (uint32_t)line.of[LINE_NUMBER]});
    }
    for (; lines.count > 0; lines.count--) {
        VECTOR_LAST(&lines).inlined_into = frame->location;
        frame->location = profile_location(profile, VECTOR_LAST(&lines));
    }
    frame->variant = frame->location % FRAME_VARIANT_LIMIT + 1;
}

static struct error *read_location(struct pprof_reader *reader, struct reader part)
{
    struct wire_numbers fields = wire_read_numbers(part);
    const struct map_entry *index =
        map_find(&reader->mapping_indexes, key_of(fields.of[LOCATION_MAPPING]));
    struct pprof_mapping mapping = index && reader->mappings.items
                                       ? reader->mappings.items[index->number]
                                       : (struct pprof_mapping){.kind = FRAME_NATIVE};
    struct frame frame = {.address = fields.of[LOCATION_ADDRESS] - mapping.bias,
                          .object = mapping.object,
                          .kind = mapping.kind};

    read_lines(reader, part, &frame);
    map_insert(&reader->frames, key_of(fields.of[ID]))->number =
        profile_frame(reader->profile, frame);
    return NULL;
}

static bool is_count(const struct pprof_reader *reader, size_t type)
{
    return strcmp(text_at(reader, reader->types.items[type].of[TYPE_UNIT]), "count") == 0;
}

static bool counts_samples(const struct pprof_reader *reader, size_t type)
{
    return is_count(reader, type) &&
           strcmp(text_at(reader, reader->types.items[type].of[TYPE_NAME]), "samples") == 0;
}

/* Each type is an event, except that "samples" only counts those of the next. As in pprof, the
 * last is shown unless the file says otherwise. */
static void choose_columns(struct pprof_reader *reader, uint32_t default_name)
{
    struct profile *profile = reader->profile;

    for (size_t i = 0; i < reader->types.count; i++) {
        const struct wire_numbers *type = &reader->types.items[i];
        bool is_sampled = i > 0 && counts_samples(reader, i - 1);
        struct column column = {.weight = i, .count = SIZE_MAX};

        if (counts_samples(reader, i) && i + 1 < reader->types.count)
            continue;
        if (is_sampled || (i > 0 && is_count(reader, i - 1) && !is_count(reader, i)))
            column.count = i - 1;
        else if (is_count(reader, i))
            column.count = i;
        column.event = profile_event(profile, text_at(reader, type->of[TYPE_NAME]),
                                     text_at(reader, type->of[TYPE_UNIT]));
        profile->events.items[column.event].is_weighed = !is_sampled && column.count != i;
        VECTOR_PUSH(&reader->columns, column);
        reader->import->outcome.default_event = column.event;
    }
    VECTOR_EACH (column, &reader->columns)
        if (default_name && profile->events.items[column->event].name == default_name)
            reader->import->outcome.default_event = column->event;
}

/* A repeated number may be packed or not. */
static bool append_numbers(struct numbers *numbers, struct wire_field *field)
{
    if (!field->has_bytes)
        VECTOR_PUSH(&numbers->list, field->value);
    while (reader_left(&field->bytes) > 0 && numbers->list.count < STACK_DEPTH_LIMIT)
        VECTOR_PUSH(&numbers->list, reader_uleb(&field->bytes));
    return !field->bytes.failed && numbers->list.count < STACK_DEPTH_LIMIT;
}

static void read_label(struct pprof_reader *reader, struct reader part, struct thread *thread)
{
    struct wire_numbers label = wire_read_numbers(part);
    const char *key = text_at(reader, label.of[LABEL_KEY]);

    if (strcmp(key, "pid") == 0)
        thread->pid = (uint32_t)label.of[LABEL_NUMBER];
    else if (strcmp(key, "tid") == 0)
        thread->tid = (uint32_t)label.of[LABEL_NUMBER];
    else if (strcmp(key, "thread") == 0 || strcmp(key, "thread_name") == 0 ||
             strcmp(key, "thread_comm") == 0)
        thread->name = string_at(reader, label.of[LABEL_TEXT]);
}

static bool build_stack(struct pprof_reader *reader, uint32_t *stack)
{
    for (size_t i = reader->locations.list.count; i-- > 0;) {
        const struct map_entry *frame =
            map_find(&reader->frames, key_of(reader->locations.list.items[i]));

        if (!frame)
            return false;
        *stack = profile_stack(reader->profile, *stack, (uint32_t)frame->number);
    }
    return true;
}

static struct error *add_values(struct pprof_reader *reader, struct sample sample)
{
    const uint64_t *values = reader->values.list.items;

    VECTOR_EACH (column, &reader->columns) {
        uint64_t count = column->count == SIZE_MAX ? 0 : values[column->count];

        sample.event = column->event;
        sample.period = values[column->weight];
        sample.repeats = count ? count - 1 : 0;
        if (sample.period > INT64_MAX || count > INT64_MAX)
            reader->negative++;
        else if (sample.period || count)
            TRY(import_add(reader->import, sample));
    }
    return NULL;
}

static struct error *read_sample(struct pprof_reader *reader, struct reader part)
{
    struct profile *profile = reader->profile;
    struct thread thread = {0};
    struct sample sample = {0};
    bool is_whole = true;

    reader->locations.list.count = reader->values.list.count = 0;
    for (struct wire_field field; is_whole && wire_next(&part, &field);) {
        if (field.number == SAMPLE_LABEL)
            read_label(reader, field.bytes, &thread);
        else if (field.number == SAMPLE_LOCATION)
            is_whole = append_numbers(&reader->locations, &field);
        else if (field.number == SAMPLE_VALUE)
            is_whole = append_numbers(&reader->values, &field);
    }
    if (!is_whole || part.failed || reader->values.list.count != reader->types.count ||
        !build_stack(reader, &sample.stack)) {
        reader->malformed++;
        return NULL;
    }
    sample.thread = profile_thread(profile, thread.pid, thread.tid,
                                   thread.name       ? profile_text(profile, thread.name)
                                   : reader->program ? reader->program
                                                     : "all");
    return add_values(reader, sample);
}

/* Returns the default type's index in the strings. */
static uint64_t read_facts(struct pprof_reader *reader)
{
    struct reader message = reader->message;
    uint64_t default_type = 0;
    size_t whole_size = 0;

    for (struct wire_field field; wire_next(&message, &field);
         whole_size = reader_position(&message)) {
        if (field.number == PROFILE_TIME)
            reader->profile->started_unix_ns = field.value & INT64_MAX;
        else if (field.number == PROFILE_DURATION)
            reader->profile->duration_ns = field.value & INT64_MAX;
        else if (field.number == PROFILE_DEFAULT_TYPE)
            default_type = field.value;
    }
    if (message.failed)
        import_ends_early(reader->import,
                          "it is cut or damaged after %zu bytes, and names come last", whole_size);
    return default_type;
}

static struct error *read_pprof(struct import *import)
{
    size_t size = input_fill(import->input, SIZE_LIMIT + 1);
    CLEANUP(reader_deinit)
    struct pprof_reader reader = {import, import->profile,
                                  .message = reader_of(import->input->at, size, false)};

    if (size > SIZE_LIMIT)
        return error_new("%s exceeds 256 MiB, the limit for pprof", import->name);
    TRY(read_each(&reader, PROFILE_STRING, read_string));
    TRY(read_each(&reader, PROFILE_SAMPLE_TYPE, read_type));
    TRY(read_each(&reader, PROFILE_MAPPING, read_mapping));
    TRY(read_each(&reader, PROFILE_FUNCTION, read_function));
    TRY(read_each(&reader, PROFILE_LOCATION, read_location));
    choose_columns(&reader, string_at(&reader, read_facts(&reader)));
    TRY(read_each(&reader, PROFILE_SAMPLE, read_sample));
    if (reader.strings.count == 0)
        import_ends_early(import, "it ends after %zu bytes, before its names", size);
    if (reader.malformed)
        profile_add_noticef(import->profile,
                            "%" PRIu64
                            " of the stacks in %s are left out: they are malformed, too deep, "
                            "or refer to locations that it lacks",
                            reader.malformed, import->name);
    if (reader.negative)
        profile_add_noticef(import->profile,
                            "%" PRIu64
                            " negative values in %s are left out; to compare two profiles, "
                            "use hotline diff",
                            reader.negative, import->name);
    return profile_check(import->profile);
}

static bool is_message(struct reader part)
{
    for (struct wire_field field; wire_next(&part, &field);)
        continue;
    return !part.failed;
}

/* There is no magic number. Its fields must be of the right kinds, and some must be there. */
static enum fit recognise(struct slice start)
{
    const size_t enough = 3;
    struct reader message = reader_of(start.text, start.size, false);
    size_t count = 0;
    bool is_binary = false;

    for (struct wire_field field; wire_next(&message, &field); count++) {
        bool is_part = field.number < PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;

        if (field.number > PROFILE_LAST_FIELD ||
            (field.number != PROFILE_COMMENT &&
             field.has_bytes != (is_part || field.number == PROFILE_STRING)) ||
            (is_part && !is_message(field.bytes)))
            break;
        /* Text has no backspace, which is the key of a first field. */
        is_binary |= is_part && reader_u8(&field.bytes) == '\b';
    }
    return count >= enough && is_binary ? FIT_CERTAIN : FIT_NONE;
}

const struct importer importer_pprof = {"pprof", recognise, read_pprof};
