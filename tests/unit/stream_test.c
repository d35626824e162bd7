/* Streams of profiles: what goes in comes out, across cuts, and hostile batches do no harm. */
#include "report_support.h"

#include "base/clock.h"
#include "base/hash.h"
#include "import/import.h"
#include "profile/profile_check.h"
#include "wire/packing.h"
#include "wire/protocol.h"
#include "wire/stream.h"

#include <inttypes.h>

#define SCOPED_PROFILE(name)                     \
    CLEANUP(profile_deinit) struct profile name; \
    profile_init(&(name))

/* Both ends of one stream. */
struct pipe {
    struct stream_encoder *encoder;
    struct stream_decoder *decoder;
    uint64_t sent;
};

static void pipe_close(struct pipe *pipe)
{
    stream_encoder_free(pipe->encoder);
    stream_decoder_free(pipe->decoder);
}

static struct pipe pipe_open(const struct profile *from, struct profile *to, uint64_t first)
{
    return (struct pipe){stream_encoder_new(from), stream_decoder_new(to), first};
}
#define SCOPED_PIPE(name, from, to) CLEANUP(pipe_close) struct pipe name = pipe_open(from, to, 0)

/* Sends all that is new in `from`, whose `new_samples` are the whole capture. Returns the bytes. */
static size_t pipe_flush(struct pipe *pipe, struct profile *from, uint64_t *next)
{
    stream_encoder_note_names(pipe->encoder, from->newly_named.items, from->newly_named.count);
    from->newly_named.count = 0;
    for (size_t total = 0;;) {
        SCOPED_BUFFER(batch);
        size_t left = from->new_samples.count - pipe->sent;

        pipe->sent +=
            stream_encode(pipe->encoder, left ? &from->new_samples.items[pipe->sent] : NULL, left,
                          pipe->sent, &batch);
        if (batch.size == 0)
            return total;
        total += batch.size;
        assert_true(batch.size <= MESSAGE_SIZE_LIMIT);
        assert_ok(stream_decode(pipe->decoder, batch.data, batch.size, next));
    }
}

static uint64_t draw(uint64_t *seed, uint64_t limit)
{
    return hash_u64(++*seed) % limit;
}

static uint32_t place_in(struct profile *profile, const char *function, uint32_t line,
                         uint32_t inlined_into)
{
    struct location location = {.line = line, .inlined_into = inlined_into};

    location.function = profile_function(profile, function, 0);
    location.file = line ? profile_string(profile, "/src/a.c") : 0;
    location.relative_part = line ? 5 : 0;
    return profile_location(profile, location);
}

static uint32_t random_location(struct profile *profile, uint64_t *seed)
{
    uint32_t location = 0;

    for (uint64_t depth = 1 + draw(seed, 3); depth > 0; depth--) {
        SCOPED_FREE char *name = xasprintf("f\xff%" PRIu64, draw(seed, 40));

        location = place_in(profile, name, (uint32_t)draw(seed, 4), location);
    }
    return location;
}

static void add_random_sample(struct profile *profile, uint64_t *seed)
{
    static const char *const WORDS[] = {"/bin/a", "[kernel]", "cpu-clock", "off-cpu"};
    struct sample sample = {.stack = (uint32_t)draw(seed, profile->stacks.count)};

    for (uint64_t depth = draw(seed, 4); depth > 0; depth--) {
        struct frame frame = {.address = hash_u64(draw(seed, 60)) >> draw(seed, 2) * 44};

        frame.kind = draw(seed, FRAME_KIND_COUNT);
        frame.variant = draw(seed, 2) * FRAME_VARIANT_LIMIT;
        frame.object = profile_object(profile, WORDS[draw(seed, 2)], draw(seed, 2) ? "abc" : "");
        frame.location = draw(seed, 2) ? random_location(profile, seed) : 0;
        sample.stack = profile_stack(profile, sample.stack, profile_frame(profile, frame));
    }
    sample.thread =
        draw(seed, 9) ? profile_thread(profile, UINT32_MAX - 1, (uint32_t)draw(seed, 5), "t") : 0;
    sample.event = profile_event(profile, WORDS[2 + draw(seed, 2)], "microseconds");
    sample.period = draw(seed, 3) ? 10101010 : draw(seed, UINT64_C(1) << 40);
    sample.time_ns = (profile->new_samples.count * 10101 + draw(seed, 30000)) * NS_PER_US;
    VECTOR_PUSH(&profile->new_samples, sample);
}

