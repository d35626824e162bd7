#include "profile/recording_format.h"

#include "base/clock.h"

enum {
    ROWS_PER_BLOCK = 65536,
    TEXT_PER_BLOCK = 4 * 1024 * 1024,
};

enum definitions_column {
    STRING_TEXT,
    OBJECT_PATH,
    OBJECT_IDENTITY,
    FUNCTION_NAME,
    FUNCTION_OBJECT,
    FUNCTION_IS_UNNAMED,
    LOCATION_FUNCTION,
    LOCATION_FILE,
    LOCATION_LINE,
    LOCATION_INLINED_DISTANCE,
    FRAME_KIND,
    FRAME_OBJECT,
    FRAME_ADDRESS,
    FRAME_VARIANT,
    FRAME_LOCATION,
    STACK_CALLER_DISTANCE,
    STACK_FRAME,
    THREAD_PID,
    THREAD_TID,
    THREAD_NAME,
    NAMED_FRAME,
    NAMED_LOCATION,
    DEFINITIONS_COLUMN_COUNT,
};

const struct block_layout definitions_layout = {
    DEFINITIONS_COLUMN_COUNT,
    {
        [OBJECT_PATH] = CODING_ID,
        [OBJECT_IDENTITY] = CODING_ID,
        [FUNCTION_NAME] = CODING_ID,
        [LOCATION_FUNCTION] = CODING_DELTA,
        [LOCATION_FILE] = CODING_DELTA,
        [FRAME_ADDRESS] = CODING_DELTA,
        [FRAME_LOCATION] = CODING_ID,
        [STACK_FRAME] = CODING_ID,
        [THREAD_PID] = CODING_DELTA,
        [THREAD_TID] = CODING_DELTA,
        [THREAD_NAME] = CODING_ID,
        [NAMED_FRAME] = CODING_DELTA,
        [NAMED_LOCATION] = CODING_ID,
    },
};

bool definitions_are_pending(const struct profile *profile, const struct stored_rows *stored)
{
    return stored->strings < profile->strings.texts.count ||
           stored->objects < profile->objects.count ||
           stored->functions < profile->functions.count ||
           stored->locations < profile->locations.count || stored->frames < profile->frames.count ||
           stored->stacks < profile->stacks.count || stored->threads < profile->threads.count ||
           stored->newly_named < profile->newly_named.count;
}

/* Where a block that starts at row `first` of a table ends. */
static size_t block_end(size_t first, size_t count)
{
    return count > first + ROWS_PER_BLOCK ? first + ROWS_PER_BLOCK : count;
}

/* A reference to an earlier row of the same table, which is most often the one just before. */
static uint64_t distance(size_t row, uint32_t earlier)
{
    return earlier ? row - earlier : 0;
}

static void encode_names(const struct profile *profile, struct stored_rows *stored,
                         struct block_writer *block)
{
    struct buffer *text = &block->columns[STRING_TEXT];

    while (stored->strings < profile->strings.texts.count && text->size < TEXT_PER_BLOCK) {
        const char *string = profile->strings.texts.items[stored->strings++];

        buffer_append(text, string, strlen(string) + 1);
    }
    for (size_t end = block_end(stored->functions, profile->functions.count);
         stored->functions < end; stored->functions++) {
        const struct function *function = &profile->functions.items[stored->functions];

        block_put(block, FUNCTION_NAME, function->name);
        block_put(block, FUNCTION_OBJECT, function->object);
        block_put(block, FUNCTION_IS_UNNAMED, function->is_unnamed);
    }
    for (size_t end = block_end(stored->locations, profile->locations.count);
         stored->locations < end; stored->locations++) {
        const struct location *location = &profile->locations.items[stored->locations];

        block_put(block, LOCATION_FUNCTION, location->function);
        block_put(block, LOCATION_FILE, location->file);
        block_put(block, LOCATION_LINE, location->line);
        block_put(block, LOCATION_INLINED_DISTANCE,
                  distance(stored->locations, location->inlined_into));
    }
}

