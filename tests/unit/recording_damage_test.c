/* The reader opens the files of every version whole, and refuses all others with a reason. */
#include "report_support.h"

#include "profile/profile_check.h"
#include "profile/recording_format.h"

#include <sqlite3.h>

#define VERSION_1_SAMPLE TESTS_DIR "/data/version1.recording"

/* What the sample file was made from. tests/system/test_report.py relies on it too. */
static void describe_sample(struct profile *profile)
{
    struct frame generated = {.address = 0x7000, .kind = FRAME_JIT, .variant = 2};
    uint32_t worker = profile_thread(profile, 100, 101, "worker;1");

    add_samples(profile, "main|parse:10", 300);
    add_samples(profile, "main|render:20>blend:7", 200);
    add_samples(profile, "main|walk|walk|walk", 100);
    add_samples(profile, "main|read|!sys_read", 100);
    add_samples(profile, "main|?", 100);
    add_samples(profile, "~|deep", 50);
    add_samples(profile, "start|</script]]\033[2J\xff&\"", 100);
    add_samples(profile, "start", 50);
    generated.object = profile_object(profile, "[jit]", "");
    profile->objects.items[generated.object].problem = OBJECT_NO_MAP;
    generated.location = profile_location(
        profile,
        (struct location){.function = profile_function(profile, "hot_loop", generated.object)});
    for (size_t i = 800; i < 1000; i++) {
        struct sample *sample = &profile->new_samples.items[i];

        sample->thread = worker;
        if (i >= 950)
            sample->stack =
                profile_stack(profile, sample->stack, profile_frame(profile, generated));
    }
    for (uint64_t period = 1; period <= 4; period++) {
        struct sample fault = profile->new_samples.items[period * 100];

        fault.event = profile_event(profile, "page-faults", "events");
        fault.period = period;
        VECTOR_PUSH(&profile->new_samples, fault);
    }
    profile->events.items[0].lost = 3;
    profile->started_unix_ns = 1700000000 * NS_PER_SECOND;
    profile_set_property(profile, "target", "./app --demo");
    profile_set_counter(profile, "task-clock", 500 * NS_PER_MS);
    profile_set_counter(profile, "cycles", 1000000000);
    profile_set_counter(profile, "instructions", 2500000000);
    profile_add_notice(profile, "a notice from the recorder");
}

static struct error *append_every_report(struct profile *profile, struct buffer *text)
{
    for (uint32_t event = 0; event == 0 || event < profile->events.count; event++) {
        CLEANUP(tally_deinit) struct tally tally;
        struct report report = {profile, &tally, true, .presentation = {.top = 20, .width = 80}};

        tally_init(&tally, profile, (struct selection){.event = event, .time = ALL_TIME});
        TRY(tally_add(&tally, profile->new_samples.items, profile->new_samples.count));
        for (size_t i = 0; format_names[i]; i++)
            append_report(formats[i], &report, text);
    }
    return NULL;
}

static void the_version_1_sample_opens_whole(void **state)
{
    SCOPED_PROFILE(profile);
    SCOPED_LOADED(loaded);
    SCOPED_BUFFER(expected);
    SCOPED_BUFFER(actual);

    (void)state;
    describe_sample(&profile);
    assert_ok(load_recording(&loaded, VERSION_1_SAMPLE));
    assert_true(loaded.is_complete);
    assert_int_equal(loaded.profile.new_samples.count, 1004);
    assert_ok(append_every_report(&profile, &expected));
    assert_ok(append_every_report(&loaded.profile, &actual));
    assert_string_equal(buffer_string(&actual), buffer_string(&expected));
}

static void assert_refused(const char *path, const char *words)
{
    SCOPED_LOADED(loaded);

    assert_error_says(load_recording(&loaded, path), words);
}

static void what_is_no_recording_is_told_apart(void **state)
{
    (void)state;
    write_file("a", "", 0);
    assert_refused("a", "a is empty");
    write_file("a", "PERFILE2", 8);
    assert_refused("a", "a is not a hotline recording");
}

static void a_file_cut_anywhere_says_so(void **state)
{
    SCOPED_BUFFER(content);

    (void)state;
    read_file(VERSION_1_SAMPLE, &content);
    for (size_t size = 1; size < content.size; size += 31) {
        write_file("a", content.data, size);
        assert_refused("a", "a is cut short");
    }
}

/* Makes "a" a copy of the sample that the stock SQLite has changed. */
static void tamper(const char *sql, const struct buffer *blob)
{
    sqlite3_stmt *statement;
    sqlite3 *database;
    SCOPED_BUFFER(content);

    read_file(VERSION_1_SAMPLE, &content);
    write_file("a", content.data, content.size);
    assert_int_equal(sqlite3_open("a", &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF",
                                  NULL, NULL, NULL),
                     SQLITE_OK);
    while (*sql) {
        assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, &sql), SQLITE_OK);
        if (blob)
            sqlite3_bind_blob(statement, 1, blob->data, (int)blob->size, SQLITE_STATIC);
        assert_int_equal(sqlite3_step(statement), SQLITE_DONE);
        sqlite3_finalize(statement);
    }
    sqlite3_close(database);
}

static void a_database_that_was_tampered_with_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"PRAGMA user_version = 2", "has format version 2"},
        {"PRAGMA application_id = 7", "is not a hotline recording"},
        {"DELETE FROM chunks", "samples are missing"},
        {"DELETE FROM summary", "has no summary"},
        {"UPDATE chunks SET samples = samples + 1", "damaged"},
        {"UPDATE chunks SET samples = 1e12", "damaged"},
        {"UPDATE chunks SET last_us = 5", "time range"},
        {"UPDATE chunks SET data = NULL", "damaged"},
        {"UPDATE definitions SET data = 'text'", "damaged"},
        {"DROP TABLE chunks", "damaged"},
        {"DROP TABLE chunks; CREATE VIEW chunks AS WITH RECURSIVE c(id) AS "
         "(SELECT 1 UNION SELECT id + 1 FROM c) SELECT id FROM c",
         "tables are not those"},
        {"CREATE TRIGGER t AFTER INSERT ON chunks BEGIN SELECT 1; END", "tables are not those"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tamper(cases[i][0], NULL);
        assert_refused("a", cases[i][1]);
    }
}

