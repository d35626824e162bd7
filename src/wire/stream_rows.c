#include "wire/stream_rows.h"

#include "profile/name_quality.h"
#include "profile/profile_check.h"
#include "profile/recording_format.h"

static const uint64_t MEMORY_LIMIT = 512 * MIB;
static const uint64_t INDEX_SIZE_PER_ROW = 8;
/* Views spell out each of them. The same keeps the recording within what `profile_check` takes. */
static const int64_t INLINED_FRAME_LIMIT = 1 << 24;
static const uint64_t DECIMALS_LIMIT = 9;

uint32_t rows_refuse(struct row_reader *reader, const char *fault)
{
    if (!reader->fault)
        reader->fault = fault;
    return 0;
}

#define TABLE_MEMORY(table) \
    ((uint64_t)(table).count * (sizeof(*(table).items) + INDEX_SIZE_PER_ROW))

bool rows_afford(struct row_reader *reader, size_t size)
{
    const struct profile *profile = reader->profile;

    while (reader->measured_strings < profile->strings.texts.count)
        reader->text_size += strlen(profile->strings.texts.items[reader->measured_strings++]) + 1 +
                             sizeof(char *) + INDEX_SIZE_PER_ROW;
    reader->own_memory += size;
    if (reader->own_memory + reader->text_size + stack_model_memory(&reader->models.stacks) +
            TABLE_MEMORY(profile->objects) + TABLE_MEMORY(profile->functions) +
            TABLE_MEMORY(profile->locations) + TABLE_MEMORY(profile->frames) +
            TABLE_MEMORY(profile->stacks) + TABLE_MEMORY(profile->threads) >
        MEMORY_LIMIT)
        rows_refuse(reader, "the capture's stacks and names are over the limit of 512 MiB");
    return !reader->fault;
}

bool rows_step(struct row_reader *reader)
{
    if (++reader->steps > BATCH_STEP_LIMIT)
        rows_refuse(reader, "it has more than 2^20 items and frames");
    return !reader->fault;
}

uint64_t rows_number(struct row_reader *reader, enum stream_field field, uint64_t limit)
{
    uint64_t value = code_number(&reader->models.coder, &reader->models.fields[field], 0);

    if (coder_unread(&reader->models.coder) < 0)
        rows_refuse(reader, "it ends too soon");
    if (value > limit)
        rows_refuse(reader, "a number is out of range");
    return reader->fault ? 0 : value;
}

/* Returns false when a definition follows. */
static bool read_reference(struct row_reader *reader, enum stream_field field,
                           enum stream_table table, uint32_t *id)
{
    uint64_t code = rows_number(reader, field, reader->tables[table].ids.count);

    *id = code == DEFINITION_FOLLOWS ? 0 : reader->tables[table].ids.items[code - 1];
    return code != DEFINITION_FOLLOWS || reader->fault;
}

static bool may_define(struct row_reader *reader)
{
    return rows_afford(reader, 2 * sizeof(uint32_t));
}

static uint32_t define(struct row_reader *reader, enum stream_table table, uint32_t id)
{
    VECTOR_PUSH(&reader->tables[table].ids, id);
    return id;
}

uint32_t rows_string(struct row_reader *reader, enum stream_field field)
{
    uint32_t id;

    if (read_reference(reader, field, TABLE_STRINGS, &id))
        return id;

    const char *text = reader_string(&reader->text);

    if (reader->text.failed || strlen(text) > STREAM_STRING_LIMIT)
        return rows_refuse(reader, "a string does not end within 16 KiB");
    if (!may_define(reader))
        return 0;
    return define(reader, TABLE_STRINGS, profile_string(reader->profile, text));
}

/* Rows are interned by the ids that they hold: by their text, three bytes could cost 16 KiB of
 * hashing. */
uint32_t rows_object(struct row_reader *reader, enum stream_field field)
{
    struct profile *profile = reader->profile;
    struct object object = {0};
    uint32_t id;

    if (read_reference(reader, field, TABLE_OBJECTS, &id))
        return id;
    object.path = rows_string(reader, FIELD_ROW);
    object.identity = rows_string(reader, FIELD_ROW);
    if (!may_define(reader))
        return 0;
    return define(reader, TABLE_OBJECTS,
                  INTERN_ROW(&profile->object_index, &profile->objects,
                             offsetof(struct object, problem), &object));
}

static uint32_t read_function(struct row_reader *reader)
{
    struct profile *profile = reader->profile;
    struct function function;
    uint32_t id;

    if (read_reference(reader, FIELD_FUNCTION, TABLE_FUNCTIONS, &id))
        return id;
    function.object = rows_object(reader, FIELD_FUNCTION_OBJECT);

    uint64_t naming = rows_number(reader, FIELD_FUNCTION_NAMING, NAMED_BY_OFFSET);

    if (naming == NAMED_BY_OFFSET) {
        uint64_t offset = reader->address - rows_number(reader, FIELD_FUNCTION_OFFSET, UINT64_MAX);
        SCOPED_FREE char *name = profile_offset_name(profile, function.object, offset);

        /* Counted each time, as a few bits could ask for 16 KiB again and again. */
        function.name = rows_afford(reader, strlen(name)) ? profile_string(profile, name) : 0;
    } else {
        function.name = rows_string(reader, FIELD_FUNCTION_NAME);
    }
    function.is_unnamed = naming != NAMED_BY_SYMBOL;
    if (!may_define(reader))
        return 0;
    return define(
        reader, TABLE_FUNCTIONS,
        INTERN_ROW(&profile->function_index, &profile->functions, sizeof(function), &function));
}

