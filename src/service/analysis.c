#include "service/analysis.h"

#include "base/buffer.h"
#include "base/map.h"
#include "profile/recording_reader.h"

enum {
    LISTED_THREAD_LIMIT = 20
};

static struct error *find_event(const struct profile *profile, const char *name, uint32_t *id)
{
    SCOPED_BUFFER(known);

    for (*id = 0; *id < profile->events.count; ++*id) {
        const char *candidate = profile_text(profile, profile->events.items[*id].name);

        if (strcmp(candidate, name) == 0)
            return NULL;
        buffer_printf(&known, "%s%s", *id ? ", " : "", candidate);
    }

    struct error *error = error_new("the recording has no event '%s'", name);

    return known.size ? error_hint(error, "--event with one of: %s", buffer_string(&known)) : error;
}

static void list_threads(const struct profile *profile, struct buffer *out)
{
    SCOPED_MAP(names);

    for (size_t id = 1; id < profile->threads.count; id++) {
        const struct thread *thread = &profile->threads.items[id];

        if (map_insert(&names, thread->name)->number++ == 0 && names.count <= LISTED_THREAD_LIMIT)
            buffer_printf(out, "%s%s (%u)", out->size ? ", " : "",
                          profile_text(profile, thread->name), thread->tid);
    }

    size_t listed = names.count < LISTED_THREAD_LIMIT ? names.count : LISTED_THREAD_LIMIT;

    if (profile->threads.count - 1 > listed)
        buffer_printf(out, "; --format json lists the other %zu",
                      profile->threads.count - 1 - listed);
}

static struct error *check_thread(const struct profile *profile, const char *name_or_id)
{
    SCOPED_BUFFER(known);

    for (size_t id = 1; id < profile->threads.count; id++)
        if (thread_matches(profile, &profile->threads.items[id], name_or_id))
            return NULL;
    list_threads(profile, &known);

    struct error *error = error_new("the recording has no thread '%s'", name_or_id);

    return known.size
               ? error_hint(error, "--thread with a name or id of: %s", buffer_string(&known))
               : error;
}

struct error *query_resolve(const struct query *query, const struct profile *profile,
                            struct selection *selection)
{
    *selection = (struct selection){0, query->thread, query->time, query->weighting};
    if (query->event)
        TRY(find_event(profile, query->event, &selection->event));
    return query->thread ? check_thread(profile, query->thread) : NULL;
}

struct error *analysis_init(struct analysis *analysis, const char *path, const struct query *query)
{
    SCOPED_RECORDING_READER(reader);
    struct selection selection;

    *analysis = (struct analysis){0};
    profile_init(&analysis->profile);
    TRY(recording_reader_open(path, &analysis->profile, &reader));
    TRY(query_resolve(query, &analysis->profile, &selection));
    analysis->is_complete = recording_reader_is_complete(reader);
    tally_init(&analysis->tally, &analysis->profile, selection);
    return recording_reader_samples(reader, selection.time, tally_add, &analysis->tally);
}

void analysis_deinit(struct analysis *analysis)
{
    tally_deinit(&analysis->tally);
    profile_deinit(&analysis->profile);
}
