#include "profile/recording_format.h"
#include "wire/packing.h"
#include "wire/stream.h"
#include "wire/stream_rows.h"

#include <inttypes.h>

/* Each is far beyond a real capture, and low enough that no sum of them overflows. */
static const uint64_t TIME_LIMIT_NS = UINT64_C(1) << 58;
static const uint64_t WEIGHT_LIMIT = UINT64_C(1) << 62;
static const uint64_t COUNT_LIMIT = UINT64_C(1) << 48;

static const size_t REMARK_LIMIT = 4096; /* of properties, and of notices */

struct stream_decoder {
    struct row_reader rows;
    struct unpacker unpacker;
    VECTOR(struct stream_source) sources;
    uint64_t next_sample;
    uint64_t time_us;
    uint64_t renamed_number;
    uint64_t started_unix_ns;
    uint64_t duration_ns;
};

struct stream_decoder *stream_decoder_new(struct profile *profile)
{
    struct stream_decoder *decoder = xcalloc(1, sizeof(*decoder));

    row_reader_init(&decoder->rows, profile);
    return decoder;
}

void stream_decoder_free(struct stream_decoder *decoder)
{
    if (!decoder)
        return;
    row_reader_deinit(&decoder->rows);
    unpacker_deinit(&decoder->unpacker);
    VECTOR_FREE(&decoder->sources);
    free(decoder);
}

static uint64_t read_difference(struct row_reader *rows, enum stream_field field)
{
    return unzigzag(rows_number(rows, field, UINT64_MAX));
}

/* Having too many is no reason to lose the samples. */
static bool has_room(struct row_reader *rows, size_t count, size_t limit)
{
    if (count >= limit && !rows->fault)
        profile_add_notice(rows->profile, "the agent sent more than 4096 counters, properties or "
                                          "notices; the rest were left out");
    return count < limit && !rows->fault;
}

static void extend_duration(struct profile *profile, uint64_t time_ns)
{
    if (time_ns > profile->duration_ns)
        profile->duration_ns = time_ns;
}

static void read_time(struct stream_decoder *decoder, enum stream_item fact)
{
    struct row_reader *rows = &decoder->rows;
    uint64_t *time_ns = fact == FACT_STARTED ? &decoder->started_unix_ns : &decoder->duration_ns;

    *time_ns += read_difference(rows, FIELD_FACT_VALUE);
    if (*time_ns > (fact == FACT_STARTED ? INT64_MAX : TIME_LIMIT_NS))
        rows_refuse(rows, "a time is out of range");
    else if (fact == FACT_STARTED)
        rows->profile->started_unix_ns = *time_ns;
    else
        extend_duration(rows->profile, *time_ns);
}

static void read_loss(struct row_reader *rows)
{
    uint32_t event = rows_event(rows, FIELD_FACT);
    uint64_t lost = rows_number(rows, FIELD_FACT_VALUE, COUNT_LIMIT);

    if (!rows->fault)
        rows->profile->events.items[event].lost = lost;
}

static const char *read_text(struct row_reader *rows)
{
    return profile_text(rows->profile, rows_string(rows, FIELD_FACT));
}

static void read_counter(struct row_reader *rows)
{
    const char *name = read_text(rows);
    uint64_t value = rows_number(rows, FIELD_FACT_VALUE, INT64_MAX);

    if (has_room(rows, rows->profile->counters.count, COUNTER_LIMIT))
        profile_set_counter(rows->profile, name, value);
}

static void read_property(struct row_reader *rows)
{
    const char *name = read_text(rows);
    const char *value = read_text(rows);

    if (has_room(rows, rows->profile->properties.count, REMARK_LIMIT))
        profile_set_property(rows->profile, name, value);
}

static void read_notice(struct row_reader *rows)
{
    const char *text = read_text(rows);

    if (has_room(rows, rows->profile->notices.count, REMARK_LIMIT))
        profile_add_notice(rows->profile, text);
}

static void read_problem(struct row_reader *rows)
{
    uint32_t object = rows_object(rows, FIELD_FACT);
    uint32_t problem = (uint32_t)rows_number(rows, FIELD_FACT_VALUE, UINT8_MAX);

    if (object && !rows->fault)
        rows->profile->objects.items[object].problem = problem;
}

static void read_fact(struct stream_decoder *decoder, enum stream_item fact)
{
    static void (*const READERS[])(struct row_reader *) = {
        [FACT_LOST] = read_loss,     [FACT_COUNTER] = read_counter, [FACT_PROPERTY] = read_property,
        [FACT_NOTICE] = read_notice, [FACT_PROBLEM] = read_problem,
    };

    if (READERS[fact])
        READERS[fact](&decoder->rows);
    else
        read_time(decoder, fact);
}

/* NULL after a fault. */
static struct stream_source *read_source(struct stream_decoder *decoder)
{
    struct row_reader *rows = &decoder->rows;
    uint64_t number = rows_number(rows, FIELD_SOURCE, decoder->sources.count);

