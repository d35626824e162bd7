#include "import/perf_data/stream.h"

#include "import/decoder.h"
#include "import/perf_data/order.h"
#include "import/perf_data/sample.h"

#include <inttypes.h>

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    /* Far above any type in use, so a larger one means that we have lost our place. */
    RECORD_TYPE_LIMIT = 1024,
};

static const size_t UNPACK_SIZE = 256 * KIB;
static const char CUT_RECORD[] = "it ends inside a record";
static const char NO_RECORD[] = "it is damaged";

struct stream {
    struct perf_run *run;
    struct replay *replay;
    bool big_endian;
    struct record_order order;
    const char *fault; /* why reading stopped */

    /* All compressed records are one zstd stream, and what it holds may span them. */
    void *decompressor;
    struct buffer unpacked;
    uint64_t unpacked_total;
};

static void stream_deinit(struct stream *stream)
{
    record_order_deinit(&stream->order);
    if (stream->decompressor)
        decoder_zstd.close(stream->decompressor);
    buffer_deinit(&stream->unpacked);
}

/* Of the record that starts at `from`, whose header must be there. 0 if it is none. */
static size_t peek_size(struct reader from)
{
    uint32_t type = reader_u32(&from);

    reader_u16(&from);

    size_t size = reader_u16(&from);

    return type == 0 || type >= RECORD_TYPE_LIMIT || size < HEADER_SIZE ? 0 : size;
}

static struct error *take_record(struct stream *stream, struct perf_record record)
{
    struct perf_sample sample;

    if (record.type == PERF_DATA_FINISHED_ROUND)
        return record_order_end_round(&stream->order);
    if (record.type >= PERF_DATA_FIRST_OF_PERF)
        return perf_run_add_record(stream->run, record);
    if (record.type != PERF_RECORD_SAMPLE)
        sample = perf_trailer_parse(stream->run, record.body);
    else if (!perf_sample_parse(stream->run, record.body, &sample))
        sample.time_ns = NO_TIME;
    /* What perf makes up about the state at its start has the time 0. */
    if (sample.time_ns == NO_TIME || sample.time_ns == 0)
        return replay_record(stream->replay, record, NO_TIME);
    return record_order_add(&stream->order, record, sample.time_ns);
}

static struct error *take_unpacked(struct stream *stream)
{
    struct buffer *unpacked = &stream->unpacked;
    struct reader records = reader_of(unpacked->data, unpacked->size, stream->big_endian);

    while (reader_left(&records) >= HEADER_SIZE && !stream->fault) {
        size_t size = peek_size(records);

        if (size > reader_left(&records))
            break;
        if (size == 0)
            stream->fault = NO_RECORD;
        else
            TRY(take_record(stream, perf_record_take(&records)));
    }
    unpacked->size = reader_left(&records);
    memmove(unpacked->data, records.at, unpacked->size);
    return NULL;
}

static struct error *unpack(struct stream *stream, struct perf_record record)
{
    struct reader packed = record.body;
    struct decoder_room room = {0};

    /* The second kind is padded, and so says its size. */
    if (record.type == PERF_DATA_COMPRESSED_2)
        packed = reader_slice(&record.body, reader_u64(&record.body));
    if (!stream->decompressor)
        stream->decompressor = decoder_zstd.open();
    while (!stream->fault && (reader_left(&packed) > 0 || room.size == 0)) {
        room = (struct decoder_room){buffer_reserve(&stream->unpacked, UNPACK_SIZE), UNPACK_SIZE};

        enum decoding result = decoder_zstd.step(stream->decompressor, &packed, &room);

        stream->unpacked.size += UNPACK_SIZE - room.size;
        stream->unpacked_total += UNPACK_SIZE - room.size;
        TRY(take_unpacked(stream));
        if (result == DECODING_FAILED || packed.failed)
            stream->fault = "its compressed data is damaged";
        else if (exceeds_expansion_limit(input_offset(stream->run->import->input),
                                         stream->unpacked_total))
            stream->fault = EXPANSION_LIMIT_TEXT;
    }
    return NULL;
}

/* Two kinds of record are followed by data that their size leaves out. */
static uint64_t payload_size(struct perf_record record)
{
    if (record.type == PERF_DATA_TRACING_DATA)
        return reader_u32(&record.body);
    return record.type == PERF_DATA_AUXTRACE ? reader_u64(&record.body) : 0;
}

static struct error *read_record(struct stream *stream, struct input *input)
{
    bool has_header = input_fill(input, HEADER_SIZE) >= HEADER_SIZE;
    size_t size = peek_size(reader_of(input->at, input_left(input), stream->big_endian));

    if (size == 0 || input_fill(input, size) < size) {
        stream->fault = has_header && size == 0 ? NO_RECORD : CUT_RECORD;
        return NULL;
    }

    struct reader bytes = reader_of(input->at, size, stream->big_endian);
    struct perf_record record = perf_record_take(&bytes);
    uint64_t payload = payload_size(record);

    input->at += size;
    if (record.type == PERF_DATA_COMPRESSED || record.type == PERF_DATA_COMPRESSED_2)
        return unpack(stream, record);
    if (record.type == PERF_DATA_AUXTRACE)
        profile_add_noticef(stream->run->import->profile,
                            "the processor's own trace (Intel PT, Arm SPE) is not decoded; "
                            "perf inject --itrace turns it into samples");
    TRY(take_record(stream, record));
    if (!input_skip(input, payload))
        stream->fault = CUT_RECORD;
    return NULL;
}

struct error *perf_stream_read(struct perf_run *run, struct replay *replay, bool big_endian,
                               uint64_t size)
{
    struct input *input = run->import->input;
    CLEANUP(stream_deinit)
    struct stream stream = {run, replay, big_endian,
                            .order = {.sink = replay_record, .context = replay}};
    uint64_t start = input_offset(input);
    uint64_t whole_until = start;

    while (!stream.fault && input_offset(input) - start < size && input_fill(input, 1) > 0) {
        TRY(read_record(&stream, input));
        whole_until = stream.fault ? whole_until : input_offset(input);
    }
    if (!stream.fault && stream.unpacked.size > 0)
        stream.fault = CUT_RECORD;
    if (!stream.fault && size != UINT64_MAX && whole_until - start < size)
        stream.fault = "it is cut short";
    if (stream.fault)
        import_ends_early(run->import,
                          "%s, so only the samples in its first %" PRIu64 " bytes are read",
                          stream.fault, whole_until);
    if (stream.order.misplaced)
        profile_add_noticef(run->import->profile,
                            "%" PRIu64
                            " records of processes and libraries lie more than 40 MiB after "
                            "their place in time, so some stacks may be cut or misnamed",
                            stream.order.misplaced);
    return record_order_finish(&stream.order);
}
