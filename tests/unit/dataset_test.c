/* Views of a dataset, against naive sums over the samples that were put in. */
#include "report_support.h"

#include "service/call_paths.h"
#include "service/over_time.h"
#include "service/pruned_tree.h"

#include <signal.h>
#include <sys/resource.h>

enum {
    THREADS = 4,
    FIRST_TID = 100,
    STACKS = 300,
    PATH_LIMIT = 40,
    BUCKETS = 7,
};

/* Few names, so that there is much recursion, also through inlined calls. */
static const char *const FRAMES[] = {"a:1", "a:2", "b:1", "c", "a:3>b:2", "b:3>d:1>b:4", "!k"};

struct capture_model {
    struct dataset *dataset;
    struct profile *profile;
    uint32_t stacks[STACKS];
    VECTOR(struct sample) samples;
    uint64_t now_us;
    uint64_t seed;
};

struct plain_path {
    size_t length;
    const char *names[PATH_LIMIT];
};

static void model_deinit(struct capture_model *model)
{
    VECTOR_FREE(&model->samples);
    dataset_release(model->dataset);
}
#define SCOPED_MODEL(name) CLEANUP(model_deinit) struct capture_model name = new_model()

static struct capture_model new_model(void)
{
    struct capture_model model = {.dataset = dataset_new(), .seed = 7};

    model.profile = dataset_profile(model.dataset);
    profile_event(model.profile, "cpu-clock", "nanoseconds");
    profile_event(model.profile, "cycles:u", "events");
    for (uint32_t tid = FIRST_TID; tid < FIRST_TID + THREADS; tid++)
        profile_thread(model.profile, FIRST_TID, tid, tid % 2 ? "odd" : "a");
    for (size_t i = 0; i < STACKS; i++) {
        uint32_t *stack = &model.stacks[i];

        *stack = stack_from_text(model.profile, i % 10 ? "" : "~");
        for (uint64_t depth = 1 + next_random(&model.seed) % 8; depth > 0; depth--) {
            SCOPED_FREE char *text = xstrdup(FRAMES[next_random(&model.seed) % COUNT_OF(FRAMES)]);

            *stack = profile_stack(model.profile, *stack, frame_from_text(model.profile, text));
        }
    }
    return model;
}

/* Times are a little out of order, and now and then leap by hours. */
static void capture_more(struct capture_model *model, size_t count)
{
    uint64_t *seed = &model->seed;

    for (size_t i = 0; i < count; i++) {
        uint32_t event = next_random(seed) % 4 == 0;
        uint64_t repeats = next_random(seed) % 9000 ? 0 : 5;
        struct sample sample = {
            .time_ns = (model->now_us + next_random(seed) % 5000) * NS_PER_US,
            .period = (event ? 1 + next_random(seed) % 1000 : NS_PER_MS) * (repeats + 1),
            .stack = model->stacks[next_random(seed) % STACKS],
            .thread = 1 + next_random(seed) % THREADS,
            .event = event,
            .repeats = repeats,
        };

        model->now_us += next_random(seed) % 100000 ? 100 : UINT64_C(2) * UINT32_MAX;
        VECTOR_PUSH(&model->samples, sample);
        assert_ok(dataset_add(model->dataset, &sample, 1));
    }
}

static struct view_filter random_filter(struct capture_model *model)
{
    uint64_t *seed = &model->seed;
    uint64_t one = model->samples.items[next_random(seed) % model->samples.count].time_ns;
    uint64_t other = model->samples.items[next_random(seed) % model->samples.count].time_ns;
    struct view_filter filter = {
        .event = next_random(seed) % 2 ? "cycles" : NULL,
        .thread = next_random(seed) % 4 ? NULL : "odd",
        .has_tid = next_random(seed) % 4 == 0,
        .tid = FIRST_TID + next_random(seed) % THREADS,
        .time = ALL_TIME,
    };

    if (next_random(seed) % 4)
        filter.time.from_ns = one < other ? one : other;
    if (next_random(seed) % 4)
        filter.time.to_ns = one < other ? other : one;
    return filter;
}

static uint64_t naive_weight(const struct view_filter *filter, const struct sample *sample)
{
    uint32_t tid = FIRST_TID + sample->thread - 1;

    if (sample->event != (filter->event != NULL) || (filter->thread && tid % 2 == 0) ||
        (filter->has_tid && tid != filter->tid) || sample->time_ns < filter->time.from_ns ||
        sample->time_ns >= filter->time.to_ns)
        return 0;
    return filter->event ? sample->period : sample->repeats + 1;
}

static struct error *count_samples(void *count, const struct sample *samples, size_t length)
{
    for (size_t i = 0; i < length; i++)
        *(uint64_t *)count += samples[i].repeats + 1;
    return NULL;
}

