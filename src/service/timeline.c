#include "service/timeline.h"

enum {
    KNOWN_LIMIT = 2048,
    /* So many samples are enough to tell which stack leads, and a screenful is quick to count. */
    POLL_SIZE = 256,
};

struct census {
    struct live_tree *tree;
    struct time_range range;
    VECTOR(struct sample) samples;
};

/* The commonest of the values that it has been given; of equals, the smallest. */
struct vote {
    struct map counts;
    uint32_t leader;
    uint64_t most;
};

void timeline_clear(struct timeline *timeline)
{
    map_deinit(&timeline->known);
}

static struct error *keep_samples(void *context, const struct sample *samples, size_t count)
{
    struct census *census = context;
    uint32_t event = census->tree->tally->selection.event;

    for (const struct sample *sample = samples; sample < samples + count; sample++)
        if (sample->time_ns >= census->range.from_ns && sample->time_ns < census->range.to_ns &&
            sample->event == event && live_tree_shows_thread(census->tree, sample->thread))
            VECTOR_PUSH(&census->samples, *sample);
    return NULL;
}

static void vote_for(struct vote *vote, uint32_t value, uint64_t votes)
{
    uint64_t count = map_insert(&vote->counts, value)->number += votes;

    if (count > vote->most || (count == vote->most && value < vote->leader)) {
        vote->most = count;
        vote->leader = value;
    }
}

/* The thread's name is chosen first, or a minor thread with one stack would beat a busy one with
 * several. Stacks that differ only in their addresses are one stack here. */
static struct window find_dominant(const struct census *census, bool *is_settled)
{
    const struct thread *threads = census->tree->profile->threads.items;
    struct vote names = {0};
    struct vote nodes = {0};
    bool is_timed = tally_times_waits(census->tree->tally);
    uint64_t credit = 0;

    VECTOR_EACH (sample, &census->samples)
        vote_for(&names, threads[sample->thread].name, is_timed ? sample->period : 1);
    VECTOR_EACH (sample, &census->samples) {
        if (threads[sample->thread].name != names.leader)
            continue;
        credit += POLL_SIZE * (is_timed ? sample->period : 1);
        if (!names.most || credit < names.most)
            continue;
        vote_for(&nodes, live_tree_node_of(census->tree, sample->thread, sample->stack),
                 is_timed ? credit / names.most : 1);
        credit %= names.most;
        *is_settled &= sample->stack < census->tree->settled.stacks;
    }
    map_deinit(&names.counts);
    map_deinit(&nodes.counts);
    return (struct window){nodes.leader, (uint32_t)census->samples.count};
}

struct window timeline_window(struct timeline *timeline, struct live_tree *tree,
                              struct sample_log *log, uint64_t index, uint64_t until_ns)
{
    uint64_t key = (uint64_t)tree->only_tid << 32 | index;
    const struct map_entry *known = map_find(&timeline->known, key);
    uint64_t end_ns = (index + 1) * WINDOW_NS;

    if (known)
        return (struct window){(uint32_t)known->number, (uint32_t)(known->number >> 32)};

    struct census census = {tree, {index * WINDOW_NS, end_ns < until_ns ? end_ns : until_ns}, {0}};
    bool is_settled =
        !failed(sample_log_read(log, census.range, keep_samples, &census)) && end_ns <= until_ns;
    struct window window = find_dominant(&census, &is_settled);

    VECTOR_FREE(&census.samples);
    if (timeline->known.count >= KNOWN_LIMIT)
        timeline_clear(timeline);
    if (is_settled)
        map_insert(&timeline->known, key)->number = (uint64_t)window.samples << 32 | window.node;
    return window;
}
