/* The figures of a report, against sums worked out by hand or the slow way. */
#include "report_support.h"

#include "profile/breakdown.h"

#define EVERYTHING ((struct selection){.time = ALL_TIME})
#define SCOPED_TALLY(name, profile, selection) \
    CLEANUP(tally_deinit) struct tally name;   \
    tally_init(&(name), profile, selection);   \
    assert_ok(tally_add(&(name), (profile)->new_samples.items, (profile)->new_samples.count))
#define SCOPED_BREAKDOWN(name, profile, tally)       \
    CLEANUP(breakdown_deinit) struct breakdown name; \
    breakdown_init(&(name), profile, tally)

static char *render(const struct format *format, struct profile *profile,
                    struct selection selection, unsigned width)
{
    SCOPED_TALLY(tally, profile, selection);
    SCOPED_BUFFER(text);

    append_report(
        format,
        &(struct report){profile, &tally, true, .presentation = {.top = 20, .width = width}},
        &text);
    return buffer_take_string(&text);
}

static void assert_folded(struct profile *profile, struct selection selection, const char *expected)
{
    SCOPED_FREE char *folded = render(&format_folded, profile, selection, 0);

    assert_string_equal(folded, expected);
}

static struct function_row row_of(const struct breakdown *breakdown, const struct profile *profile,
                                  const char *name)
{
    VECTOR_EACH (row, &breakdown->functions)
        if (strcmp(profile_text(profile, profile->functions.items[row->function].name), name) == 0)
            return *row;
    return (struct function_row){0};
}

static void folded_lines_follow_the_contract(void **state)
{
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, "main|read|!sys_read", 1);
    add_samples(&profile, "main|outer:1>inner:2", 2);
    add_samples(&profile, "~|deep", 3);
    add_samples(&profile, "main|?", 4);
    add_samples(&profile, "main|a;b\n", 5);
    add_samples(&profile, "", 6);
    add_samples(&profile, "main:1|work:5", 3);
    add_samples(&profile, "main:2|work:6", 4);
    assert_folded(&profile, EVERYTHING,
                  "app;[truncated];deep 3\n"
                  "app;[unknown] 6\n"
                  "app;main;[app+0xbeef] 4\n"
                  "app;main;a:b\\x0a 5\n"
                  "app;main;outer;inner_[i] 2\n"
                  "app;main;read;sys_read_[k] 1\n"
                  "app;main;work 7\n");
}

static void recursion_counts_once_and_inlined_code_takes_the_self_time(void **state)
{
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, "main:9|even|odd|even|odd", 10);
    add_samples(&profile, "main:8|outer:1>inner:2", 3);
    add_samples(&profile, "main:8|outer:1>inner:4", 2);
    add_samples(&profile, "main:8|other:1>inner:4", 2);
    add_samples(&profile, "~", 1);

    SCOPED_TALLY(tally, &profile, EVERYTHING);
    SCOPED_BREAKDOWN(breakdown, &profile, &tally);

    assert_int_equal(row_of(&breakdown, &profile, "even").total, 10);
    assert_int_equal(row_of(&breakdown, &profile, "odd").total, 10);
    assert_int_equal(row_of(&breakdown, &profile, "outer").self, 0);
    assert_int_equal(row_of(&breakdown, &profile, "outer").total, 5);
    assert_int_equal(row_of(&breakdown, &profile, "inner").self, 7);
    assert_int_equal(row_of(&breakdown, &profile, "inner").line, 4);
    assert_int_equal(row_of(&breakdown, &profile, "main").line, 9);
    assert_int_equal(row_of(&breakdown, &profile, "[unknown]").total, 1);
    assert_int_equal(row_of(&breakdown, &profile, "[truncated]").total, 0);
    assert_int_equal(breakdown.truncated_by_reason[CUT_COPY_LIMIT], 1);
}

