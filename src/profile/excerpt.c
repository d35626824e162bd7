#include "profile/excerpt.h"

#include "profile/recording_format.h"
#include "profile/stack_copier.h"

struct excerpt {
    const struct profile *source;
    struct time_range range;
    struct profile copy;
    struct recording_writer *writer;
    struct stack_copier copier;
    uint32_t *threads; /* by id in the source: the id in the copy, or 0 while there is none */
};

static uint32_t copy_thread(struct excerpt *excerpt, uint32_t id)
{
    const struct thread *thread = &excerpt->source->threads.items[id];

    if (!excerpt->threads[id])
        excerpt->threads[id] = profile_thread(&excerpt->copy, thread->pid, thread->tid,
                                              profile_text(excerpt->source, thread->name));
    return excerpt->threads[id];
}

static void copy_facts(struct excerpt *excerpt)
{
    const struct profile *source = excerpt->source;
    struct profile *copy = &excerpt->copy;
    struct time_range range = excerpt->range;
    uint64_t end_ns = range.to_ns < source->duration_ns ? range.to_ns : source->duration_ns;
    uint64_t duration_ns = end_ns > range.from_ns ? end_ns - range.from_ns : 0;

    /* If the source is itself a part of a run, its own counter replaces this. */
    if (duration_ns != source->duration_ns)
        profile_set_counter(copy, WHOLE_RUN_COUNTER, source->duration_ns);
    profile_copy_facts(copy, source);
    copy->started_unix_ns += range.from_ns;
    copy->duration_ns = duration_ns;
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
        .threads = xcalloc(source->threads.count, sizeof(uint32_t)),
    };
    profile_init(&(*excerpt)->copy);
    stack_copier_init(&(*excerpt)->copier, source, &(*excerpt)->copy);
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
        sample.stack = stack_copier_copy(&excerpt->copier, sample.stack);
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
    stack_copier_deinit(&excerpt->copier);
    free(excerpt->threads);
    free(excerpt);
}
