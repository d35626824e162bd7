/* The tree that is kept up to date, against a breakdown that is made afresh from the samples. */
#include "report_support.h"

#include "profile/breakdown.h"
#include "service/rankings.h"
#include "service/timeline.h"

enum {
    THREADS = 3,
    FIRST_TID = 100,
    ROUNDS = 6,
};

/* Few names, so that there is much recursion, also through inlined calls. */
static const char *const FRAMES[] = {"a:1", "a:2", "b:1", "c", "a:3>b:2", "b:3>d:1>b:4", "e:1"};

static uint32_t named_frame(struct profile *profile, uint64_t *seed)
{
    SCOPED_FREE char *text = xstrdup(FRAMES[next_random(seed) % COUNT_OF(FRAMES)]);

    return frame_from_text(profile, text);
}

static uint32_t random_stack(struct profile *profile, uint64_t *seed, uint64_t round)
{
    uint32_t stack = stack_from_text(profile, next_random(seed) % 10 ? "" : "~");
    struct frame nameless = {.kind = FRAME_NATIVE,
                             .object = profile_object(profile, "/opt/app", "abc123")};

    for (uint64_t depth = 1 + next_random(seed) % 8; depth > 0; depth--) {
        nameless.address = 0x10000 * (round + 1) + next_random(seed) % 4;
        stack = profile_stack(profile, stack,
                              next_random(seed) % 5 ? named_frame(profile, seed)
                                                    : profile_frame(profile, nameless));
    }
    if (next_random(seed) % 4 == 0)
        stack = profile_stack(profile, stack, frame_from_text(profile, (char[]){"!k"}));
    return stack;
}

static void add_random_samples(struct profile *profile, struct tally *tally, uint64_t *seed,
                               uint64_t round, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t tid = FIRST_TID + next_random(seed) % THREADS;
        struct sample sample = {
            .period = NS_PER_MS,
            .stack = random_stack(profile, seed, round),
            .thread = profile_thread(profile, FIRST_TID, tid, tid % 2 ? "odd" : "even"),
            .event = profile_event(profile, "cpu-clock", "nanoseconds"),
        };

        VECTOR_PUSH(&profile->new_samples, sample);
        assert_ok(tally_add(tally, &sample, 1));
    }
}

/* Names about half of the nameless frames from `first` on. */
static void name_some(struct profile *profile, size_t first, uint64_t *seed)
{
    for (size_t id = first; id < profile->frames.count; id++) {
        struct frame frame = profile->frames.items[id];

        if (frame.location || frame.kind != FRAME_NATIVE || next_random(seed) % 2)
            continue;

        uint32_t model = named_frame(profile, seed);

        profile_name_frame(profile, (uint32_t)id, profile->frames.items[model].location);
    }
}

static void assert_agrees(const struct live_tree *tree)
{
    struct profile *profile = tree->profile;
    SCOPED_FREE char *tid = tree->only_tid ? xasprintf("%u", tree->only_tid) : NULL;
    CLEANUP(tally_deinit) struct tally tally;
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    SCOPED_RANKING(ranking);

    tally_init(&tally, profile, (struct selection){.thread = tid, .time = ALL_TIME});
    assert_ok(tally_add(&tally, profile->new_samples.items, profile->new_samples.count));
    breakdown_init(&breakdown, profile, &tally);
    assert_int_equal(tree->nodes.items[0].total, tally.samples);
    rank_functions(tree, false, &ranking);
    assert_int_equal(ranking.ranks.count, breakdown.functions.count);
    VECTOR_EACH (row, &breakdown.functions) {
        assert_int_equal(tree->functions.items[row->function].self, row->self);
        assert_int_equal(tree->functions.items[row->function].total, row->total);
        assert_int_equal(tree->functions.items[row->function].is_kernel, row->is_kernel);
    }
}

static void advance_in_shortest_slices(struct live_tree *tree)
{
    while (!live_tree_advance(tree, 0)) {
        uint64_t shown = 0;

        VECTOR_EACH (placement, &tree->placements)
            shown += placement->shown;
        assert_int_equal(tree->nodes.items[0].total, shown);
    }
}

