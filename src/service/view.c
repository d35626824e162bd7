#include "service/view.h"

#include <errno.h>

static const char *name_of_event(const struct profile *profile, size_t event)
{
    return profile_text(profile, profile->events.items[event].name);
}

/* Those with this very name or, failing that, with a form of it. Returns how many. */
static size_t want_events_called(struct view *view, const char *name)
{
    const struct profile *profile = &view->analysis.profile;
    size_t count = 0;

    for (size_t event = 0; event < profile->events.count; event++) {
        if (strcmp(name_of_event(profile, event), name) == 0) {
            view->is_event_wanted[event] = true;
            return 1;
        }
    }
    for (size_t event = 0; event < profile->events.count; event++) {
        view->is_event_wanted[event] = is_form_of_event(name_of_event(profile, event), name);
        count += view->is_event_wanted[event];
    }
    return count;
}

static size_t want_default_event(struct view *view)
{
    size_t count = view->analysis.profile.events.count;
    uint32_t chosen = dataset_outcome(view->dataset).default_event;

    for (uint32_t other = 0; other < count; other++)
        if (!dataset_samples_of_event(view->dataset, chosen) &&
            dataset_samples_of_event(view->dataset, other))
            chosen = other;
    view->is_event_wanted[chosen] = true;
    return 1;
}

static size_t want_events(struct view *view, const struct view_filter *filter)
{
    const char *name = filter->event ? filter->event : filter->prefers_cycles ? "cycles" : NULL;
    size_t count = name ? want_events_called(view, name) : 0;

    if (filter->event && count == 0 && strcmp(filter->event, "cycles") == 0)
        return want_events_called(view, "cpu-clock");
    return filter->event || count ? count : want_default_event(view);
}

static struct error *refuse_event(const struct view *view, const char *name, bool is_ambiguous)
{
    const struct profile *profile = &view->analysis.profile;
    SCOPED_BUFFER(known);

    for (size_t event = 0; event < profile->events.count; event++)
        if (!is_ambiguous || view->is_event_wanted[event])
            buffer_printf(&known, "%s%s", known.size ? ", " : "", name_of_event(profile, event));

    struct error *error =
        error_new("the capture has %s event '%s'; ask for one of: %s",
                  is_ambiguous ? "more than one" : "no", name, buffer_string(&known));

    error->number = is_ambiguous ? ENOTUNIQ : ENOENT;
    return error;
}

static struct error *choose_events(struct view *view, const struct view_filter *filter)
{
    size_t all = view->analysis.profile.events.count;

    view->is_event_wanted = xcalloc(all + 1, sizeof(bool));

    size_t count = want_events(view, filter);

    if (filter->event_rule == ONE_EVENT && filter->event && count != 1 && all > 0)
        return refuse_event(view, filter->event, count > 1);
    for (size_t event = all; event-- > 0;) {
        if (view->is_event_wanted[event])
            view->analysis.tally.selection.event = (uint32_t)event;
        view->is_event_wanted[event] |= filter->event_rule == EVERY_EVENT;
    }
    return NULL;
}

static void choose_threads(struct view *view, const struct view_filter *filter)
{
    const struct profile *profile = &view->analysis.profile;
    struct tally *tally = &view->analysis.tally;

    tally_catch_up(tally);
    if (!filter->has_tid)
        return;
    for (size_t id = 0; id < profile->threads.count; id++)
        tally->is_thread_selected.items[id] &= profile->threads.items[id].tid == filter->tid;
    snprintf(view->tid_text, sizeof(view->tid_text), "%d", (int)filter->tid);
    tally->selection.thread = view->tid_text;
}

static struct error *copy_dataset(struct view *view, const struct view_filter *filter)
{
    struct analysis *analysis = &view->analysis;
    const struct sample_store *store = dataset_store(view->dataset);

    profile_init_copy(&analysis->profile, dataset_profile(view->dataset));
    tally_init(&analysis->tally, &analysis->profile,
               (struct selection){0, filter->thread, filter->time, filter->weighting});
    analysis->is_complete = dataset_outcome(view->dataset).is_complete;
    analysis->has_times = dataset_outcome(view->dataset).has_times;
    view->end_ns = analysis->profile.duration_ns;
    if (analysis->has_times && store->keys.count && store->last_ns >= view->end_ns)
        view->end_ns = store->last_ns + NS_PER_US;
    view->captured_samples = dataset_sample_count(view->dataset);
    view->key_count = store->keys.count;
    view->block_count = store->blocks.count;
    view->last_block_size = store->open_keys.count;
    choose_threads(view, filter);
    TRY(choose_events(view, filter));
    view->thread_weights = xcalloc(analysis->profile.threads.count, sizeof(uint64_t));

    struct tally_request request = {view->is_event_wanted, filter->merges_threads,
                                    view->thread_weights};

    return dataset_tally(view->dataset, &request, &analysis->tally);
}

struct error *view_open(struct view *view, struct dataset *dataset,
                        const struct view_filter *filter)
{
    *view = (struct view){.dataset = dataset_retain(dataset)};
    dataset_lock(dataset);

    struct error *error = copy_dataset(view, filter);

    dataset_unlock(dataset);
    return error;
}

void view_close(struct view *view)
{
    free(view->is_event_wanted);
    free(view->thread_weights);
    analysis_deinit(&view->analysis);
    dataset_release(view->dataset);
}

struct time_range view_time(const struct view *view)
{
    struct time_range time = view->analysis.tally.selection.time;

    if (time.to_ns > view->end_ns)
        time.to_ns = view->end_ns;
    if (time.to_ns < time.from_ns)
        time.to_ns = time.from_ns;
    return time;
}

struct view_cursor view_cursor_new(const struct view *view)
{
    struct view_cursor cursor = {.view = view};

    dataset_lock(view->dataset);
    VECTOR_COPY(&cursor.keys, &dataset_store(view->dataset)->keys);
    dataset_unlock(view->dataset);
    cursor.keys.count = view->key_count;
    return cursor;
}

void view_cursor_deinit(struct view_cursor *cursor)
{
    VECTOR_FREE(&cursor->keys);
    buffer_deinit(&cursor->room);
}

struct error *view_cursor_advance(struct view_cursor *cursor)
{
    const struct view *view = cursor->view;

    dataset_lock(view->dataset);

    struct error *error =
        sample_store_read(dataset_store(view->dataset), view->analysis.tally.selection.time,
                          &cursor->next_block, &cursor->room, &cursor->batch);

    dataset_unlock(view->dataset);
    if (cursor->next_block > view->block_count)
        cursor->batch.count = 0;
    if (cursor->next_block == view->block_count && cursor->batch.count > view->last_block_size)
        cursor->batch.count = view->last_block_size;
    return error;
}

struct error *view_read(const struct view *view, sample_sink *sink, void *context)
{
    SCOPED_VIEW_CURSOR(cursor, view);
    SCOPED_VECTOR(struct sample) samples = {0};
    const struct sample_batch *batch = &cursor.batch;

    do {
        TRY(view_cursor_advance(&cursor));
        samples.count = 0;
        for (size_t i = 0; i < batch->count; i++)
            if (view_passes_key(view, &cursor.keys.items[batch->keys[i]]) &&
                range_holds(view->analysis.tally.selection.time, sample_batch_time_ns(batch, i)))
                VECTOR_PUSH(&samples, sample_batch_sample(batch, i, cursor.keys.items));
        if (samples.count)
            TRY(sink(context, samples.items, samples.count));
    } while (batch->count);
    return NULL;
}
