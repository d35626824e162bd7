#include "base/map.h"
#include "wire/packing.h"
#include "wire/stream.h"
#include "wire/stream_format.h"

/* A batch takes no more samples past the first size, and puts names off past the second. */
static const size_t BATCH_TARGET_SIZE = 256 * KIB;
static const size_t BATCH_NAMES_SIZE = MIB;
static const size_t BATCH_TARGET_STEPS = BATCH_STEP_LIMIT / 2;

struct sent_table {
    VECTOR(uint32_t) numbers; /* in the stream, by id in the profile; 0 until sent */
    uint32_t count;
};

/* The last value sent, plus one, for each row of a table of facts. */
struct sent_values {
    VECTOR(uint64_t) of;
};

struct sent_frame {
    uint32_t id;
    uint32_t location; /* the last that was sent for it */
};

struct stream_encoder {
    const struct profile *profile;
    struct packer packer;
    struct stream_models models;
    struct buffer text;
    struct sent_table tables[STREAM_TABLE_COUNT];
    VECTOR(struct stream_source) sources;
    struct map source_numbers;
    VECTOR(uint32_t) renamed;         /* frames */
    VECTOR(uint32_t) chain;           /* the frames of the stack at hand */
    VECTOR(struct sent_frame) frames; /* by number */
    struct map groups;                /* their numbers, by function */

    bool has_begun;
    size_t inherited_frames; /* an earlier stream may have sent these before they had names */
    uint64_t next_sample;
    uint64_t time_us;
    uint64_t address; /* of the frame that was defined last */
    uint64_t renamed_number;

    size_t steps; /* in this batch, as is the next */
    size_t fact_count;
    uint64_t started_unix_ns;
    uint64_t duration_ns;
    size_t notice_count;
    struct sent_values losses, counters, properties, problems;
};

struct stream_encoder *stream_encoder_new(const struct profile *profile)
{
    struct stream_encoder *encoder = xcalloc(1, sizeof(*encoder));

    encoder->profile = profile;
    stack_model_init(&encoder->models.stacks);
    VECTOR_RESIZE(&encoder->frames, 1);
    return encoder;
}

void stream_encoder_free(struct stream_encoder *encoder)
{
    if (!encoder)
        return;
    packer_deinit(&encoder->packer);
    stack_model_deinit(&encoder->models.stacks);
    buffer_deinit(&encoder->models.coder.output);
    buffer_deinit(&encoder->text);
    VECTOR_FREE(&encoder->frames);
    map_deinit(&encoder->groups);
    for (size_t i = 0; i < STREAM_TABLE_COUNT; i++)
        VECTOR_FREE(&encoder->tables[i].numbers);
    VECTOR_FREE(&encoder->sources);
    map_deinit(&encoder->source_numbers);
    VECTOR_FREE(&encoder->renamed);
    VECTOR_FREE(&encoder->chain);
    VECTOR_FREE(&encoder->losses.of);
    VECTOR_FREE(&encoder->counters.of);
    VECTOR_FREE(&encoder->properties.of);
    VECTOR_FREE(&encoder->problems.of);
    free(encoder);
}

static void put(struct stream_encoder *encoder, enum stream_field field, uint64_t value)
{
    code_number(&encoder->models.coder, &encoder->models.fields[field], value);
}

static void put_item(struct stream_encoder *encoder, enum stream_item item)
{
    put(encoder, FIELD_ITEM, item);
    encoder->steps++;
}

static size_t batch_size(const struct stream_encoder *encoder)
{
    return encoder->models.coder.output.size + encoder->text.size;
}

static bool is_batch_full(const struct stream_encoder *encoder)
{
    return batch_size(encoder) >= BATCH_TARGET_SIZE || encoder->steps >= BATCH_TARGET_STEPS;
}

static uint32_t number_of(const struct stream_encoder *encoder, enum stream_table table,
                          uint32_t id)
{
    const struct sent_table *sent = &encoder->tables[table];

    return id < sent->numbers.count ? sent->numbers.items[id] : 0;
}