static void filters_combine_and_events_stay_apart(void **state)
{
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, "early", 2);
    add_samples(&profile, "late", 1)->thread = profile_thread(&profile, 100, 101, "pool");
    add_samples(&profile, "late", 1)->thread = profile_thread(&profile, 100, 102, "pool");

    struct sample *fault = add_samples(&profile, "fault", 1);

    fault->event = profile_event(&profile, "page-faults", "events");
    assert_folded(&profile, EVERYTHING, "app;early 2\npool;late 2\n");
    assert_folded(&profile, (struct selection){.event = 1, .time = ALL_TIME}, "app;fault 1\n");
    assert_folded(&profile, (struct selection){.thread = "pool", .time = ALL_TIME},
                  "pool;late 2\n");
    assert_folded(&profile, (struct selection){.thread = "102", .time = ALL_TIME}, "pool;late 1\n");
    assert_folded(&profile, (struct selection){.time = {NS_PER_MS, 3 * NS_PER_MS}},
                  "app;early 1\npool;late 1\n");
    assert_folded(&profile, (struct selection){.thread = "app", .time = {NS_PER_MS, 3 * NS_PER_MS}},
                  "app;early 1\n");
}

static void auto_sums_periods_only_when_they_differ(void **state)
{
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, "a", 2);
    assert_folded(&profile, EVERYTHING, "app;a 2\n");
    assert_folded(&profile, (struct selection){.time = ALL_TIME, .weighting = WEIGHT_PERIOD},
                  "app;a 2000000\n");
    add_samples(&profile, "b", 1)->period = 5;
    assert_folded(&profile, EVERYTHING, "app;a 2000000\napp;b 5\n");
    assert_folded(&profile, (struct selection){.time = ALL_TIME, .weighting = WEIGHT_SAMPLES},
                  "app;a 2\napp;b 1\n");
}

static void periods_that_overflow_are_an_error(void **state)
{
    CLEANUP(tally_deinit) struct tally tally;
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, "a", 2)->period = INT64_MAX;
    tally_init(&tally, &profile, EVERYTHING);
    assert_error_says(tally_add(&tally, profile.new_samples.items, 2), "63 bits");
}

static void a_live_tally_takes_later_samples_and_names(void **state)
{
    SCOPED_PROFILE(profile);
    uint32_t stack = add_samples(&profile, "?", 2)->stack;
    SCOPED_TALLY(tally, &profile, EVERYTHING);
    SCOPED_BREAKDOWN(before, &profile, &tally);

    (void)state;
    profile_name_frame(&profile, profile.stacks.items[stack].frame,
                       profile_location(&profile, (struct location){.function = profile_function(
                                                                        &profile, "late", 1)}));

    struct sample *later = add_samples(&profile, "new|?", 1);

    later->thread = profile_thread(&profile, 7, 7, "born");
    assert_ok(tally_add(&tally, later, 1));

    SCOPED_BREAKDOWN(after, &profile, &tally);

    assert_int_equal(row_of(&before, &profile, "[app+0xbeef]").self, 2);
    assert_int_equal(row_of(&after, &profile, "late").self, 3);
    assert_int_equal(after.threads.count, 2);
}

/* Some are prefixes of others, followed by bytes on either side of ' ' and ';'. */
static const char *const NAMES[] = {"a", "a 1", "a 9x", "a.b", "ab", "b"};

struct expectation {
    uint64_t self[COUNT_OF(NAMES)];
    uint64_t total[COUNT_OF(NAMES)];
};

static void add_random_stack(struct profile *profile, uint64_t *random, struct expectation *sums)
{
    bool is_present[COUNT_OF(NAMES)] = {0};
    size_t count = 1 + next_random(random) % 12;
    size_t name = 0;
    SCOPED_BUFFER(stack);

    for (size_t depth = 1 + next_random(random) % 5; depth > 0; depth--) {
        const char *joint = next_random(random) % 4 ? "|" : ">";

        name = next_random(random) % COUNT_OF(NAMES);
        is_present[name] = true;
        buffer_printf(&stack, "%s%s:%d", stack.size ? joint : "", NAMES[name],
                      (int)(next_random(random) % 2));
    }
    add_samples(profile, buffer_string(&stack), count);
    sums->self[name] += count;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        sums->total[i] += is_present[i] ? count : 0;
}

static void assert_sorted_merged_and_whole(char *folded, uint64_t samples)
{
    struct string_table stacks = {0};
    const char *previous = "";
    size_t count = 0;

    for (const char *line; *(line = strsep(&folded, "\n")); previous = line) {
        const char *weight = strrchr(line, ' ');
        SCOPED_FREE char *stack = xasprintf("%.*s", (int)(weight - line), line);

        assert_true(strcmp(previous, line) < 0);
        assert_int_equal(string_table_intern(&stacks, stack), ++count);
        samples -= strtoull(weight, NULL, 10);
    }
    assert_int_equal(samples, 0);
    string_table_deinit(&stacks);
}

