/* Recordings give back what was put in, and keep it through crashes and full disks. */
#include "report_support.h"
#include "service/analysis.h"

#include "base/hash.h"
#include "profile/excerpt.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static uint32_t pick(uint64_t *random, size_t count)
{
    return (uint32_t)(next_random(random) % count);
}

static uint64_t any_number(uint64_t *random)
{
    uint64_t bits = hash_u64(next_random(random));

    return bits >> pick(random, 64);
}

static void add_random_rows(struct profile *profile, uint64_t *random)
{
    char text[12] = {0};

    for (size_t i = pick(random, sizeof(text)); i > 0; i--)
        text[i - 1] = (char)(1 + pick(random, 255));

    uint32_t object = pick(random, 8) ? pick(random, profile->objects.count)
                                      : profile_object(profile, text, text + 1);
    struct location location = {.function = profile_function(profile, text, object)};
    struct frame frame = {.address = any_number(random), .object = object};

    location.file = pick(random, profile->strings.texts.count);
    location.line = (uint32_t)any_number(random);
    location.inlined_into = pick(random, profile->locations.count);
    profile_location(profile, location);
    frame.kind = pick(random, FRAME_KIND_COUNT);
    frame.variant = pick(random, 1 << 24);
    profile_stack(profile, pick(random, profile->stacks.count), profile_frame(profile, frame));
    profile_thread(profile, (uint32_t)any_number(random), pick(random, 3), text);
    profile_event(profile, pick(random, 2) ? "cycles" : "page-faults", "events");
}

/* Everything that can change between commits does. */
static void change_at_random(struct profile *profile, uint64_t *random)
{
    uint32_t frame = 1 + pick(random, profile->frames.count - 1);
    uint32_t object = pick(random, profile->objects.count);
    const char *text = profile_text(profile, pick(random, profile->strings.texts.count));
    struct sample sample = {.time_ns = any_number(random) / NS_PER_US * NS_PER_US};

    profile_name_frame(profile, frame, pick(random, profile->locations.count));
    profile->objects.items[object].problem = object ? pick(random, 4) : 0;
    profile->events.items[0].lost = any_number(random);
    profile->duration_ns += pick(random, NS_PER_SECOND);
    profile_set_counter(profile, "cycles", any_number(random));
    profile_set_property(profile, "target", text);
    if (pick(random, 50) == 0)
        profile_add_notice(profile, text);
    sample.period = any_number(random);
    sample.stack = pick(random, profile->stacks.count);
    sample.thread = pick(random, profile->threads.count);
    sample.event = pick(random, profile->events.count);
    VECTOR_PUSH(&profile->new_samples, sample);
}

#define ASSERT_SAME_ROWS(a, b, table)                                           \
    do {                                                                        \
        assert_int_equal((a)->table.count, (b)->table.count);                   \
        for (size_t row = 0; row < (a)->table.count; row++)                     \
            assert_memory_equal(&(a)->table.items[row], &(b)->table.items[row], \
                                sizeof(*(a)->table.items));                     \
    } while (0)

static void assert_same_tables(const struct profile *a, const struct profile *b)
{
    assert_int_equal(a->strings.texts.count, b->strings.texts.count);
    for (uint32_t id = 0; id < a->strings.texts.count; id++)
        assert_string_equal(profile_text(a, id), profile_text(b, id));
    assert_int_equal(a->frames.count, b->frames.count);
    for (size_t id = 0; id < a->frames.count; id++)
        assert_memory_equal(&a->frames.items[id], &b->frames.items[id],
                            offsetof(struct frame, location) + sizeof(uint32_t));
    ASSERT_SAME_ROWS(a, b, objects);
    ASSERT_SAME_ROWS(a, b, functions);
    ASSERT_SAME_ROWS(a, b, locations);
    ASSERT_SAME_ROWS(a, b, stacks);
    ASSERT_SAME_ROWS(a, b, threads);
    ASSERT_SAME_ROWS(a, b, events);
    ASSERT_SAME_ROWS(a, b, properties);
    ASSERT_SAME_ROWS(a, b, notices);
    assert_int_equal(a->counters.items[0].value, b->counters.items[0].value);
    assert_int_equal(a->duration_ns, b->duration_ns);
    assert_int_equal(a->started_unix_ns, b->started_unix_ns);
}