static uint32_t inlined_count(const struct profile *profile, uint32_t location)
{
    uint32_t count = 0;

    while ((location = profile->locations.items[location].inlined_into))
        count++;
    return count;
}

static uint32_t read_location(struct row_reader *reader, enum stream_field field, unsigned nesting)
{
    static const char TOO_DEEP[] = "more than 1024 functions are inlined into one another";
    struct location location;
    uint32_t id;

    if (read_reference(reader, field, TABLE_LOCATIONS, &id))
        return id;
    if (nesting > STREAM_INLINE_LIMIT)
        return rows_refuse(reader, TOO_DEEP);
    location.inlined_into = read_location(reader, FIELD_INLINED_INTO, nesting + 1);
    location.function = read_function(reader);
    location.file = rows_string(reader, FIELD_FILE);
    location.line = (uint32_t)rows_number(reader, FIELD_LINE, UINT32_MAX);
    location.relative_part = (uint32_t)rows_number(reader, FIELD_RELATIVE_PART, UINT32_MAX);
    if (inlined_count(reader->profile, location.inlined_into) >= STREAM_INLINE_LIMIT)
        return rows_refuse(reader, TOO_DEEP);
    if (!may_define(reader))
        return 0;
    return define(reader, TABLE_LOCATIONS, profile_location(reader->profile, location));
}

static uint32_t *uses_of(struct row_reader *reader, uint32_t frame)
{
    if (frame >= reader->uses.count)
        VECTOR_RESIZE(&reader->uses, (size_t)frame + 1);
    return &reader->uses.items[frame];
}

static bool count_inlined(struct row_reader *reader, int64_t more)
{
    reader->inlined_frames += more;
    if (more > 0 &&
        reader->inlined_frames > INLINED_FRAME_LIMIT + (int64_t)reader->profile->stacks.count * 15)
        rows_refuse(reader, "the capture's stacks hold too many inlined frames");
    return !reader->fault;
}

/* A name that came from elsewhere, such as the server's own files, yields only to a better one. */
static void offer_name(struct row_reader *reader, uint64_t number, uint32_t location)
{
    struct profile *profile = reader->profile;

    if (reader->fault)
        return;

    uint32_t frame = reader->tables[TABLE_FRAMES].ids.items[number];
    uint32_t current = profile->frames.items[frame].location;
    bool is_ours = current == reader->given_locations.items[number];
    int64_t deeper = (int64_t)inlined_count(profile, location) - inlined_count(profile, current);

    reader->given_locations.items[number] = location;
    if (frame && location &&
        (!current ||
         location_quality(profile, location) + is_ours > location_quality(profile, current)) &&
        count_inlined(reader, deeper * *uses_of(reader, frame)))
        profile_name_frame(profile, frame, location);
}

static struct frame frame_by_number(const struct row_reader *reader, uint64_t number)
{
    return reader->profile->frames.items[reader->tables[TABLE_FRAMES].ids.items[number]];
}

/* The stack model has just given it its number. */
static void define_frame(struct row_reader *reader, uint32_t caller)
{
    uint32_t number = (uint32_t)reader->given_locations.count;
    bool is_near;
    uint32_t relative = stack_model_relative(&reader->models.stacks, number, caller, &is_near);
    struct frame frame = frame_by_number(reader, relative);
    uint64_t likeness = rows_number(reader, is_near ? FIELD_NEAR_LIKENESS : FIELD_FAR_LIKENESS,
                                    DIFFERS_IN_ORIGIN | DIFFERS_IN_LOCATION);

    if (likeness & DIFFERS_IN_ORIGIN) {
        uint64_t code = rows_number(reader, FIELD_FRAME_KIND, UINT32_MAX);

        if ((uint8_t)code >= FRAME_KIND_COUNT)
            rows_refuse(reader, "it has a kind of frame that only a newer hotline knows");
        frame.kind = (uint8_t)code;
        frame.variant = code >> 8;
        frame.object = rows_object(reader, FIELD_FRAME_OBJECT);
    }
    reader->address = frame.address +=
        unzigzag(rows_number(reader, is_near ? FIELD_NEAR_ADDRESS : FIELD_FAR_ADDRESS, UINT64_MAX));
    frame.location = 0;
    if (!may_define(reader))
        return;
    define(reader, TABLE_FRAMES, profile_frame(reader->profile, frame));
    VECTOR_PUSH(&reader->given_locations, 0);
    offer_name(reader, number,
               likeness & DIFFERS_IN_LOCATION ? read_location(reader, FIELD_LOCATION, 0)
                                              : reader->given_locations.items[relative]);
}