static void any_stacks_sum_as_they_do_one_by_one(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 50; seed++) {
        struct expectation sums = {0};
        uint64_t random = seed;
        SCOPED_PROFILE(profile);

        for (size_t i = 0; i < seed * 4; i++)
            add_random_stack(&profile, &random, &sums);

        SCOPED_TALLY(tally, &profile, EVERYTHING);
        SCOPED_BREAKDOWN(breakdown, &profile, &tally);
        SCOPED_FREE char *folded = render(&format_folded, &profile, EVERYTHING, 0);

        for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
            assert_int_equal(row_of(&breakdown, &profile, NAMES[i]).self, sums.self[i]);
            assert_int_equal(row_of(&breakdown, &profile, NAMES[i]).total, sums.total[i]);
        }
        assert_sorted_merged_and_whole(folded, profile.new_samples.count);
    }
}

static void names_are_shortened_for_a_terminal_and_whole_in_a_pipe(void **state)
{
    SCOPED_FREE char *name = xasprintf("long_%0150d", 0);
    SCOPED_FREE char *stack = xasprintf("%s:12345", name);
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, stack, 1);

    SCOPED_FREE char *piped = render(&format_text, &profile, EVERYTHING, 0);
    SCOPED_FREE char *shown = render(&format_text, &profile, EVERYTHING, 80);

    assert_non_null(strstr(piped, name));
    assert_non_null(strstr(shown, "0.c:12345\n"));
    for (char *rest = shown; rest;)
        assert_in_range(strlen(strsep(&rest, "\n")), 0, 80);
}

static void wide_characters_line_up(void **state)
{
    SCOPED_PROFILE(profile);

    (void)state;
    add_samples(&profile, "\u8a08\u7b97", 2);
    add_samples(&profile, "abcd", 1);

    SCOPED_FREE char *text = render(&format_text, &profile, EVERYTHING, 80);

    assert_non_null(strstr(text, "  \u8a08\u7b97      app\n"));
    assert_non_null(strstr(text, "  abcd      app\n"));
}

static void the_advice_on_names_follows_the_cause(void **state)
{
    static const struct {
        const char *path;
        enum object_problem problem;
        const char *advice;
    } cases[] = {
        {"/usr/lib/x86_64-linux-gnu/libc.so.6", OBJECT_FINE, "libc6-dbg"},
        {"/usr/bin/python3.11", OBJECT_FINE, "python3.11-dbg"},
        {"/usr/bin/xz", OBJECT_FINE, "-dbgsym"},
        {"/opt/app", OBJECT_FINE, "--debug-dir DIR"},
        {"/opt/app", OBJECT_UNREADABLE, "--sysroot"},
        {"[kernel]", OBJECT_HIDDEN, "kptr_restrict"},
        {"[jit]", OBJECT_NO_MAP, "/tmp/perf-PID.map"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE(profile);
        struct frame frame = {.object = profile_object(&profile, cases[i].path, "feed01")};

        profile.objects.items[frame.object].problem = cases[i].problem;
        add_samples(&profile, "main", 10)->stack =
            profile_stack(&profile, 0, profile_frame(&profile, frame));

        SCOPED_FREE char *much = render(&format_text, &profile, EVERYTHING, 0);

        add_samples(&profile, "main", 100);

        SCOPED_FREE char *little = render(&format_text, &profile, EVERYTHING, 0);

        assert_non_null(strstr(much, cases[i].advice));
        assert_non_null(strstr(much, "build id feed01"));
        assert_null(strstr(little, cases[i].advice));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_lines_follow_the_contract),
        cmocka_unit_test(recursion_counts_once_and_inlined_code_takes_the_self_time),
        cmocka_unit_test(filters_combine_and_events_stay_apart),
        cmocka_unit_test(auto_sums_periods_only_when_they_differ),
        cmocka_unit_test(periods_that_overflow_are_an_error),
        cmocka_unit_test(a_live_tally_takes_later_samples_and_names),
        cmocka_unit_test(any_stacks_sum_as_they_do_one_by_one),
        cmocka_unit_test(names_are_shortened_for_a_terminal_and_whole_in_a_pipe),
        cmocka_unit_test(wide_characters_line_up),
        cmocka_unit_test(the_advice_on_names_follows_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