static void check_tally(const struct capture_model *model, const struct view_filter *filter)
{
    SCOPED_FREE uint64_t *left = xcalloc(model->profile->stacks.count * THREADS, sizeof(*left));
    SCOPED_VIEW(view);
    const struct tally *tally = &view.analysis.tally;
    uint64_t whole = 0, read = 0;

    assert_ok(view_open(&view, model->dataset, filter));
    VECTOR_EACH (sample, &model->samples) {
        left[sample->stack * THREADS + sample->thread - 1] += naive_weight(filter, sample);
        whole += naive_weight(filter, sample);
    }
    VECTOR_EACH (entry, &tally->entries)
        left[entry->stack * THREADS + entry->thread - 1] -= tally_weight_of(tally, entry);
    for (size_t i = 0; i < model->profile->stacks.count * THREADS; i++)
        assert_int_equal(left[i], 0);
    assert_int_equal(tally_weight(tally), whole);
    assert_ok(view_read(&view, count_samples, &read));
    assert_int_equal(read, tally->samples);
}

static void check_growing_capture(size_t rounds)
{
    SCOPED_MODEL(model);

    for (size_t round = 0; round < rounds; round++) {
        capture_more(&model, round ? 70000 : 10);
        for (size_t i = 0; i < 12; i++) {
            struct view_filter filter = random_filter(&model);

            check_tally(&model, &filter);
        }
    }
}

static void any_filter_of_a_growing_capture_equals_a_naive_sum(void **state)
{
    (void)state;
    check_growing_capture(7);
}

static void a_full_disk_loses_no_sample(void **state)
{
    struct rlimit usual;

    (void)state;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200 * KIB, usual.rlim_max});
    check_growing_capture(4);
    setrlimit(RLIMIT_FSIZE, &usual);
}

static void a_view_stands_still_while_the_capture_goes_on(void **state)
{
    SCOPED_MODEL(model);
    SCOPED_VIEW(view);
    uint64_t read = 0;

    (void)state;
    capture_more(&model, 5000);

    uint64_t before = dataset_sample_count(model.dataset);

    assert_ok(view_open(&view, model.dataset,
                        &(struct view_filter){.event_rule = EVERY_EVENT, .time = ALL_TIME}));
    model.stacks[0] = stack_from_text(model.profile, "late|later");
    capture_more(&model, 10000);
    assert_ok(view_read(&view, count_samples, &read));
    assert_int_equal(read, before);
    assert_int_equal(view.analysis.tally.samples, before);
}

static void activity_puts_each_sample_in_its_bucket(void **state)
{
    SCOPED_MODEL(model);

    (void)state;
    capture_more(&model, 20000);
    for (size_t round = 0; round < 20; round++) {
        struct view_filter filter = random_filter(&model);
        uint64_t weights[2 * BUCKETS] = {0}, expected[2 * BUCKETS] = {0};
        SCOPED_VIEW(view);

        assert_ok(view_open(&view, model.dataset, &filter));

        SCOPED_THREAD_LIST(threads, &view);
        struct time_range time = view_time(&view);

        assert_ok(measure_activity(&view, &threads, 1, BUCKETS, weights));
        VECTOR_EACH (sample, &model.samples) {
            uint64_t weight = naive_weight(&filter, sample);
            size_t bucket =
                weight ? (sample->time_ns - time.from_ns) * BUCKETS / (time.to_ns - time.from_ns)
                       : 0;

            expected[BUCKETS + bucket] += weight;
            expected[bucket] += threads.rank_of_row[sample->thread] == 0 ? weight : 0;
        }
        assert_memory_equal(weights, expected, sizeof(weights));
    }
}

/* Threads are marked, as one shares its name with a function. */
static struct plain_path path_of(const struct profile *profile, const struct sample *sample,
                                 const struct pruning *pruning)
{
    struct plain_path inwards = {0}, path = {0};

    for (uint32_t at = sample->stack; at; at = profile->stacks.items[at].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[at].frame];

        if (frame->kind == FRAME_CUT)
            path.names[path.length++] = "[truncated]";
        for (uint32_t id = frame->location; id; id = profile->locations.items[id].inlined_into)
            path.names[path.length++] = profile_text(
                profile, profile->functions.items[profile->locations.items[id].function].name);
    }
    if (pruning->by_thread)
        path.names[path.length++] = sample->thread % 2 ? "thread a" : "thread odd";
    for (size_t i = path.length; i > 0; i--)
        inwards.names[inwards.length++] = path.names[i - 1];
    return pruning->is_inverted ? path : inwards;
}

static bool leads_through(const struct plain_path *path, const struct pruned_tree *tree,
                          const struct outline *outline, const struct pruned_node *node)
{
    if (path->length < node->depth)
        return false;
    for (; node->depth; node = &tree->nodes.items[node->parent]) {
        const char *name = path->names[node->depth - 1];
        bool is_thread = strncmp(name, "thread ", 7) == 0;

        if (is_thread != (outline->names.items[node->name].style == LABEL_THREAD) ||
            strcmp(name + (is_thread ? 7 : 0), outline_text(outline, node->name)) != 0)
            return false;
    }
    return true;
}

static bool path_holds(const struct plain_path *path, const char *caller, const char *callee)
{
    for (size_t i = 0; i < path->length; i++)
        if (strcmp(path->names[i], callee) == 0 &&
            (!caller || (i && strcmp(path->names[i - 1], caller) == 0)))
            return true;
    return false;
}