static void follow_random_profile(uint64_t seed, size_t samples_per_round)
{
    SCOPED_PROFILE(profile);
    CLEANUP(tally_deinit) struct tally tally;
    CLEANUP(live_tree_deinit) struct live_tree tree;

    tally_init(&tally, &profile, (struct selection){.time = ALL_TIME});
    live_tree_init(&tree, &profile, &tally);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        add_random_samples(&profile, &tally, &seed, round, samples_per_round);
        live_tree_update(&tree, true);
        name_some(&profile, tree.settled.frames, &seed);
        if (round % 3 == 2) {
            name_some(&profile, 0, &seed);
            live_tree_forget_names(&tree);
        }
        tree.settled = (struct settled_rows){profile.frames.count, profile.stacks.count};
        if (round % 2)
            live_tree_update(&tree, true);
        else
            advance_in_shortest_slices(&tree);
        assert_agrees(&tree);
        tree.only_tid = next_random(&seed) % 2 ? FIRST_TID + next_random(&seed) % THREADS : 0;
        live_tree_update(&tree, false);
        assert_agrees(&tree);
    }
}

static void small_updates_agree_with_a_breakdown(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 100; seed++)
        follow_random_profile(seed, 30);
}

static void large_updates_agree_with_a_breakdown(void **state)
{
    (void)state;
    follow_random_profile(1, 8000);
}

static void a_frame_is_pending_until_it_is_settled(void **state)
{
    SCOPED_PROFILE(profile);
    CLEANUP(tally_deinit) struct tally tally;
    CLEANUP(live_tree_deinit) struct live_tree tree;
    SCOPED_RANKING(ranking);

    (void)state;
    tally_init(&tally, &profile, (struct selection){.time = ALL_TIME});
    live_tree_init(&tree, &profile, &tally);
    assert_ok(tally_add(&tally, add_samples(&profile, "main|?", 1), 1));
    live_tree_update(&tree, true);
    rank_functions(&tree, false, &ranking);
    assert_true(live_tree_is_pending(&tree, ranking.ranks.items[0].id));
    tree.settled = (struct settled_rows){profile.frames.count, profile.stacks.count};
    live_tree_update(&tree, true);
    rank_functions(&tree, false, &ranking);
    assert_false(live_tree_is_pending(&tree, ranking.ranks.items[0].id));
}

static void a_window_shows_the_commonest_stack_of_its_busiest_thread(void **state)
{
    SCOPED_PROFILE(profile);
    CLEANUP(tally_deinit) struct tally tally;
    CLEANUP(live_tree_deinit) struct live_tree tree;
    CLEANUP(timeline_clear) struct timeline timeline = {0};
    struct sample_log *log = sample_log_new(&profile);

    (void)state;
    add_samples(&profile, "main|second", 3);
    add_samples(&profile, "main|first:1", 2);
    add_samples(&profile, "main|first:2", 2);
    for (int i = 0; i < 5; i++)
        add_samples(&profile, "minor", 1)->thread = profile_thread(&profile, 100, 101, "helper");
    assert_ok(sample_log_add(log, profile.new_samples.items, profile.new_samples.count));
    tally_init(&tally, &profile, (struct selection){.time = ALL_TIME});
    live_tree_init(&tree, &profile, &tally);

    struct window busy = timeline_window(&timeline, &tree, log, 0, NS_PER_SECOND);

    assert_string_equal(live_tree_node_name(&tree, busy.node), "first");
    assert_int_equal(timeline_window(&timeline, &tree, log, 1, NS_PER_SECOND).node, 0);
    sample_log_free(log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_updates_agree_with_a_breakdown),
        cmocka_unit_test(large_updates_agree_with_a_breakdown),
        cmocka_unit_test(a_frame_is_pending_until_it_is_settled),
        cmocka_unit_test(a_window_shows_the_commonest_stack_of_its_busiest_thread),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