static void encode_renamings(const struct profile *profile, struct stored_rows *stored,
                             struct block_writer *block)
{
    for (size_t end = block_end(stored->newly_named, profile->newly_named.count);
         stored->newly_named < end; stored->newly_named++) {
        uint32_t frame = profile->newly_named.items[stored->newly_named];

        /* A frame that is yet to be stored will carry its name. */
        if (frame >= stored->frames)
            continue;
        block_put(block, NAMED_FRAME, frame);
        block_put(block, NAMED_LOCATION, profile->frames.items[frame].location);
    }
}

static void encode_raw_rows(const struct profile *profile, struct stored_rows *stored,
                            struct block_writer *block)
{
    for (size_t end = block_end(stored->objects, profile->objects.count); stored->objects < end;
         stored->objects++) {
        block_put(block, OBJECT_PATH, profile->objects.items[stored->objects].path);
        block_put(block, OBJECT_IDENTITY, profile->objects.items[stored->objects].identity);
    }
    for (size_t end = block_end(stored->frames, profile->frames.count); stored->frames < end;
         stored->frames++) {
        const struct frame *frame = &profile->frames.items[stored->frames];

        block_put(block, FRAME_KIND, frame->kind);
        block_put(block, FRAME_OBJECT, frame->object);
        block_put(block, FRAME_ADDRESS, frame->address);
        block_put(block, FRAME_VARIANT, frame->variant);
        block_put(block, FRAME_LOCATION, frame->location);
    }
    for (size_t end = block_end(stored->stacks, profile->stacks.count); stored->stacks < end;
         stored->stacks++) {
        const struct stack *stack = &profile->stacks.items[stored->stacks];

        block_put(block, STACK_CALLER_DISTANCE, distance(stored->stacks, stack->caller));
        block_put(block, STACK_FRAME, stack->frame);
    }
    for (size_t end = block_end(stored->threads, profile->threads.count); stored->threads < end;
         stored->threads++) {
        const struct thread *thread = &profile->threads.items[stored->threads];

        block_put(block, THREAD_PID, thread->pid);
        block_put(block, THREAD_TID, thread->tid);
        block_put(block, THREAD_NAME, thread->name);
    }
}

void definitions_encode(const struct profile *profile, struct stored_rows *stored,
                        struct block_writer *block)
{
    encode_names(profile, stored, block);
    encode_renamings(profile, stored, block);
    encode_raw_rows(profile, stored, block);
}

/* Undoes `distance`. The result is below `row` whatever the input, so there can be no cycle. */
static uint32_t get_earlier_row(struct block_reader *block, size_t column, size_t row)
{
    uint64_t back = block_get(block, column);

    if (back >= row)
        reader_fail(&block->columns[column]);
    return back == 0 || back >= row ? 0 : (uint32_t)(row - back);
}

static uint32_t get_below(struct block_reader *block, size_t column, size_t limit)
{
    uint64_t value = block_get(block, column);

    if (value >= limit)
        reader_fail(&block->columns[column]);
    return value >= limit ? 0 : (uint32_t)value;
}

static void decode_names(struct block_reader *block, struct profile *profile)
{
    while (block_has_more(block, STRING_TEXT))
        VECTOR_PUSH(
            &profile->strings.texts,
            arena_strdup(&profile->strings.arena, reader_string(&block->columns[STRING_TEXT])));
    while (block_has_more(block, FUNCTION_NAME))
        VECTOR_PUSH(&profile->functions, (struct function){
                                             .name = block_get_u32(block, FUNCTION_NAME),
                                             .object = block_get_u32(block, FUNCTION_OBJECT),
                                             .is_unnamed = get_below(block, FUNCTION_IS_UNNAMED, 2),
                                         });
    while (block_has_more(block, LOCATION_FUNCTION))
        VECTOR_PUSH(&profile->locations,
                    (struct location){
                        .function = block_get_u32(block, LOCATION_FUNCTION),
                        .file = block_get_u32(block, LOCATION_FILE),
                        .line = block_get_u32(block, LOCATION_LINE),
                        .inlined_into = get_earlier_row(block, LOCATION_INLINED_DISTANCE,
                                                        profile->locations.count),
                    });
    while (block_has_more(block, NAMED_FRAME)) {
        uint32_t frame = get_below(block, NAMED_FRAME, profile->frames.count);

        profile->frames.items[frame].location = block_get_u32(block, NAMED_LOCATION);
    }
}