static void grow_at_random(struct profile *profile, uint64_t *seed)
{
    for (uint64_t count = draw(seed, 60); count > 0; count--)
        add_random_sample(profile, seed);
    for (uint32_t frame = 1; frame < profile->frames.count; frame++)
        if (!profile->frames.items[frame].location && draw(seed, 3) == 0)
            profile_name_frame(profile, frame, random_location(profile, seed));
    VECTOR_EACH (event, &profile->events)
        event->lost += draw(seed, 2);
    profile_set_counter(profile, draw(seed, 2) ? "cycles" : "task-clock", draw(seed, INT64_MAX));
    profile_set_property(profile, "host", draw(seed, 2) ? "one" : "two");
    profile_add_noticef(profile, "notice %" PRIu64, draw(seed, 5));
    profile->started_unix_ns = 1700000000 * NS_PER_SECOND;
    profile->duration_ns += 1000 * NS_PER_SECOND;
}

/* With no ids, which differ between the ends. */
static char *spell_out(const struct profile *profile, const struct sample *sample)
{
    const struct thread *thread = &profile->threads.items[sample->thread];
    const struct event *event = &profile->events.items[sample->event];
    struct buffer text = {0};

    buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %u/%u %s %s %s", sample->time_ns, sample->period,
                  thread->pid, thread->tid, profile_text(profile, thread->name),
                  profile_text(profile, event->name), profile_text(profile, event->unit));
    for (uint32_t id = sample->stack; id; id = profile->stacks.items[id].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[id].frame];
        const struct object *object = &profile->objects.items[frame->object];

        buffer_printf(&text, ";%d %d %s %s %" PRIx64, frame->kind, frame->variant,
                      profile_text(profile, object->path), profile_text(profile, object->identity),
                      frame->address);
        for (uint32_t at = frame->location; at; at = profile->locations.items[at].inlined_into) {
            const struct location *location = &profile->locations.items[at];

            buffer_printf(&text, " %s %s:%u %u",
                          profile_text(profile, profile->functions.items[location->function].name),
                          profile_text(profile, location->file), location->line,
                          location->relative_part);
        }
    }
    return buffer_take_string(&text);
}

static char *spell_out_facts(const struct profile *profile)
{
    struct buffer text = {0};

    buffer_printf(&text, "%" PRIu64 " %" PRIu64, profile->started_unix_ns, profile->duration_ns);
    VECTOR_EACH (event, &profile->events)
        buffer_printf(&text, ";%s %" PRIu64, profile_text(profile, event->name), event->lost);
    VECTOR_EACH (counter, &profile->counters)
        buffer_printf(&text, ";%s %" PRIu64, profile_text(profile, counter->name), counter->value);
    VECTOR_EACH (property, &profile->properties)
        buffer_printf(&text, ";%s %s", profile_text(profile, property->name),
                      profile_text(profile, property->value));
    VECTOR_EACH (notice, &profile->notices)
        buffer_printf(&text, ";%s", profile_text(profile, *notice));
    return buffer_take_string(&text);
}

static void assert_same_samples(const struct profile *sent, const struct profile *received)
{
    assert_ok(profile_check(received));
    assert_int_equal(received->new_samples.count, sent->new_samples.count);
    for (size_t i = 0; i < sent->new_samples.count; i++) {
        SCOPED_FREE char *expected = spell_out(sent, &sent->new_samples.items[i]);
        SCOPED_FREE char *actual = spell_out(received, &received->new_samples.items[i]);

        assert_string_equal(actual, expected);
    }
}

static void test_nothing_is_lost_or_doubled_across_random_cuts(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 100; round++) {
        SCOPED_PROFILE(device);
        SCOPED_PROFILE(server);
        SCOPED_PIPE(pipe, &device, &server);
        uint64_t seed = round << 32, next = 0;

        for (int step = 0; step < 20; step++) {
            grow_at_random(&device, &seed);
            if (draw(&seed, 4) == 0) {
                pipe_close(&pipe);
                pipe = pipe_open(&device, &server, draw(&seed, 2) ? next : draw(&seed, next + 1));
            }
            if (draw(&seed, 3))
                pipe_flush(&pipe, &device, &next);
        }
        pipe_flush(&pipe, &device, &next);

        SCOPED_FREE char *expected = spell_out_facts(&device);
        SCOPED_FREE char *actual = spell_out_facts(&server);

        assert_same_samples(&device, &server);
        assert_string_equal(actual, expected);
        assert_int_equal(next, device.new_samples.count);
    }
}