static void give_number(struct stream_encoder *encoder, enum stream_table table, uint32_t id)
{
    struct sent_table *sent = &encoder->tables[table];

    if (id >= sent->numbers.count)
        VECTOR_RESIZE(&sent->numbers, (size_t)id + 1);
    sent->numbers.items[id] = ++sent->count;
}

/* Returns false when the row's definition must follow. */
static bool put_reference(struct stream_encoder *encoder, enum stream_field field,
                          enum stream_table table, uint32_t id)
{
    uint32_t number = number_of(encoder, table, id);
    bool is_known = number || (id == 0 && table != TABLE_EVENTS);

    put(encoder, field, is_known ? (uint64_t)number + 1 : DEFINITION_FOLLOWS);
    return is_known;
}

static void put_string(struct stream_encoder *encoder, enum stream_field field, uint32_t id)
{
    if (put_reference(encoder, field, TABLE_STRINGS, id))
        return;

    const char *text = profile_text(encoder->profile, id);

    buffer_append(&encoder->text, text, strnlen(text, STREAM_STRING_LIMIT));
    buffer_append_byte(&encoder->text, '\0');
    give_number(encoder, TABLE_STRINGS, id);
}

static void put_object(struct stream_encoder *encoder, enum stream_field field, uint32_t id)
{
    if (put_reference(encoder, field, TABLE_OBJECTS, id))
        return;
    put_string(encoder, FIELD_ROW, encoder->profile->objects.items[id].path);
    put_string(encoder, FIELD_ROW, encoder->profile->objects.items[id].identity);
    give_number(encoder, TABLE_OBJECTS, id);
}

/* Whether the function's name says no more than its offset. */
static bool is_named_by_offset(const struct profile *profile, const struct function *function,
                               uint64_t *offset)
{
    const char *name = profile_text(profile, function->name);
    const char *plus = function->is_unnamed ? strrchr(name, '+') : NULL;

    if (!plus)
        return false;
    *offset = strtoull(plus + 1, NULL, 16);

    SCOPED_FREE char *usual = profile_offset_name(profile, function->object, *offset);

    return strcmp(name, usual) == 0;
}

static void put_function(struct stream_encoder *encoder, uint32_t id)
{
    const struct function *function = &encoder->profile->functions.items[id];
    uint64_t offset;

    if (put_reference(encoder, FIELD_FUNCTION, TABLE_FUNCTIONS, id))
        return;
    put_object(encoder, FIELD_FUNCTION_OBJECT, function->object);
    if (is_named_by_offset(encoder->profile, function, &offset)) {
        put(encoder, FIELD_FUNCTION_NAMING, NAMED_BY_OFFSET);
        put(encoder, FIELD_FUNCTION_OFFSET, encoder->address - offset);
    } else {
        put(encoder, FIELD_FUNCTION_NAMING,
            function->is_unnamed ? NAMED_BY_STAND_IN : NAMED_BY_SYMBOL);
        put_string(encoder, FIELD_FUNCTION_NAME, function->name);
    }
    give_number(encoder, TABLE_FUNCTIONS, id);
}

static void put_location(struct stream_encoder *encoder, enum stream_field field, uint32_t id)
{
    const struct location *location = &encoder->profile->locations.items[id];

    if (put_reference(encoder, field, TABLE_LOCATIONS, id))
        return;
    put_location(encoder, FIELD_INLINED_INTO, location->inlined_into);
    put_function(encoder, location->function);
    put_string(encoder, FIELD_FILE, location->file);
    put(encoder, FIELD_LINE, location->line);
    put(encoder, FIELD_RELATIVE_PART, location->relative_part);
    give_number(encoder, TABLE_LOCATIONS, id);
}