static void decode_raw_rows(struct block_reader *block, struct profile *profile)
{
    while (block_has_more(block, OBJECT_PATH))
        VECTOR_PUSH(&profile->objects, (struct object){
                                           .path = block_get_u32(block, OBJECT_PATH),
                                           .identity = block_get_u32(block, OBJECT_IDENTITY),
                                       });
    while (block_has_more(block, FRAME_KIND))
        VECTOR_PUSH(&profile->frames,
                    (struct frame){
                        .kind = get_below(block, FRAME_KIND, FRAME_KIND_COUNT),
                        .object = block_get_u32(block, FRAME_OBJECT),
                        .address = block_get(block, FRAME_ADDRESS),
                        .variant = get_below(block, FRAME_VARIANT, FRAME_VARIANT_LIMIT + 1),
                        .location = block_get_u32(block, FRAME_LOCATION),
                    });
    while (block_has_more(block, STACK_FRAME))
        VECTOR_PUSH(&profile->stacks, (struct stack){
                                          .caller = get_earlier_row(block, STACK_CALLER_DISTANCE,
                                                                    profile->stacks.count),
                                          .frame = block_get_u32(block, STACK_FRAME),
                                      });
    while (block_has_more(block, THREAD_PID))
        VECTOR_PUSH(&profile->threads, (struct thread){
                                           .pid = block_get_u32(block, THREAD_PID),
                                           .tid = block_get_u32(block, THREAD_TID),
                                           .name = block_get_u32(block, THREAD_NAME),
                                       });
}

struct error *definitions_decode(struct block_reader *block, struct profile *profile)
{
    decode_names(block, profile);
    decode_raw_rows(block, profile);
    return block_is_exhausted(block) ? NULL : error_new("a block of definitions is malformed");
}

enum chunk_column {
    SAMPLE_TIME,
    SAMPLE_PERIOD,
    SAMPLE_STACK,
    SAMPLE_THREAD,
    SAMPLE_EVENT,
    CHUNK_COLUMN_COUNT,
};

const struct block_layout chunk_layout = {
    CHUNK_COLUMN_COUNT,
    {[SAMPLE_TIME] = CODING_DELTA, [SAMPLE_PERIOD] = CODING_DELTA, [SAMPLE_STACK] = CODING_ID},
};

struct chunk_range chunk_encode(const struct sample *samples, size_t count,
                                struct block_writer *block)
{
    struct chunk_range range = {UINT64_MAX, 0};

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        uint64_t time_us = sample->time_ns / NS_PER_US;

        range.first_us = time_us < range.first_us ? time_us : range.first_us;
        range.last_us = time_us > range.last_us ? time_us : range.last_us;
        block_put(block, SAMPLE_TIME, time_us);
        block_put(block, SAMPLE_PERIOD, sample->period);
        block_put(block, SAMPLE_STACK, sample->stack);
        block_put(block, SAMPLE_THREAD, sample->thread);
        block_put(block, SAMPLE_EVENT, sample->event);
    }
    return range;
}

struct error *chunk_decode(struct block_reader *block, const struct profile *profile,
                           struct chunk_range range, struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t time_us = block_get(block, SAMPLE_TIME);

        if (time_us < range.first_us || time_us > range.last_us)
            return error_new("a sample lies outside its chunk's time range");
        samples[i] = (struct sample){
            .time_ns = time_us * NS_PER_US,
            .period = block_get(block, SAMPLE_PERIOD),
            .stack = get_below(block, SAMPLE_STACK, profile->stacks.count),
            .thread = get_below(block, SAMPLE_THREAD, profile->threads.count),
            .event = get_below(block, SAMPLE_EVENT, profile->events.count),
        };
    }
    return block_is_exhausted(block) ? NULL : error_new("a chunk of samples is malformed");
}

