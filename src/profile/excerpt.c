#include "profile/excerpt.h"

#include "profile/recording_format.h"

struct excerpt {
    const struct profile *source;
    struct time_range range;
    struct profile copy;
    struct recording_writer *writer;
    /* By id in the source: the id in the copy, or 0 while there is none. */
    uint32_t *locations;
    uint32_t *frames;
    uint32_t *stacks;
    uint32_t *threads;
};

static const char *text_of(const struct excerpt *excerpt, uint32_t string)
{
    return profile_text(excerpt->source, string);
}

static uint32_t copy_object(struct excerpt *excerpt, uint32_t id)
{
    const struct object *object = &excerpt->source->objects.items[id];
    uint32_t copy = profile_object(&excerpt->copy, text_of(excerpt, object->path),
                                   text_of(excerpt, object->identity));

    excerpt->copy.objects.items[copy].problem = object->problem;
    return copy;
}

static uint32_t copy_function(struct excerpt *excerpt, uint32_t id)
{
    struct function function = excerpt->source->functions.items[id];

    function.name = profile_string(&excerpt->copy, text_of(excerpt, function.name));
    function.object = copy_object(excerpt, function.object);
    return INTERN_ROW(&excerpt->copy.function_index, &excerpt->copy.functions, sizeof(function),
                      &function);
}

static uint32_t copy_location(struct excerpt *excerpt, uint32_t id)
{
    const struct location *rows = excerpt->source->locations.items;
    SCOPED_VECTOR(uint32_t) missing = {0};

    for (uint32_t at = id; at && !excerpt->locations[at]; at = rows[at].inlined_into)
        VECTOR_PUSH(&missing, at);
    while (missing.count > 0) {
        uint32_t at = missing.items[--missing.count];
        struct location location = rows[at];

        location.relative_part = 0;
        location.function = copy_function(excerpt, location.function);
        location.file = profile_string(&excerpt->copy, text_of(excerpt, location.file));
        location.inlined_into = excerpt->locations[location.inlined_into];
        excerpt->locations[at] = profile_location(&excerpt->copy, location);
    }
    return excerpt->locations[id];
}

static uint32_t copy_frame(struct excerpt *excerpt, uint32_t id)
{
    struct frame frame = excerpt->source->frames.items[id];

    if (!excerpt->frames[id]) {
        frame.object = copy_object(excerpt, frame.object);
        frame.location = copy_location(excerpt, frame.location);
        excerpt->frames[id] = profile_frame(&excerpt->copy, frame);
    }
    return excerpt->frames[id];
}

static uint32_t copy_stack(struct excerpt *excerpt, uint32_t id)
{
    const struct stack *rows = excerpt->source->stacks.items;
    SCOPED_VECTOR(uint32_t) missing = {0};

    for (uint32_t at = id; at && !excerpt->stacks[at]; at = rows[at].caller)
        VECTOR_PUSH(&missing, at);
    while (missing.count > 0) {
        uint32_t at = missing.items[--missing.count];

        excerpt->stacks[at] = profile_stack(&excerpt->copy, excerpt->stacks[rows[at].caller],
                                            copy_frame(excerpt, rows[at].frame));
    }
    return excerpt->stacks[id];
}

static uint32_t copy_thread(struct excerpt *excerpt, uint32_t id)
{
    const struct thread *thread = &excerpt->source->threads.items[id];

    if (!excerpt->threads[id])
        excerpt->threads[id] = profile_thread(&excerpt->copy, thread->pid, thread->tid,
                                              text_of(excerpt, thread->name));
    return excerpt->threads[id];
}

static void copy_facts(struct excerpt *excerpt)
{
    const struct profile *source = excerpt->source;
    struct profile *copy = &excerpt->copy;
    struct time_range range = excerpt->range;
    uint64_t end_ns = range.to_ns < source->duration_ns ? range.to_ns : source->duration_ns;

    copy->started_unix_ns = source->started_unix_ns + range.from_ns;
    copy->duration_ns = end_ns > range.from_ns ? end_ns - range.from_ns : 0;
    VECTOR_EACH (event, &source->events) {
        uint32_t name = profile_string(copy, text_of(excerpt, event->name));
        uint32_t unit = profile_string(copy, text_of(excerpt, event->unit));

        VECTOR_PUSH(&copy->events, (struct event){.name = name, .unit = unit, .lost = event->lost});
    }
    /* If the source is itself a part of a run, its own counter replaces this. */
    if (copy->duration_ns != source->duration_ns)
        profile_set_counter(copy, WHOLE_RUN_COUNTER, source->duration_ns);
    VECTOR_EACH (counter, &source->counters)
        profile_set_counter(copy, text_of(excerpt, counter->name), counter->value);
    VECTOR_EACH (property, &source->properties)
        profile_set_property(copy, text_of(excerpt, property->name),
                             text_of(excerpt, property->value));
    VECTOR_EACH (notice, &source->notices)
        profile_add_notice(copy, text_of(excerpt, *notice));
}

struct error *excerpt_open(const struct profile *source, struct time_range range,
                           const struct recording_options *options, struct excerpt **excerpt)
{
    struct recording_options whole = *options;
    struct recording_writer *writer;

    whole.only_when_finished = true;
    TRY(recording_writer_open(&whole, &writer));
    *excerpt = xmalloc(sizeof(**excerpt));
    **excerpt = (struct excerpt){
        .source = source,
        .range = range,
        .writer = writer,
        .locations = xcalloc(source->locations.count, sizeof(uint32_t)),
        .frames = xcalloc(source->frames.count, sizeof(uint32_t)),
        .stacks = xcalloc(source->stacks.count, sizeof(uint32_t)),
        .threads = xcalloc(source->threads.count, sizeof(uint32_t)),
    };
    profile_init(&(*excerpt)->copy);
    copy_facts(*excerpt);
    return NULL;
}

struct error *excerpt_add(void *context, const struct sample *samples, size_t count)
{
    struct excerpt *excerpt = context;

    for (size_t i = 0; i < count; i++) {
        struct sample sample = samples[i];

        if (sample.time_ns < excerpt->range.from_ns || sample.time_ns >= excerpt->range.to_ns)
            continue;
        sample.time_ns -= excerpt->range.from_ns;
        sample.stack = copy_stack(excerpt, sample.stack);
        sample.thread = copy_thread(excerpt, sample.thread);
        VECTOR_PUSH(&excerpt->copy.new_samples, sample);
        if (excerpt->copy.new_samples.count == CHUNK_SAMPLE_LIMIT)
            TRY(recording_writer_commit(excerpt->writer, &excerpt->copy));
    }
    return NULL;
}

struct error *excerpt_finish(struct excerpt *excerpt, uint64_t *file_size)
{
    return recording_writer_finish(excerpt->writer, &excerpt->copy, file_size);
}

void excerpt_close(struct excerpt *excerpt)
{
    if (!excerpt)
        return;
    recording_writer_close(excerpt->writer);
    profile_deinit(&excerpt->copy);
    free(excerpt->locations);
    free(excerpt->frames);
    free(excerpt->stacks);
    free(excerpt->threads);
    free(excerpt);
}