static void check_round_trip(uint64_t random, size_t commits, size_t changes)
{
    struct recording_writer *writer = open_writer("a.rec", 0);
    SCOPED_VECTOR(struct sample) written = {0};
    SCOPED_PROFILE(profile);
    SCOPED_LOADED(loaded);

    profile.started_unix_ns = any_number(&random);
    for (size_t commit = 0; commit < commits; commit++) {
        for (size_t i = changes + pick(&random, changes); i > 0; i--) {
            add_random_rows(&profile, &random);
            change_at_random(&profile, &random);
            VECTOR_PUSH(&written, VECTOR_LAST(&profile.new_samples));
        }
        assert_ok(recording_writer_commit(writer, &profile));
        assert_int_equal(profile.new_samples.count + profile.newly_named.count, 0);
    }
    finish_and_close(writer, &profile);

    assert_ok(load_recording(&loaded, "a.rec"));
    assert_true(loaded.is_complete);
    assert_same_tables(&profile, &loaded.profile);
    assert_int_equal(loaded.profile.new_samples.count, written.count);
    for (size_t i = 0; i < written.count; i++)
        assert_memory_equal(&written.items[i], &loaded.profile.new_samples.items[i],
                            offsetof(struct sample, event) + sizeof(uint32_t));
}

static void any_profile_reads_back_as_written(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++)
        check_round_trip(seed, seed, 40);
}

static void a_commit_larger_than_a_block_reads_back(void **state)
{
    (void)state;
    check_round_trip(7, 1, 70000);
}

static void the_old_file_stays_until_the_first_commit(void **state)
{
    SCOPED_BUFFER(content);

    (void)state;
    write_file("a.rec", "precious", 8);
    recording_writer_close(open_writer("a.rec", 0));
    read_file("a.rec", &content);
    assert_string_equal(buffer_string(&content), "precious");
    assert_int_equal(remove_files(), 1);
}

static void a_link_is_replaced_by_a_private_file(void **state)
{
    SCOPED_PROFILE(profile);
    SCOPED_BUFFER(content);
    struct stat status;

    (void)state;
    write_file("other", "precious", 8);
    assert_int_equal(symlink("other", "a.rec"), 0);

    uint64_t size = finish_and_close(open_writer("a.rec", 0), &profile);

    read_file("other", &content);
    assert_string_equal(buffer_string(&content), "precious");
    assert_int_equal(lstat("a.rec", &status), 0);
    assert_int_equal(status.st_mode, S_IFREG | 0600);
    assert_int_equal(status.st_size, size);
}

static void a_pipe_carries_a_recording(void **state)
{
    SCOPED_PROFILE(profile);
    CLEANUP(analysis_deinit) struct analysis analysis = {0};
    int ends[2];

    (void)state;
    assert_int_equal(pipe(ends), 0);

    SCOPED_FREE char *read_end = xasprintf("/dev/fd/%d", ends[0]);
    SCOPED_FREE char *write_end = xasprintf("/dev/fd/%d", ends[1]);

    add_samples(&profile, "main|work", 30);
    finish_and_close(open_writer(write_end, 10 * NS_PER_MS), &profile);
    close(ends[1]);
    assert_ok(analysis_init(&analysis, read_end, &(struct query){.time = ALL_TIME}));
    close(ends[0]);
    assert_int_equal(analysis.tally.samples, 10);
}

/* A second of samples in 50 stacks that no other second has. */
static void add_second(struct profile *profile)
{
    for (int i = 0; i < 50; i++) {
        SCOPED_FREE char *stack =
            xasprintf("main|second_%d|f%d", (int)(profile->duration_ns / NS_PER_SECOND), i);

        add_samples(profile, stack, 20);
    }
}

static int writes_until_death; /* 0 for no end */