static uint32_t add_sample_at(struct profile *profile, uint32_t caller, uint64_t address,
                              uint32_t location)
{
    uint32_t frame = profile_frame(
        profile, (struct frame){.address = address, .kind = FRAME_NATIVE, .location = location});
    uint32_t stack = profile_stack(profile, caller, frame);

    VECTOR_PUSH(&profile->new_samples,
                (struct sample){.time_ns = profile->new_samples.count * 10 * NS_PER_MS,
                                .period = 10 * NS_PER_MS,
                                .stack = stack,
                                .event = profile_event(profile, "cpu-clock", "nanoseconds")});
    return stack;
}

static void test_a_new_stream_keeps_the_servers_better_names(void **state)
{
    SCOPED_PROFILE(device);
    SCOPED_PROFILE(server);
    SCOPED_PIPE(first, &device, &server);
    uint64_t next = 0;

    (void)state;
    add_sample_at(&device, 0, 16, place_in(&device, "from_symbols", 0, 0));
    pipe_flush(&first, &device, &next);

    uint32_t better = place_in(&server, "from_dwarf", 7, 0);
    SCOPED_PIPE(second, &device, &server);

    profile_name_frame(&server, 1, better);
    pipe_flush(&second, &device, &next);
    profile_name_frame(&device, 1, place_in(&device, "as_good", 9, 0));
    pipe_flush(&second, &device, &next);
    assert_int_equal(server.frames.items[1].location, better);
}

static void test_a_gap_in_the_numbers_is_told(void **state)
{
    SCOPED_PROFILE(device);
    SCOPED_PROFILE(server);
    SCOPED_PIPE(pipe, &device, &server);
    uint64_t next = 0;

    (void)state;
    for (int i = 0; i < 5; i++)
        add_sample_at(&device, 0, 16, 0);
    pipe.sent = 3;
    pipe_flush(&pipe, &device, &next);
    assert_int_equal(next, 5);
    assert_int_equal(server.new_samples.count, 2);
    assert_string_equal(profile_text(&server, server.notices.items[0]),
                        "3 samples, from number 0 on, never arrived");
}

static void test_names_too_large_for_a_message_follow_their_stack(void **state)
{
    SCOPED_PROFILE(device);
    SCOPED_PROFILE(server);
    SCOPED_PIPE(pipe, &device, &server);
    uint64_t seed = 0, next = 0;
    uint32_t stack = 0;

    (void)state;
    for (uint64_t depth = 0; depth < 1000; depth++) {
        char name[6000] = "";

        for (size_t i = 0; i + 1 < sizeof(name); i++)
            name[i] = (char)(1 + draw(&seed, 255));
        device.new_samples.count = 0;
        stack = add_sample_at(&device, stack, depth, place_in(&device, name, 1, 0));
    }
    assert_true(pipe_flush(&pipe, &device, &next) > MESSAGE_SIZE_LIMIT);
    assert_same_samples(&device, &server);
}

static struct error *send_once(const struct profile *device)
{
    SCOPED_PROFILE(server);
    SCOPED_PIPE(pipe, device, &server);
    SCOPED_BUFFER(batch);
    uint64_t next = 0;

    stream_encode(pipe.encoder, device->new_samples.items, device->new_samples.count, 0, &batch);

    struct error *error = stream_decode(pipe.decoder, batch.data, batch.size, &next);

    assert_int_equal(server.new_samples.count, 0);
    assert_int_equal(next, 0);
    assert_ok(profile_check(&server));
    return error;
}