static void check_tree(const struct capture_model *model, const struct view_filter *filter,
                       const struct pruning *pruning, const struct outline *outline,
                       const struct pruned_tree *tree)
{
    SCOPED_FREE uint64_t *selves = xcalloc(tree->nodes.count, sizeof(*selves));
    SCOPED_FREE uint64_t *totals = xcalloc(tree->nodes.count, sizeof(*totals));
    uint64_t marked = 0, accounted = 0;

    VECTOR_EACH (sample, &model->samples) {
        uint64_t weight = naive_weight(filter, sample);
        struct plain_path path = path_of(model->profile, sample, pruning);

        for (size_t id = 0; weight && id < tree->nodes.count; id++) {
            if (!leads_through(&path, tree, outline, &tree->nodes.items[id]))
                continue;
            totals[id] += weight;
            selves[id] += path.length == tree->nodes.items[id].depth ? weight : 0;
            marked += id == tree->focus && path_holds(&path, NULL, "d") ? weight : 0;
        }
    }
    for (size_t id = 0; id < tree->nodes.count; id++) {
        assert_int_equal(tree->nodes.items[id].self[SIDE_NOW], selves[id]);
        assert_int_equal(tree->nodes.items[id].total[SIDE_NOW], totals[id]);
        assert_true(id == 0 || tree->nodes.items[id].parent < id);
        accounted += id >= tree->focus ? selves[id] : 0;
    }
    assert_int_equal(tree->marked[SIDE_NOW], marked);
    assert_int_equal(tree->omitted == 0, accounted == totals[tree->focus]);
    assert_true(tree->omitted == 0 || tree->nodes.count == tree->focus + pruning->node_limit);
}

static void a_pruned_tree_has_the_weights_of_its_paths(void **state)
{
    SCOPED_MODEL(model);

    (void)state;
    capture_more(&model, 2500);
    for (size_t round = 0; round < 64; round++) {
        struct view_filter filter = random_filter(&model);
        SCOPED_VIEW(view);
        SCOPED_OUTLINE(outline);
        CLEANUP(pruned_tree_deinit) struct pruned_tree tree = {0};
        struct profile *profile = &view.analysis.profile;

        filter.merges_threads = !(round & 4);
        assert_ok(view_open(&view, model.dataset, &filter));
        outline_init(&outline, profile, &view.analysis.tally, NULL);

        SCOPED_FREE bool *is_marked = xcalloc(profile->strings.texts.count, sizeof(bool));
        struct pruning pruning = {round & 1 ? 25 : SIZE_MAX,
                                  0,
                                  round & 2,
                                  round & 4,
                                  (const char *[]){"a", "b"},
                                  round / 8 % 3,
                                  is_marked};

        is_marked[profile_string(profile, "d")] = true;
        pruned_tree_init(&tree, &outline, (const struct tally *[]){&view.analysis.tally, NULL},
                         &pruning);
        check_tree(&model, &filter, &pruning, &outline, &tree);
    }
}

static uint64_t naive_call_weight(const struct capture_model *model, const char *caller,
                                  const char *callee)
{
    uint64_t weight = 0;

    VECTOR_EACH (sample, &model->samples) {
        struct plain_path path = path_of(model->profile, sample, &(struct pruning){0});

        if (path_holds(&path, caller, callee))
            weight += naive_weight(&(struct view_filter){.time = ALL_TIME}, sample);
    }
    return weight;
}

static void a_recursive_call_counts_once_in_a_stack(void **state)
{
    SCOPED_MODEL(model);
    SCOPED_VIEW(view);
    SCOPED_OUTLINE(outline);
    SCOPED_RANKING(callers);
    SCOPED_RANKING(callees);
    uint32_t b =
        profile_function(model.profile, "b", profile_object(model.profile, "/opt/app", "abc123"));

    (void)state;
    capture_more(&model, 3000);
    assert_ok(view_open(&view, model.dataset, &(struct view_filter){.time = ALL_TIME}));
    outline_init(&outline, &view.analysis.profile, &view.analysis.tally, NULL);
    rank_calls(&outline, &view.analysis.tally, b, &callers, &callees);
    assert_int_equal(callers.ranks.count, 6); /* a, b, c, d, k and a cut */
    assert_int_equal(callees.ranks.count, 5);
    VECTOR_EACH (call, &callers.ranks)
        assert_int_equal(call->weight,
                         naive_call_weight(&model, outline_text(&outline, call->id), "b"));
    VECTOR_EACH (call, &callees.ranks)
        assert_int_equal(call->weight,
                         naive_call_weight(&model, "b", outline_text(&outline, call->id)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_filter_of_a_growing_capture_equals_a_naive_sum),
        cmocka_unit_test(a_full_disk_loses_no_sample),
        cmocka_unit_test(a_view_stands_still_while_the_capture_goes_on),
        cmocka_unit_test(activity_puts_each_sample_in_its_bucket),
        cmocka_unit_test(a_pruned_tree_has_the_weights_of_its_paths),
        cmocka_unit_test(a_recursive_call_counts_once_in_a_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