/* Each column holds whole rows, one field after another. */
enum summary_column {
    SUMMARY_RUN,
    SUMMARY_EVENTS,
    SUMMARY_COUNTERS,
    SUMMARY_PROPERTIES,
    SUMMARY_NOTICES,
    SUMMARY_PROBLEMS,
    SUMMARY_COLUMN_COUNT,
};

const struct block_layout summary_layout = {.column_count = SUMMARY_COLUMN_COUNT};

void summary_encode(const struct profile *profile, const struct recording_state *state,
                    struct block_writer *block)
{
    block_put(block, SUMMARY_RUN, state->is_complete);
    block_put(block, SUMMARY_RUN, profile->started_unix_ns);
    block_put(block, SUMMARY_RUN, profile->duration_ns);
    block_put(block, SUMMARY_RUN, state->origin_ns);
    block_put(block, SUMMARY_RUN, state->definition_blocks);
    block_put(block, SUMMARY_RUN, state->samples);
    VECTOR_EACH (event, &profile->events) {
        block_put(block, SUMMARY_EVENTS, event->name);
        block_put(block, SUMMARY_EVENTS, event->unit);
        block_put(block, SUMMARY_EVENTS, event->lost);
    }
    VECTOR_EACH (counter, &profile->counters) {
        block_put(block, SUMMARY_COUNTERS, counter->name);
        block_put(block, SUMMARY_COUNTERS, counter->value);
    }
    VECTOR_EACH (property, &profile->properties) {
        block_put(block, SUMMARY_PROPERTIES, property->name);
        block_put(block, SUMMARY_PROPERTIES, property->value);
    }
    VECTOR_EACH (notice, &profile->notices)
        block_put(block, SUMMARY_NOTICES, *notice);
    for (size_t object = 1; object < profile->objects.count; object++) {
        if (profile->objects.items[object].problem == OBJECT_FINE)
            continue;
        block_put(block, SUMMARY_PROBLEMS, object);
        block_put(block, SUMMARY_PROBLEMS, profile->objects.items[object].problem);
    }
}

struct error *summary_decode(struct block_reader *block, struct profile *profile,
                             struct recording_state *state)
{
    size_t strings = profile->strings.texts.count;

    state->is_complete = block_get(block, SUMMARY_RUN) != 0;
    profile->started_unix_ns = block_get(block, SUMMARY_RUN);
    profile->duration_ns = block_get(block, SUMMARY_RUN);
    state->origin_ns = block_get(block, SUMMARY_RUN);
    state->definition_blocks = block_get(block, SUMMARY_RUN);
    state->samples = block_get(block, SUMMARY_RUN);
    while (block_has_more(block, SUMMARY_EVENTS) && profile->events.count < EVENT_LIMIT) {
        struct event event = {.name = get_below(block, SUMMARY_EVENTS, strings)};

        event.unit = get_below(block, SUMMARY_EVENTS, strings);
        event.lost = block_get(block, SUMMARY_EVENTS);
        VECTOR_PUSH(&profile->events, event);
    }
    while (block_has_more(block, SUMMARY_COUNTERS) && profile->counters.count < COUNTER_LIMIT) {
        uint32_t name = get_below(block, SUMMARY_COUNTERS, strings);

        VECTOR_PUSH(&profile->counters, (struct counter){name, block_get(block, SUMMARY_COUNTERS)});
    }
    while (block_has_more(block, SUMMARY_PROPERTIES)) {
        uint32_t name = get_below(block, SUMMARY_PROPERTIES, strings);
        uint32_t value = get_below(block, SUMMARY_PROPERTIES, strings);

        VECTOR_PUSH(&profile->properties, (struct property){name, value});
    }
    while (block_has_more(block, SUMMARY_NOTICES))
        VECTOR_PUSH(&profile->notices, get_below(block, SUMMARY_NOTICES, strings));
    while (block_has_more(block, SUMMARY_PROBLEMS)) {
        uint32_t object = get_below(block, SUMMARY_PROBLEMS, profile->objects.count);

        profile->objects.items[object].problem = block_get_u32(block, SUMMARY_PROBLEMS);
    }
    if (!block_is_exhausted(block) || state->origin_ns > profile->duration_ns)
        return error_new("its summary is malformed");
    return NULL;
}
