/* Shared by the tests of recordings and reports: a scratch folder, and profiles from short text. */
#pragma once

#include "base/clock.h"
#include "base/file.h"
#include "format/format.h"
#include "profile/recording_reader.h"
#include "profile/recording_writer.h"

#include <dirent.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

static inline void assert_ok(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

static inline void assert_error_says(struct error *error, const char *words)
{
    if (!error || !strstr(error->message, words))
        fail_msg("expected an error with '%s', got '%s'", words, error ? error->message : "none");
    error_free(error);
}

/* Returns how many there were. */
static inline size_t remove_files(void)
{
    DIR *folder = opendir(".");
    size_t count = 0;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += unlink(entry->d_name) == 0;
    if (folder)
        closedir(folder);
    return count;
}

static inline int enter_scratch_folder(void **state)
{
    char *path = xstrdup("/tmp/hotline-unit-XXXXXX");

    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int leave_scratch_folder(void **state)
{
    SCOPED_FREE char *path = *state;

    remove_files();
    return chdir("/") || rmdir(path);
}
#define TEST_WITH_FILES(name) \
    cmocka_unit_test_setup_teardown(name, enter_scratch_folder, leave_scratch_folder)

static inline void read_file(const char *path, struct buffer *content)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);

    content->size = 0;
    assert_true(fd >= 0 && fd_read_all(fd, 64 * MIB, content));
}

static inline void write_file(const char *path, const void *data, size_t size)
{
    unlink(path);

    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    assert_true(fd >= 0 && fd_write_all(fd, data, size));
}

static inline struct recording_writer *open_writer(const char *path, uint64_t keep_ns)
{
    struct recording_options options = {.path = path, .owner = (uid_t)-1, .keep_ns = keep_ns};
    struct recording_writer *writer = NULL;

    assert_ok(recording_writer_open(&options, &writer));
    return writer;
}

static inline uint64_t finish_and_close(struct recording_writer *writer, struct profile *profile)
{
    uint64_t size = 0;

    assert_ok(recording_writer_finish(writer, profile, &size));
    recording_writer_close(writer);
    return size;
}

/* "outer>inner:12" is `inner` at line 12 of inner.c, inlined into `outer`. A leading '!' makes a
 * kernel frame, "?" a frame that was never named, and "~" a cut. */
static inline uint32_t frame_from_text(struct profile *profile, char *text)
{
    struct frame frame = {.kind = *text == '!' ? FRAME_KERNEL : FRAME_NATIVE};
    uint32_t location = 0;

    if (strcmp(text, "~") == 0)
        return profile_frame(profile, (struct frame){.kind = FRAME_CUT, .address = CUT_COPY_LIMIT});
    frame.object = *text == '!' ? profile_object(profile, "[kernel]", "")
                                : profile_object(profile, "/opt/app", "abc123");
    frame.address = strcmp(text, "?") == 0 ? 0xbeef : profile_string(profile, text);
    if (strcmp(text, "?") == 0)
        return profile_frame(profile, frame);
    text += *text == '!';
    while (text) {
        char *line = strsep(&text, ">");
        const char *name = strsep(&line, ":");
        SCOPED_FREE char *file = xasprintf("/src/%s.c", name);
        struct location added = {profile_function(profile, name, frame.object),
                                 .inlined_into = location};

        added.file = line ? profile_string(profile, file) : 0;
        added.line = line ? (uint32_t)strtoul(line, NULL, 10) : 0;
        location = profile_location(profile, added);
    }

    uint32_t id = profile_frame(profile, frame);

    profile_name_frame(profile, id, location);
    return id;
}

/* Frames are parted by '|', outermost first. */
static inline uint32_t stack_from_text(struct profile *profile, const char *text)
{
    SCOPED_FREE char *copy = xstrdup(text);
    uint32_t stack = 0;

    for (char *rest = *copy ? copy : NULL; rest;)
        stack = profile_stack(profile, stack, frame_from_text(profile, strsep(&rest, "|")));
    return stack;
}

/* Adds samples of cpu-clock in the thread "app", a millisecond apart, and returns the last. */
static inline struct sample *add_samples(struct profile *profile, const char *stack, size_t count)
{
    struct sample sample = {
        .period = NS_PER_MS,
        .stack = stack_from_text(profile, stack),
        .thread = profile_thread(profile, 100, 100, "app"),
        .event = profile_event(profile, "cpu-clock", "nanoseconds"),
    };

    for (size_t i = 0; i < count; i++) {
        sample.time_ns = profile->duration_ns;
        profile->duration_ns += NS_PER_MS;
        VECTOR_PUSH(&profile->new_samples, sample);
    }
    return &VECTOR_LAST(&profile->new_samples);
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

static inline void append_report(const struct format *format, const struct report *report,
                                 struct buffer *text)
{
    SCOPED_FREE char *written = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&written, &size);

    format->write(report, stream);
    assert_int_equal(fclose(stream), 0);
    buffer_append(text, written, size);
}

/* A recording in memory, with its samples in `profile.new_samples`. */
struct loaded {
    struct profile profile;
    bool is_complete;
};

static inline struct error *keep_samples(void *context, const struct sample *samples, size_t count)
{
    struct profile *profile = context;

    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&profile->new_samples, samples[i]);
    return NULL;
}

static inline struct error *load_recording(struct loaded *loaded, const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_RECORDING_READER(reader);

    profile_deinit(&loaded->profile);
    profile_init(&loaded->profile);
    TRY(recording_reader_open(fd, path, &loaded->profile, &reader));
    loaded->is_complete = recording_reader_is_complete(reader);
    return recording_reader_samples(reader, ALL_TIME, keep_samples, &loaded->profile);
}

static inline void loaded_deinit(struct loaded *loaded)
{
    profile_deinit(&loaded->profile);
}
#define SCOPED_LOADED(name) CLEANUP(loaded_deinit) struct loaded name = {0}

#define SCOPED_PROFILE(name)                     \
    CLEANUP(profile_deinit) struct profile name; \
    profile_init(&(name))