static void test_what_is_beyond_a_limit_is_refused(void **state)
{
    SCOPED_PROFILE(heavy);
    SCOPED_PROFILE(deep);
    SCOPED_PROFILE(inlined);
    uint32_t stack = 0, location = 0;

    (void)state;
    for (int i = 0; i < 2; i++) {
        add_sample_at(&heavy, 0, 16, 0);
        VECTOR_LAST(&heavy.new_samples).period = UINT64_C(1) << 62;
    }
    assert_error_says(send_once(&heavy), "periods add up");
    for (int i = 0; i <= STACK_DEPTH_LIMIT; i++) {
        deep.new_samples.count = 0;
        stack = add_sample_at(&deep, stack, 16, 0);
    }
    assert_error_says(send_once(&deep), "more than 65536 frames");
    for (int i = 0; i < 2000; i++)
        location = place_in(&inlined, "f", 1, location);
    add_sample_at(&inlined, 0, 16, location);
    assert_error_says(send_once(&inlined), "inlined into one another");
}

static struct error *decode_alone(const struct buffer *batch, struct profile *profile)
{
    SCOPED_PIPE(pipe, profile, profile);

    return stream_decode(pipe.decoder, batch->data, batch->size, &(uint64_t){0});
}

static void test_a_batch_that_unpacks_without_end_is_refused(void **state)
{
    CLEANUP(packer_deinit) struct packer packer = {0};
    SCOPED_PROFILE(server);
    SCOPED_BUFFER(zeros);
    SCOPED_BUFFER(packed);
    SCOPED_BUFFER(batch);

    (void)state;
    memset(buffer_reserve(&zeros, 9 * MIB), 0, 9 * MIB);
    packer_append(&packer, zeros.data, 9 * MIB, true, &packed);
    buffer_append_uleb(&batch, packed.size);
    buffer_append(&batch, packed.data, packed.size);
    assert_error_says(decode_alone(&batch, &server), "unpacks to more than 8192 KiB");
}

static void test_damaged_batches_leave_a_sound_profile(void **state)
{
    SCOPED_PROFILE(device);
    SCOPED_PIPE(pipe, &device, &device);
    SCOPED_BUFFER(batch);
    uint64_t seed = 7, refused = 0;

    (void)state;
    while (device.new_samples.count < 20)
        grow_at_random(&device, &seed);
    stream_encode(pipe.encoder, device.new_samples.items, device.new_samples.count, 0, &batch);
    for (int round = 0; round < 3000; round++) {
        SCOPED_PROFILE(server);
        uint8_t *byte = &batch.data[draw(&seed, batch.size)], original = *byte;

        *byte = (uint8_t)draw(&seed, 256);
        refused += failed(decode_alone(&batch, &server));
        *byte = original;
        assert_ok(profile_check(&server));
        VECTOR_EACH (sample, &server.new_samples)
            assert_true(sample->stack < server.stacks.count &&
                        sample->thread < server.threads.count &&
                        sample->event < server.events.count);
    }
    assert_in_range(refused, 100, 2999);
}

/* More callees and more places in one function than the model remembers, and more samples than it
 * counts, in stacks so deep that they fill several batches. */
static void test_wide_deep_and_long_profiles_arrive_whole(void **state)
{
    SCOPED_PROFILE(device);
    SCOPED_PROFILE(server);
    SCOPED_PIPE(pipe, &device, &server);
    uint32_t deep = 0, shared = place_in(&device, "shared", 0, 0);
    uint64_t seed = 1, next = 0;

    (void)state;
    for (int depth = 0; depth < 1100; depth++)
        deep = add_sample_at(&device, deep, 8, shared);
    for (int i = 0; i < 16000; i++) {
        uint64_t callee = draw(&seed, 700);
        uint32_t unnamed =
            profile_unnamed_function(&device, profile_object(&device, "/a", ""), callee);
        uint32_t own = profile_location(&device, (struct location){.function = unnamed});

        add_sample_at(&device, add_sample_at(&device, 0, 4096 + callee, own), 16 + draw(&seed, 700),
                      shared);
    }
    pipe_flush(&pipe, &device, &next);
    assert_same_samples(&device, &server);
}

static void test_a_steady_thread_in_known_code_costs_little_more_than_its_entropy(void **state)
{
    SCOPED_PROFILE(device);
    SCOPED_PROFILE(server);
    SCOPED_PIPE(pipe, &device, &server);
    uint64_t seed = 1, next = 0;

    (void)state;
    for (int i = 0; i < 10000; i++)
        add_sample_at(&device, 0, draw(&seed, 16), 0);
    /* Sixteen places are four bits. */
    assert_in_range(pipe_flush(&pipe, &device, &next), 5000, 5500);
}