void rows_rename(struct row_reader *reader, uint64_t number)
{
    struct stream_models *models = &reader->models;

    if (number > 0 && number < reader->given_locations.count) {
        reader->address = frame_by_number(reader, number).address;
        offer_name(reader, number, read_location(reader, FIELD_LOCATION, 0));
    } else if (number == reader->given_locations.count &&
               stack_model_add_frame(&models->stacks, &models->coder, 0)) {
        define_frame(reader, 0);
    } else {
        rows_refuse(reader, "it names a frame that is not there");
    }
}

/* Returns an id in the profile. */
static uint32_t read_step(struct row_reader *reader, struct stack_walk *walk, bool *is_last)
{
    struct stream_models *models = &reader->models;
    struct stack_step step = {0};
    uint32_t caller = walk->caller;

    if (!stack_model_step(&models->stacks, &models->coder, walk, &step))
        rows_refuse(reader, "a stack has a frame that is not there");
    else if (step.frame == reader->given_locations.count)
        define_frame(reader, caller);
    *is_last = step.is_last;
    return rows_step(reader) ? reader->tables[TABLE_FRAMES].ids.items[step.frame] : 0;
}

uint32_t rows_stack(struct row_reader *reader)
{
    struct profile *profile = reader->profile;
    struct stack_walk walk = {0};
    uint32_t id = 0, depth = 0;

    for (bool is_done = rows_number(reader, FIELD_LACKS_STACK, 1); !is_done && !reader->fault;) {
        uint32_t frame = read_step(reader, &walk, &is_done);
        uint32_t inlined = inlined_count(profile, profile->frames.items[frame].location);
        size_t known = profile->stacks.count;

        depth += inlined + 1;
        if (depth > STACK_DEPTH_LIMIT)
            return rows_refuse(reader, "a stack has more than 65536 frames");
        if (reader->fault || !count_inlined(reader, inlined))
            return 0;
        id = profile_stack(profile, id, frame);
        if (id == known)
            ++*uses_of(reader, frame);
        else
            reader->inlined_frames -= inlined;
    }
    return rows_afford(reader, 0) ? id : 0;
}

uint32_t rows_thread(struct row_reader *reader, enum stream_field field)
{
    struct profile *profile = reader->profile;
    struct thread thread;
    uint32_t id;

    if (read_reference(reader, field, TABLE_THREADS, &id))
        return id;
    thread.pid = (uint32_t)rows_number(reader, FIELD_ROW, UINT32_MAX);
    thread.tid = thread.pid + (uint32_t)unzigzag(rows_number(reader, FIELD_ROW, UINT64_MAX));
    thread.name = rows_string(reader, FIELD_ROW);
    if (!may_define(reader))
        return 0;
    return define(reader, TABLE_THREADS,
                  INTERN_ROW(&profile->thread_index, &profile->threads, sizeof(thread), &thread));
}

uint32_t rows_event(struct row_reader *reader, enum stream_field field)
{
    struct profile *profile = reader->profile;
    uint32_t id;

    if (read_reference(reader, field, TABLE_EVENTS, &id))
        return id < profile->events.count ? id : rows_refuse(reader, "an event is missing");

    const char *name = profile_text(profile, rows_string(reader, FIELD_ROW));
    const char *unit = profile_text(profile, rows_string(reader, FIELD_ROW));
    uint64_t weighing = rows_number(reader, FIELD_ROW, DECIMALS_LIMIT << 1 | 1);

    if (profile->events.count >= EVENT_LIMIT ||
        reader->tables[TABLE_EVENTS].ids.count > EVENT_LIMIT)
        return rows_refuse(reader, "it has more than 4096 events");
    if (!may_define(reader))
        return 0;
    id = profile_event(profile, name, unit);
    profile->events.items[id].is_weighed = weighing & 1;
    profile->events.items[id].decimals = (uint32_t)weighing >> 1;
    return define(reader, TABLE_EVENTS, id);
}

void row_reader_init(struct row_reader *reader, struct profile *profile)
{
    *reader = (struct row_reader){.profile = profile};
    for (size_t table = 0; table < STREAM_TABLE_COUNT; table++)
        define(reader, table, table == TABLE_EVENTS ? UINT32_MAX : 0);
    stack_model_init(&reader->models.stacks);
    VECTOR_PUSH(&reader->given_locations, 0);
    VECTOR_EACH (stack, &profile->stacks) {
        ++*uses_of(reader, stack->frame);
        reader->inlined_frames +=
            inlined_count(profile, profile->frames.items[stack->frame].location);
    }
}

void row_reader_deinit(struct row_reader *reader)
{
    for (size_t table = 0; table < STREAM_TABLE_COUNT; table++)
        VECTOR_FREE(&reader->tables[table].ids);
    stack_model_deinit(&reader->models.stacks);
    VECTOR_FREE(&reader->given_locations);
    VECTOR_FREE(&reader->uses);
}