/* The stack model has just given it its number. */
static void define_frame(struct stream_encoder *encoder, uint32_t id, uint32_t caller)
{
    const struct frame *frame = &encoder->profile->frames.items[id];
    bool is_named_later = frame->location && batch_size(encoder) > BATCH_NAMES_SIZE;
    struct sent_frame sent = {id, is_named_later ? 0 : frame->location};
    bool is_near;
    struct sent_frame relative = encoder->frames.items[stack_model_relative(
        &encoder->models.stacks, (uint32_t)encoder->frames.count, caller, &is_near)];
    const struct frame *like = &encoder->profile->frames.items[relative.id];
    bool has_other_origin = frame->kind != like->kind || frame->variant != like->variant ||
                            frame->object != like->object;
    bool has_other_location = sent.location != relative.location;

    put(encoder, is_near ? FIELD_NEAR_LIKENESS : FIELD_FAR_LIKENESS,
        has_other_origin * DIFFERS_IN_ORIGIN | has_other_location * DIFFERS_IN_LOCATION);
    if (has_other_origin) {
        put(encoder, FIELD_FRAME_KIND, (uint64_t)frame->variant << 8 | frame->kind);
        put_object(encoder, FIELD_FRAME_OBJECT, frame->object);
    }
    put(encoder, is_near ? FIELD_NEAR_ADDRESS : FIELD_FAR_ADDRESS,
        zigzag(frame->address - like->address));
    encoder->address = frame->address;
    if (has_other_location)
        put_location(encoder, FIELD_LOCATION, sent.location);
    if (is_named_later)
        VECTOR_PUSH(&encoder->renamed, id);
    VECTOR_PUSH(&encoder->frames, sent);
    give_number(encoder, TABLE_FRAMES, id);
}

/* For a frame that is new: its function's or, while it has no name, its object's. */
static uint32_t find_group(struct stream_encoder *encoder, uint32_t id)
{
    const struct profile *profile = encoder->profile;
    const struct frame *frame = &profile->frames.items[id];
    const struct location *location = &profile->locations.items[frame->location];

    while (location->inlined_into)
        location = &profile->locations.items[location->inlined_into];

    struct map_entry *group =
        map_insert(&encoder->groups, (uint64_t)location->function << 32 | frame->object);

    if (!group->number)
        group->number = encoder->models.stacks.groups.count;
    return (uint32_t)group->number;
}

static void put_stack(struct stream_encoder *encoder, uint32_t id)
{
    struct stream_models *models = &encoder->models;
    const struct stack *stacks = encoder->profile->stacks.items;
    struct stack_walk walk = {0};

    put(encoder, FIELD_LACKS_STACK, id == 0);
    for (; id; id = stacks[id].caller)
        VECTOR_PUSH(&encoder->chain, stacks[id].frame);
    encoder->steps += encoder->chain.count;
    while (encoder->chain.count > 0) {
        uint32_t frame = encoder->chain.items[--encoder->chain.count];
        uint32_t known = number_of(encoder, TABLE_FRAMES, frame), caller = walk.caller;
        struct stack_step step = {
            .frame = known ? known : (uint32_t)encoder->frames.count,
            .group = known ? models->stacks.frames.items[known].group : find_group(encoder, frame),
            .is_last = encoder->chain.count == 0,
        };

        stack_model_step(&models->stacks, &models->coder, &walk, &step);
        if (!known)
            define_frame(encoder, frame, caller);
    }
}

static void put_thread(struct stream_encoder *encoder, enum stream_field field, uint32_t id)
{
    const struct thread *thread = &encoder->profile->threads.items[id];

    if (put_reference(encoder, field, TABLE_THREADS, id))
        return;
    put(encoder, FIELD_ROW, thread->pid);
    put(encoder, FIELD_ROW, zigzag((uint64_t)thread->tid - thread->pid));
    put_string(encoder, FIELD_ROW, thread->name);
    give_number(encoder, TABLE_THREADS, id);
}

static void put_event(struct stream_encoder *encoder, enum stream_field field, uint32_t id)
{
    const struct event *event = &encoder->profile->events.items[id];

    if (put_reference(encoder, field, TABLE_EVENTS, id))
        return;
    put_string(encoder, FIELD_ROW, event->name);
    put_string(encoder, FIELD_ROW, event->unit);
    put(encoder, FIELD_ROW, (uint64_t)event->decimals << 1 | (event->is_weighed != 0));
    give_number(encoder, TABLE_EVENTS, id);
}

