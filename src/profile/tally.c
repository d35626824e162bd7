#include "profile/tally.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

void tally_init(struct tally *tally, const struct profile *profile, struct selection selection)
{
    *tally = (struct tally){.profile = profile, .selection = selection};
}

void tally_deinit(struct tally *tally)
{
    VECTOR_FREE(&tally->entries);
    VECTOR_FREE(&tally->samples_by_event);
    VECTOR_FREE(&tally->is_thread_selected);
    row_index_deinit(&tally->index);
}

bool thread_matches(const struct profile *profile, const struct thread *thread,
                    const char *name_or_id)
{
    char id[16];

    snprintf(id, sizeof(id), "%d", (int)thread->tid);
    return strcmp(name_or_id, id) == 0 ||
           text_is_shown_as(thread_name(profile, thread), name_or_id);
}

void tally_catch_up(struct tally *tally)
{
    const struct profile *profile = tally->profile;
    const char *filter = tally->selection.thread;

    VECTOR_RESIZE(&tally->samples_by_event, profile->events.count);
    for (size_t id = tally->is_thread_selected.count; id < profile->threads.count; id++)
        VECTOR_PUSH(&tally->is_thread_selected,
                    !filter || thread_matches(profile, &profile->threads.items[id], filter));
}

static void count_sample(struct tally *tally, const struct sample *sample)
{
    struct tally_entry key = {.stack = sample->stack, .thread = sample->thread};
    uint32_t id =
        INTERN_ROW(&tally->index, &tally->entries, offsetof(struct tally_entry, samples), &key);

    uint64_t count = sample->repeats + 1;

    tally->entries.items[id].samples += count;
    tally->entries.items[id].period += sample->period;
    tally->entries.items[id].squared_periods +=
        (double)sample->period * (double)sample->period / (double)count;
    if (tally->samples == 0) {
        tally->first_period = sample->period / count;
        tally->periods_differ = tally_event(tally).is_weighed;
    }
    tally->periods_differ |= sample->period != tally->first_period * count;
    tally->samples += count;
    tally->period += sample->period;
}

struct error *tally_add(void *context, const struct sample *samples, size_t count)
{
    struct tally *tally = context;
    const struct selection *selection = &tally->selection;

    tally_catch_up(tally);
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &samples[i];

        if (!tally_passes(tally, sample))
            continue;
        tally->samples_by_event.items[sample->event] += sample->repeats + 1;
        if (sample->event != selection->event)
            continue;
        if (sample->period > INT64_MAX - tally->period ||
            sample->repeats >= INT64_MAX - tally->samples)
            return error_new("the samples' periods add up to more than 63 bits hold");
        count_sample(tally, sample);
    }
    return NULL;
}

struct event tally_event(const struct tally *tally)
{
    uint32_t event = tally->selection.event;

    struct event found = {0};

    if (event < tally->profile->events.count)
        found = tally->profile->events.items[event];
    found.is_weighed |= event_has_waits(tally->profile, found);
    return found;
}

const char *tally_unit(const struct tally *tally)
{
    return tally_sums_periods(tally) ? profile_text(tally->profile, tally_event(tally).unit)
                                     : "samples";
}

bool tally_times_waits(const struct tally *tally)
{
    return event_has_waits(tally->profile, tally_event(tally)) && tally_sums_periods(tally);
}

uint64_t tally_unit_ns(const struct tally *tally)
{
    const char *unit = profile_text(tally->profile, tally_event(tally).unit);

    return strcmp(unit, "microseconds") == 0 ? NS_PER_US : strcmp(unit, "nanoseconds") == 0;
}

uint64_t tally_samples_of_event(const struct tally *tally, size_t event)
{
    return event < tally->samples_by_event.count ? tally->samples_by_event.items[event] : 0;
}