/* Replaces libc's, so that a child dies halfway through a chosen write. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    bool dies = writes_until_death > 0 && --writes_until_death == 0;
    ssize_t written =
        lseek(fd, offset, SEEK_SET) < 0 ? -1 : write(fd, data, dies ? size / 2 : size);

    if (dies)
        raise(SIGKILL);
    return written;
}

/* Commits `whole` seconds and dies in the next commit. Returns false if it had too few writes. */
static bool die_in_commit(size_t whole, int write_number, uint64_t keep_ns)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        struct recording_writer *writer = open_writer("a.rec", keep_ns);
        SCOPED_PROFILE(profile);

        for (size_t second = 0; second <= whole; second++) {
            writes_until_death = second == whole ? write_number : 0;
            add_second(&profile);
            assert_ok(recording_writer_commit(writer, &profile));
        }
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status);
}

static void a_copy_of_a_file_killed_in_any_write_has_all_earlier_commits(void **state)
{
    SCOPED_BUFFER(content);
    SCOPED_LOADED(loaded);
    size_t deaths = 0;

    (void)state;
    for (size_t whole = 1; whole <= 10; whole++) {
        size_t kept = whole % 2 ? whole : 2;

        for (int write_number = 1;
             die_in_commit(whole, write_number, kept == whole ? 0 : kept * NS_PER_SECOND);
             write_number++, deaths++) {
            read_file("a.rec", &content);
            write_file("copy", content.data, content.size);
            assert_ok(load_recording(&loaded, "copy"));
            assert_false(loaded.is_complete);
            assert_int_equal(loaded.profile.new_samples.count, kept * 1000);
        }
    }
    assert_true(deaths >= 30);
}

static void a_full_disk_keeps_all_earlier_commits(void **state)
{
    struct recording_writer *writer = open_writer("a.rec", 0);
    struct error *error = NULL;
    struct rlimit original;
    SCOPED_PROFILE(profile);
    SCOPED_LOADED(loaded);
    size_t commits = 0;
    uint64_t size;

    (void)state;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &original);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 * KIB, original.rlim_max});
    for (; !error && commits < 1000; commits += !error) {
        add_second(&profile);
        error = recording_writer_commit(writer, &profile);
    }
    setrlimit(RLIMIT_FSIZE, &original);
    assert_error_says(error, "cannot write a.rec: File too large");
    assert_error_says(recording_writer_finish(writer, &profile, &size), "cannot write a.rec");
    recording_writer_close(writer);

    assert_ok(load_recording(&loaded, "a.rec"));
    assert_false(loaded.is_complete);
    assert_true(commits > 1);
    assert_int_equal(loaded.profile.new_samples.count, commits * 1000);
}

static void a_reader_of_a_growing_file_sees_one_commit_and_costs_none(void **state)
{
    struct recording_writer *writer = open_writer("a.rec", 0);
    struct recording_reader *reader;
    SCOPED_PROFILE(profile);
    SCOPED_PROFILE(seen);
    SCOPED_LOADED(loaded);

    (void)state;
    add_second(&profile);
    assert_ok(recording_writer_commit(writer, &profile));

    SCOPED_FD fd = open("a.rec", O_RDONLY | O_CLOEXEC);

    assert_ok(recording_reader_open(fd, "a.rec", &seen, &reader));
    add_second(&profile);
    assert_ok(recording_writer_commit(writer, &profile));
    assert_ok(recording_reader_samples(reader, ALL_TIME, keep_samples, &seen));
    recording_reader_close(reader);
    finish_and_close(writer, &profile);

    assert_int_equal(seen.new_samples.count, 1000);
    assert_ok(load_recording(&loaded, "a.rec"));
    assert_int_equal(loaded.profile.new_samples.count, 2000);
}

static bool has_string(const struct profile *profile, const char *text)
{
    VECTOR_EACH (string, &profile->strings.texts)
        if (strcmp(*string, text) == 0)
            return true;
    return false;
}