static struct stream_source *put_source(struct stream_encoder *encoder, const struct sample *sample)
{
    struct map_entry *known =
        map_insert(&encoder->source_numbers, (uint64_t)sample->event << 32 | sample->thread);

    put(encoder, FIELD_SOURCE, known->number);
    if (known->number == DEFINITION_FOLLOWS) {
        put_thread(encoder, FIELD_ROW, sample->thread);
        put_event(encoder, FIELD_ROW, sample->event);
        VECTOR_PUSH(&encoder->sources, (struct stream_source){0});
        known->number = encoder->sources.count;
    }
    return &encoder->sources.items[known->number - 1];
}

static void put_sample(struct stream_encoder *encoder, const struct sample *sample)
{
    put_item(encoder, ITEM_SAMPLE);

    struct stream_source *source = put_source(encoder, sample);
    uint64_t time_us = sample->time_ns / NS_PER_US;

    put_stack(encoder, sample->stack);
    put(encoder, FIELD_PERIOD, zigzag(sample->period - source->period));
    source->period = sample->period;

    uint64_t off_beat = zigzag(time_us - source_expected_us(source));
    uint64_t since_last = zigzag(time_us - encoder->time_us);

    put(encoder, FIELD_TIME, off_beat <= since_last ? off_beat << 1 : since_last << 1 | 1);
    source->time_us = encoder->time_us = time_us;
}

/* Returns false when the batch has no room for another. */
static bool begin_fact(struct stream_encoder *encoder, enum stream_item fact)
{
    if (encoder->fact_count == BATCH_FACT_LIMIT || batch_size(encoder) > BATCH_NAMES_SIZE)
        return false;
    encoder->fact_count++;
    put_item(encoder, fact);
    return true;
}

static bool begin_change(struct stream_encoder *encoder, enum stream_item fact,
                         struct sent_values *sent, size_t row, uint64_t value)
{
    if (row >= sent->of.count)
        VECTOR_RESIZE(&sent->of, row + 1);
    if (sent->of.items[row] == value + 1 || !begin_fact(encoder, fact))
        return false;
    sent->of.items[row] = value + 1;
    return true;
}

static void put_time(struct stream_encoder *encoder, enum stream_item fact, uint64_t *sent,
                     uint64_t value)
{
    if (*sent == value || !begin_fact(encoder, fact))
        return;
    put(encoder, FIELD_FACT_VALUE, zigzag(value - *sent));
    *sent = value;
}

static void put_totals(struct stream_encoder *encoder)
{
    const struct profile *profile = encoder->profile;

    put_time(encoder, FACT_STARTED, &encoder->started_unix_ns, profile->started_unix_ns);
    put_time(encoder, FACT_DURATION, &encoder->duration_ns, profile->duration_ns);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        if (begin_change(encoder, FACT_LOST, &encoder->losses, i, profile->events.items[i].lost)) {
            put_event(encoder, FIELD_FACT, i);
            put(encoder, FIELD_FACT_VALUE, profile->events.items[i].lost);
        }
    }
    for (size_t i = 0; i < profile->counters.count; i++) {
        const struct counter *counter = &profile->counters.items[i];

        if (begin_change(encoder, FACT_COUNTER, &encoder->counters, i, counter->value)) {
            put_string(encoder, FIELD_FACT, counter->name);
            put(encoder, FIELD_FACT_VALUE, counter->value);
        }
    }
}

static void put_remarks(struct stream_encoder *encoder)
{
    const struct profile *profile = encoder->profile;

    for (size_t i = 0; i < profile->properties.count; i++) {
        const struct property *property = &profile->properties.items[i];

        if (begin_change(encoder, FACT_PROPERTY, &encoder->properties, i, property->value)) {
            put_string(encoder, FIELD_FACT, property->name);
            put_string(encoder, FIELD_FACT, property->value);
        }
    }
    while (encoder->notice_count < profile->notices.count && begin_fact(encoder, FACT_NOTICE))
        put_string(encoder, FIELD_FACT, profile->notices.items[encoder->notice_count++]);
    for (uint32_t i = 1; i < profile->objects.count; i++) {
        uint32_t problem = profile->objects.items[i].problem;
        bool had_one = i < encoder->problems.of.count && encoder->problems.of.items[i];

        if ((problem != OBJECT_FINE || had_one) &&
            begin_change(encoder, FACT_PROBLEM, &encoder->problems, i, problem)) {
            put_object(encoder, FIELD_FACT, i);
            put(encoder, FIELD_FACT_VALUE, problem);
        }
    }
}