    if (number == DEFINITION_FOLLOWS) {
        struct stream_source source = {.thread = rows_thread(rows, FIELD_ROW)};

        source.event = rows_event(rows, FIELD_ROW);
        if (!rows_afford(rows, sizeof(source)))
            return NULL;
        VECTOR_PUSH(&decoder->sources, source);
        number = decoder->sources.count;
    }
    return &decoder->sources.items[number - 1];
}

static bool read_sample(struct stream_decoder *decoder, struct sample *sample)
{
    struct row_reader *rows = &decoder->rows;
    struct stream_source *source = read_source(decoder);

    if (!source)
        return false;

    uint32_t stack = rows_stack(rows);

    source->period += read_difference(rows, FIELD_PERIOD);

    uint64_t code = rows_number(rows, FIELD_TIME, UINT64_MAX);

    decoder->time_us = source->time_us =
        (code & 1 ? decoder->time_us : source_expected_us(source)) + unzigzag(code >> 1);
    if (source->time_us > TIME_LIMIT_NS / NS_PER_US)
        rows_refuse(rows, "a time is out of range");
    *sample = (struct sample){
        .time_ns = source->time_us * NS_PER_US,
        .period = source->period,
        .stack = stack,
        .thread = source->thread,
        .event = source->event,
    };
    return !rows->fault;
}

/* `*next` is the number of the first sample that the profile lacks. */
static void take_sample(struct stream_decoder *decoder, uint64_t *next)
{
    struct row_reader *rows = &decoder->rows;
    struct profile *profile = rows->profile;
    uint64_t number = decoder->next_sample++;
    struct sample sample;

    if (!read_sample(decoder, &sample) || number < *next)
        return;
    if (sample.period > WEIGHT_LIMIT - profile->streamed_weight) {
        rows_refuse(rows, "the periods add up to more than 2^62");
        return;
    }
    if (number > *next && has_room(rows, profile->notices.count, REMARK_LIMIT))
        profile_add_noticef(profile,
                            "%" PRIu64 " samples, from number %" PRIu64 " on, never arrived",
                            number - *next, *next);
    *next = number + 1;
    profile->streamed_weight += sample.period;
    extend_duration(profile, sample.time_ns);
    VECTOR_PUSH(&profile->new_samples, sample);
}

static void read_items(struct stream_decoder *decoder, uint64_t *next)
{
    struct row_reader *rows = &decoder->rows;
    size_t samples = 0, facts = 0;
    enum stream_item item;

    while ((item = rows_number(rows, FIELD_ITEM, FACT_PROBLEM)) != ITEM_END && rows_step(rows)) {
        if (item == ITEM_SAMPLE && samples++ < BATCH_SAMPLE_LIMIT)
            take_sample(decoder, next);
        else if (item == ITEM_RENAME)
            rows_rename(rows, decoder->renamed_number += read_difference(rows, FIELD_RENAMED));
        else if (item == ITEM_JUMP)
            decoder->next_sample = rows_number(rows, FIELD_FACT_VALUE, COUNT_LIMIT);
        else if (item != ITEM_SAMPLE && facts++ < BATCH_FACT_LIMIT)
            read_fact(decoder, item);
        else
            rows_refuse(rows, "it has more than 16384 samples or 4096 facts");
    }
    if (coder_unread(&rows->models.coder) > 0 || reader_left(&rows->text) > 0)
        rows_refuse(rows, "it has bytes left over");
}

static struct error *open_batch(struct stream_decoder *decoder, const uint8_t *batch, size_t size,
                                struct buffer *text)
{
    struct row_reader *rows = &decoder->rows;
    struct reader rest = reader_of(batch, size, false);
    uint64_t packed_size = reader_uleb(&rest);

    if (rest.failed || packed_size > reader_left(&rest))
        return error_new("it ends too soon");

    const uint8_t *packed = batch + size - reader_left(&rest);

    if (packed_size > 0)
        TRY(unpacker_append(&decoder->unpacker, packed, packed_size, BATCH_TEXT_LIMIT, text));
    rows->text = reader_of(buffer_string(text), text->size, false);
    rows->steps = 0;
    coder_begin_decoding(&rows->models.coder, packed + packed_size,
                         reader_left(&rest) - packed_size);
    return NULL;
}

struct error *stream_decode(struct stream_decoder *decoder, const uint8_t *batch, size_t size,
                            uint64_t *next)
{
    struct row_reader *rows = &decoder->rows;
    size_t earlier_samples = rows->profile->new_samples.count;
    uint64_t reached = *next;
    SCOPED_BUFFER(text);
    struct error *error = rows->fault ? NULL : open_batch(decoder, batch, size, &text);

    if (error) {
        rows_refuse(rows, "an earlier one was damaged");
        return error_context(error, "a batch of samples cannot be used");
    }
    if (!rows->fault)
        read_items(decoder, &reached);
    if (!rows->fault) {
        *next = reached;
        return NULL;
    }
    rows->profile->new_samples.count = earlier_samples;
    return error_new("a batch of samples cannot be used: %s", rows->fault);
}