static void keep_holds_exactly_the_latest_stretch_and_only_its_names(void **state)
{
    struct recording_writer *writer = open_writer("a.rec", 2500 * NS_PER_MS);
    SCOPED_PROFILE(profile);
    SCOPED_LOADED(loaded);

    (void)state;
    for (int second = 0; second < 10; second++) {
        add_second(&profile);
        assert_ok(recording_writer_commit(writer, &profile));
    }
    finish_and_close(writer, &profile);

    assert_ok(load_recording(&loaded, "a.rec"));
    assert_int_equal(loaded.profile.new_samples.count, 2500);
    assert_int_equal(loaded.profile.new_samples.items[0].time_ns, 0);
    assert_int_equal(loaded.profile.duration_ns, 2500 * NS_PER_MS);
    assert_int_equal(loaded.profile.counters.items[0].value, 10 * NS_PER_SECOND);
    assert_true(has_string(&loaded.profile, "second_7"));
    assert_false(has_string(&loaded.profile, "second_6"));
    assert_int_equal(remove_files(), 1);
}

static void keep_stops_the_file_growing(void **state)
{
    struct recording_writer *writer = open_writer("a.rec", 3 * NS_PER_SECOND);
    struct stat early = {0};
    struct stat late;
    SCOPED_PROFILE(profile);
    uint64_t random = 1;

    (void)state;
    for (int second = 0; second < 100; second++) {
        for (int i = 0; i < 1000; i++)
            add_samples(&profile, "main", 1)->period = pick(&random, 256);
        assert_ok(recording_writer_commit(writer, &profile));
        if (second == 10)
            assert_int_equal(stat("a.rec", &early), 0);
    }
    assert_int_equal(stat("a.rec", &late), 0);
    assert_true(late.st_size < early.st_size * 3 / 2);
    recording_writer_close(writer);
}

static void an_excerpt_holds_its_range_with_inlining_intact(void **state)
{
    struct recording_options options = {.path = "a.rec", .owner = (uid_t)-1};
    struct excerpt *excerpt;
    SCOPED_PROFILE(profile);
    SCOPED_LOADED(loaded);
    uint64_t size;

    (void)state;
    add_samples(&profile, "main|before", 10);
    add_samples(&profile, "main|outer:3>inner:7", 10);
    add_samples(&profile, "main|after", 10);
    assert_ok(excerpt_open(&profile, (struct time_range){10 * NS_PER_MS, 20 * NS_PER_MS}, &options,
                           &excerpt));
    assert_ok(excerpt_add(excerpt, profile.new_samples.items, profile.new_samples.count));
    assert_ok(excerpt_finish(excerpt, &size));
    excerpt_close(excerpt);
    assert_ok(load_recording(&loaded, "a.rec"));

    const struct profile *copy = &loaded.profile;
    const struct stack *stack = &copy->stacks.items[copy->new_samples.items[0].stack];
    const struct location *inner =
        &copy->locations.items[copy->frames.items[stack->frame].location];

    assert_int_equal(copy->new_samples.count, 10);
    assert_string_equal(profile_text(copy, inner->file), "/src/inner.c");
    assert_int_equal(copy->locations.items[inner->inlined_into].line, 3);
    assert_false(has_string(copy, "before") || has_string(copy, "after"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_FILES(any_profile_reads_back_as_written),
        TEST_WITH_FILES(a_commit_larger_than_a_block_reads_back),
        TEST_WITH_FILES(the_old_file_stays_until_the_first_commit),
        TEST_WITH_FILES(a_link_is_replaced_by_a_private_file),
        TEST_WITH_FILES(a_pipe_carries_a_recording),
        TEST_WITH_FILES(a_copy_of_a_file_killed_in_any_write_has_all_earlier_commits),
        TEST_WITH_FILES(a_full_disk_keeps_all_earlier_commits),
        TEST_WITH_FILES(a_reader_of_a_growing_file_sees_one_commit_and_costs_none),
        TEST_WITH_FILES(keep_holds_exactly_the_latest_stretch_and_only_its_names),
        TEST_WITH_FILES(keep_stops_the_file_growing),
        TEST_WITH_FILES(an_excerpt_holds_its_range_with_inlining_intact),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