static struct error *count_samples(void *context, const struct sample *samples, size_t count)
{
    (void)samples;
    *(size_t *)context += count;
    return NULL;
}

/* A capture of three batches of ten samples, with two lost. `ends` gets where each batch ends. */
static void append_capture(struct buffer *file, const char *announcement, size_t ends[3])
{
    SCOPED_PROFILE(device);
    SCOPED_PIPE(pipe, &device, &device);

    stream_file_append_message(file, MESSAGE_CAPTURE, announcement, strlen(announcement));
    for (size_t round = 0; round < 3; round++) {
        SCOPED_BUFFER(batch);

        for (uint64_t i = 0; i < 10; i++)
            add_sample_at(&device, 0, round * 10 + i, 0);
        device.events.items[0].lost = round;
        device.duration_ns = NS_PER_SECOND;
        stream_encode(pipe.encoder, &device.new_samples.items[round * 10], 10, round * 10, &batch);
        stream_file_append_message(file, MESSAGE_SAMPLES, batch.data, batch.size);
        ends[round] = file->size;
    }
    stream_file_append_message(file, MESSAGE_END, "{}", 2);
}

static size_t import_bytes(const struct buffer *file, size_t size, struct profile *profile,
                           struct import_outcome *outcome)
{
    SCOPED_FD fd = open("stream", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    size_t count = 0;

    assert_true(fd_write_all(fd, file->data, size));
    assert_ok(import_profile("stream", &(struct import_options){0}, profile, count_samples, &count,
                             outcome));
    return count;
}

static void test_a_cut_or_damaged_file_gives_every_whole_batch(void **state)
{
    SCOPED_BUFFER(file);
    size_t ends[3];

    (void)state;
    stream_file_append_header(&file);

    size_t start = file.size;

    append_capture(&file, "{\"capture\":\"a\"}", ends);
    for (size_t size = start; size < file.size; size++) {
        size_t whole = (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]);

        for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
            SCOPED_PROFILE(profile);
            struct import_outcome outcome;

            file.data[size] ^= is_damaged;
            assert_int_equal(import_bytes(&file, is_damaged ? file.size : size, &profile, &outcome),
                             whole * 10);
            file.data[size] ^= is_damaged;
            assert_false(outcome.is_complete);
            assert_non_null(
                strstr(profile_text(&profile, profile.notices.items[0]), "is incomplete"));
        }
    }
}

static void test_captures_in_one_file_add_up(void **state)
{
    SCOPED_PROFILE(profile);
    SCOPED_BUFFER(file);
    struct import_outcome outcome;
    size_t ends[3];

    (void)state;
    stream_file_append_header(&file);
    append_capture(&file, "{\"capture\":\"a\"}", ends);
    append_capture(&file, "{\"capture\":\"a\"}", ends); /* the same again, so no more samples */
    stream_file_append_header(&file);
    append_capture(&file, "{\"capture\":\"b\"}", ends);
    assert_int_equal(import_bytes(&file, file.size, &profile, &outcome), 60);
    assert_true(outcome.is_complete);
    assert_int_equal(profile.events.items[0].lost, 4);
    assert_int_equal(profile.duration_ns, 2 * NS_PER_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nothing_is_lost_or_doubled_across_random_cuts),
        cmocka_unit_test(test_a_new_stream_keeps_the_servers_better_names),
        cmocka_unit_test(test_a_gap_in_the_numbers_is_told),
        cmocka_unit_test(test_names_too_large_for_a_message_follow_their_stack),
        cmocka_unit_test(test_what_is_beyond_a_limit_is_refused),
        cmocka_unit_test(test_a_batch_that_unpacks_without_end_is_refused),
        cmocka_unit_test(test_damaged_batches_leave_a_sound_profile),
        cmocka_unit_test(test_wide_deep_and_long_profiles_arrive_whole),
        cmocka_unit_test(test_a_steady_thread_in_known_code_costs_little_more_than_its_entropy),
        TEST_WITH_FILES(test_a_cut_or_damaged_file_gives_every_whole_batch),
        TEST_WITH_FILES(test_captures_in_one_file_add_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