static void compress_into(struct buffer *packed, const void *data, size_t size)
{
    size_t room = ZSTD_compressBound(size);

    packed->size = 0;
    packed->size = ZSTD_compress(buffer_reserve(packed, room), room, data, size, 1);
}

static void a_small_file_cannot_unpack_to_a_huge_one(void **state)
{
    SCOPED_FREE uint8_t *zeros = xcalloc(BLOCK_SIZE_LIMIT + 1, 1);
    SCOPED_BUFFER(content);
    SCOPED_BUFFER(packed);

    (void)state;
    compress_into(&packed, zeros, BLOCK_SIZE_LIMIT + 1);
    tamper("UPDATE chunks SET data = ?1", &packed);
    assert_refused("a", "unpacks to more than 64 MiB");

    /* A well-formed block of 32 Mi empty strings. */
    buffer_append_uleb(&content, 32 * MIB);
    buffer_append(&content, zeros, definitions_layout.column_count - 1 + 32 * MIB);
    compress_into(&packed, content.data, content.size);
    tamper("UPDATE definitions SET data = ?1", &packed);
    assert_refused("a", "unpacks to far more");
}

static void an_endless_stack_is_refused(void **state)
{
    SCOPED_PROFILE(profile);
    uint32_t stack = stack_from_text(&profile, "again");

    (void)state;
    for (size_t depth = 1; depth <= STACK_DEPTH_LIMIT; depth++)
        stack = profile_stack(&profile, stack, 1);
    finish_and_close(open_writer("a", 0), &profile);
    assert_refused("a", "more than 65536 frames");
}

/* Whatever opens must also be safe to report on. The sanitizers are the judge of that. */
static bool opens_and_reports(const char *path, struct buffer *text)
{
    SCOPED_LOADED(loaded);

    text->size = 0;
    return !failed(load_recording(&loaded, path)) &&
           !failed(append_every_report(&loaded.profile, text));
}

static void a_changed_byte_is_refused_or_changes_nothing(void **state)
{
    SCOPED_BUFFER(content);
    SCOPED_BUFFER(expected);
    SCOPED_BUFFER(actual);
    uint64_t random = 1;
    size_t refusals = 0;

    (void)state;
    read_file(VERSION_1_SAMPLE, &content);
    assert_true(opens_and_reports(VERSION_1_SAMPLE, &expected));
    for (size_t at = 0; at < content.size; at += 1 + next_random(&random) % 3) {
        uint8_t flip = (uint8_t)(1 + next_random(&random) % 255);

        content.data[at] ^= flip;
        write_file("a", content.data, content.size);
        content.data[at] ^= flip;
        if (opens_and_reports("a", &actual))
            assert_string_equal(buffer_string(&actual), buffer_string(&expected));
        else
            refusals++;
    }
    assert_true(refusals > 100);
}

static void unpack_first_block(const char *table, struct buffer *content)
{
    SCOPED_FREE char *sql = xasprintf("SELECT data FROM %s", table);
    sqlite3_stmt *statement;
    sqlite3 *database;

    assert_int_equal(sqlite3_open_v2(VERSION_1_SAMPLE, &database, SQLITE_OPEN_READONLY, NULL),
                     SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);

    const void *packed = sqlite3_column_blob(statement, 0);

    content->size = ZSTD_decompress(buffer_reserve(content, MIB), MIB, packed,
                                    (size_t)sqlite3_column_bytes(statement, 0));
    assert_false(ZSTD_isError(content->size));
    sqlite3_finalize(statement);
    sqlite3_close(database);
}

/* Checksums stop accidents, not attackers: these blocks are wrong inside and sound outside. */
static void forged_blocks_are_refused_or_harmless(void **state)
{
    static const char *const tables[] = {"definitions", "chunks", "summary"};
    SCOPED_BUFFER(packed);
    SCOPED_BUFFER(text);
    uint64_t random = 2;

    (void)state;
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        SCOPED_FREE char *sql = xasprintf("UPDATE %s SET data = ?1", tables[table]);
        SCOPED_BUFFER(content);
        size_t opened = 0;

        unpack_first_block(tables[table], &content);
        for (size_t round = 0; round < 400; round++) {
            uint8_t *byte = &content.data[next_random(&random) % content.size];
            uint8_t original = *byte;

            *byte = (uint8_t)(next_random(&random) % (round % 2 ? 256 : 8));
            compress_into(&packed, content.data, content.size);
            *byte = original;
            tamper(sql, &packed);
            opened += opens_and_reports("a", &text);
        }
        assert_in_range(opened, 1, 399);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_FILES(the_version_1_sample_opens_whole),
        TEST_WITH_FILES(what_is_no_recording_is_told_apart),
        TEST_WITH_FILES(a_file_cut_anywhere_says_so),
        TEST_WITH_FILES(a_database_that_was_tampered_with_is_refused),
        TEST_WITH_FILES(a_small_file_cannot_unpack_to_a_huge_one),
        TEST_WITH_FILES(an_endless_stack_is_refused),
        TEST_WITH_FILES(a_changed_byte_is_refused_or_changes_nothing),
        TEST_WITH_FILES(forged_blocks_are_refused_or_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
