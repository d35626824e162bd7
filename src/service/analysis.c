#include "service/analysis.h"

#include "base/buffer.h"
#include "base/map.h"
#include "service/better_names.h"

enum {
    LISTED_THREAD_LIMIT = 20
};

bool is_form_of_event(const char *full, const char *name)
{
    const char *slash = strchr(full, '/');
    size_t length = strlen(name);

    return (strncmp(full, name, length) == 0 && (full[length] == ':' || full[length] == '/')) ||
           (slash && strncmp(slash + 1, name, length) == 0 && strchr("/,:", slash[1 + length]));
}

static struct error *find_event(const struct profile *profile, const char *name, uint32_t *id)
{
    SCOPED_BUFFER(known);
    size_t forms = 0;
    uint32_t form = 0;

    for (*id = 0; *id < profile->events.count; ++*id) {
        const char *candidate = profile_text(profile, profile->events.items[*id].name);

        if (strcmp(candidate, name) == 0)
            return NULL;
        if (is_form_of_event(candidate, name) && forms++ == 0)
            form = *id;
        buffer_printf(&known, "%s%s", *id ? ", " : "", candidate);
    }
    *id = form;
    if (forms == 1)
        return NULL;

    struct error *error =
        error_new("the recording has %s event '%s'", forms ? "more than one" : "no", name);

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

/* Which event is meant may be clear only at the end of a stream, so each has a tally. */
struct event_tallies {
    const struct profile *profile;
    struct selection selection;
    VECTOR(struct tally) by_event;
    struct analysis *keeper; /* of the samples, or NULL */
};

static void event_tallies_deinit(struct event_tallies *tallies)
{
    VECTOR_EACH (tally, &tallies->by_event)
        tally_deinit(tally);
    VECTOR_FREE(&tallies->by_event);
}

static struct tally *tally_of(struct event_tallies *tallies, uint32_t event)
{
    while (tallies->by_event.count <= event) {
        tallies->selection.event = (uint32_t)tallies->by_event.count;
        VECTOR_RESIZE(&tallies->by_event, tallies->by_event.count + 1);
        tally_init(&VECTOR_LAST(&tallies->by_event), tallies->profile, tallies->selection);
    }
    return &tallies->by_event.items[event];
}

static struct error *add_samples(void *context, const struct sample *samples, size_t count)
{
    struct analysis *keeper = ((struct event_tallies *)context)->keeper;

    for (size_t i = 0; keeper && i < count; i++)
        VECTOR_PUSH(&keeper->samples, samples[i]);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && samples[end].event == samples[start].event)
            end++;
        TRY(tally_add(tally_of(context, samples[start].event), samples + start, end - start));
    }
    return NULL;
}

static struct tally take_tally(struct event_tallies *tallies, uint32_t event)
{
    struct tally *chosen = tally_of(tallies, event);
    struct tally tally = *chosen;

    VECTOR_RESIZE(&tally.samples_by_event, tallies->by_event.count);
    for (size_t other = 0; other < tallies->by_event.count; other++)
        tally.samples_by_event.items[other] = tallies->by_event.items[other].samples;
    *chosen = (struct tally){0};
    return tally;
}

static void drop_unselected_samples(struct analysis *analysis)
{
    size_t kept = 0;

    VECTOR_EACH (sample, &analysis->samples)
        if (analysis->has_times && sample->event == analysis->tally.selection.event &&
            tally_passes(&analysis->tally, sample))
            analysis->samples.items[kept++] = *sample;
    analysis->samples.count = kept;
}

struct error *analysis_init(struct analysis *analysis, const char *path, const struct query *query)
{
    struct profile *profile = &analysis->profile;
    struct import_options options = {query->places, query->progress, .wanted = query->time};
    CLEANUP(event_tallies_deinit)
    struct event_tallies tallies = {profile,
                                    .selection = {0, query->thread, query->time, query->weighting}};
    struct import_outcome outcome;
    struct selection selection;

    *analysis = (struct analysis){0};
    tallies.keeper = query->keeps_samples ? analysis : NULL;
    profile_init(profile);
    TRY(import_profile(path, &options, profile, add_samples, &tallies, &outcome));
    TRY(query_resolve(query, profile, &selection));
    if (!outcome.has_times && (query->time.from_ns || query->time.to_ns != UINT64_MAX))
        return error_hint(error_new("the samples of %s have no times", path),
                          "leave out --from and --to");
    analysis->is_complete = outcome.is_complete;
    analysis->has_times = outcome.has_times;
    analysis->tally = take_tally(&tallies, query->event ? selection.event : outcome.default_event);
    drop_unselected_samples(analysis);
    if (!outcome.has_used_places && (query->places.sysroot || query->places.debug_dir_count))
        return improve_names(profile, &query->places);
    improve_names_by_download(profile, &query->places, WAIT_FULLY);
    return NULL;
}

void analysis_deinit(struct analysis *analysis)
{
    VECTOR_FREE(&analysis->samples);
    tally_deinit(&analysis->tally);
    profile_deinit(&analysis->profile);
}

struct report analysis_report(struct analysis *analysis)
{
    return (struct report){&analysis->profile, &analysis->tally, analysis->is_complete,
                           .samples = analysis->samples.items,
                           .sample_count = analysis->samples.count};
}