void stream_encoder_note_names(struct stream_encoder *encoder, const uint32_t *frames, size_t count)
{
    /* A frame that is yet to be sent will carry its name. */
    for (size_t i = 0; i < count; i++)
        if (number_of(encoder, TABLE_FRAMES, frames[i]) || frames[i] < encoder->inherited_frames)
            VECTOR_PUSH(&encoder->renamed, frames[i]);
}

static void inherit_frames(struct stream_encoder *encoder)
{
    encoder->inherited_frames = encoder->profile->frames.count;
    for (uint32_t id = (uint32_t)encoder->inherited_frames - 1; id > 0; id--)
        if (encoder->profile->frames.items[id].location)
            VECTOR_PUSH(&encoder->renamed, id);
}

static void put_rename(struct stream_encoder *encoder, uint32_t frame)
{
    struct stream_models *models = &encoder->models;
    uint32_t known = number_of(encoder, TABLE_FRAMES, frame);
    uint64_t number = known ? known : encoder->frames.count;

    put_item(encoder, ITEM_RENAME);
    put(encoder, FIELD_RENAMED, zigzag(number - encoder->renamed_number));
    encoder->renamed_number = number;
    if (!known) {
        stack_model_add_frame(&models->stacks, &models->coder, find_group(encoder, frame));
        define_frame(encoder, frame, 0);
        return;
    }
    encoder->address = encoder->profile->frames.items[frame].address;
    encoder->frames.items[known].location = encoder->profile->frames.items[frame].location;
    put_location(encoder, FIELD_LOCATION, encoder->frames.items[known].location);
}

static size_t put_samples(struct stream_encoder *encoder, const struct sample *samples,
                          size_t count, uint64_t first)
{
    size_t taken = 0;

    if (count == 0)
        return 0;
    if (first != encoder->next_sample) {
        put_item(encoder, ITEM_JUMP);
        put(encoder, FIELD_FACT_VALUE, first);
    }
    while (taken < count && taken < BATCH_SAMPLE_LIMIT && (taken == 0 || !is_batch_full(encoder)))
        put_sample(encoder, &samples[taken++]);
    encoder->next_sample = first + taken;
    return taken;
}

static void end_batch(struct stream_encoder *encoder, struct buffer *batch)
{
    struct range_coder *coder = &encoder->models.coder;
    SCOPED_BUFFER(packed);

    put_item(encoder, ITEM_END);
    coder_end_encoding(coder);
    if (encoder->text.size > 0)
        packer_append(&encoder->packer, encoder->text.data, encoder->text.size, true, &packed);
    buffer_append_uleb(batch, packed.size);
    buffer_append(batch, buffer_string(&packed), packed.size);
    buffer_append(batch, coder->output.data, coder->output.size);
}

size_t stream_encode(struct stream_encoder *encoder, const struct sample *samples, size_t count,
                     uint64_t first, struct buffer *batch)
{
    if (!encoder->has_begun && first > 0)
        inherit_frames(encoder);
    encoder->has_begun = true;
    encoder->steps = encoder->fact_count = encoder->text.size = 0;
    coder_begin_encoding(&encoder->models.coder);
    put_totals(encoder);
    put_remarks(encoder);
    while (encoder->renamed.count > 0 && !is_batch_full(encoder))
        put_rename(encoder, encoder->renamed.items[--encoder->renamed.count]);

    size_t taken = put_samples(encoder, samples, count, first);

    if (encoder->steps > 0)
        end_batch(encoder, batch);
    return taken;
}
