#include "obj/zlib_stream.h"

#include "base/file.h"

#include <zlib.h>
#include <zstd.h>

enum {
    HEADER_SIZE = 2,
    WINDOW_SIZE = 32768,
    INPUT_STEP = 16384,
    POINT_LIMIT = 128,
    LEAST_SPACING = 256 * 1024,
    /* What zlib reports in `data_type`. */
    UNUSED_BITS = 7,
    IN_LAST_BLOCK = 64,
    AT_BLOCK_END = 128,
};

/* A boundary between deflate blocks. The window is kept compressed, at a fifth of its size. */
struct restart_point {
    uint64_t output;
    uint64_t input;
    int bit_count; /* of the byte before `input`, which belong to the next block */
    size_t window_size;
    void *window;
};

struct zlib_stream {
    struct packed_data data;
    z_stream inflater;
    bool is_positioned;
    uint64_t output;
    uint64_t input;
    VECTOR(struct restart_point) points;
    size_t windows_size;
    uint64_t furthest; /* output */
    uint64_t inflated; /* in all, counting repeats */
    bool has_tried_store;
    int store_fd;
    uint64_t stored;
    uint8_t pending[INPUT_STEP];
};

struct zlib_stream *zlib_stream_open(struct packed_data data)
{
    struct zlib_stream *stream = xcalloc(1, sizeof(*stream));

    stream->data = data;
    stream->store_fd = -1;
    VECTOR_PUSH(&stream->points, (struct restart_point){.input = data.start + HEADER_SIZE});
    if (inflateInit2(&stream->inflater, -MAX_WBITS) != Z_OK)
        zlib_stream_close(TAKE(stream));
    return stream;
}

void zlib_stream_close(struct zlib_stream *stream)
{
    if (!stream)
        return;
    inflateEnd(&stream->inflater);
    fd_close(&stream->store_fd);
    VECTOR_EACH (point, &stream->points)
        free(point->window);
    VECTOR_FREE(&stream->points);
    free(stream);
}

size_t zlib_stream_memory(const struct zlib_stream *stream)
{
    return stream ? sizeof(*stream) + WINDOW_SIZE + 8 * KIB + stream->windows_size : 0;
}

bool zlib_stream_has_store(const struct zlib_stream *stream)
{
    return stream && stream->store_fd >= 0;
}

static void note_restart_point(struct zlib_stream *stream)
{
    uint64_t since_last = stream->output - VECTOR_LAST(&stream->points).output;
    uint8_t window[WINDOW_SIZE];
    uInt size = 0;

    if ((stream->inflater.data_type & (AT_BLOCK_END | IN_LAST_BLOCK)) != AT_BLOCK_END ||
        stream->output < VECTOR_LAST(&stream->points).output || since_last < LEAST_SPACING ||
        since_last < stream->data.unpacked_size / POINT_LIMIT ||
        inflateGetDictionary(&stream->inflater, window, &size) != Z_OK)
        return;

    SCOPED_FREE void *packed = xmalloc(ZSTD_compressBound(size));
    size_t packed_size = ZSTD_compress(packed, ZSTD_compressBound(size), window, size, -1);

    if (ZSTD_isError(packed_size))
        return;
    stream->windows_size += packed_size;
    VECTOR_PUSH(&stream->points, (struct restart_point){
                                     .output = stream->output,
                                     .input = stream->input - stream->inflater.avail_in,
                                     .bit_count = stream->inflater.data_type & UNUSED_BITS,
                                     .window_size = packed_size,
                                     .window = memcpy(xmalloc(packed_size), packed, packed_size),
                                 });
}

static bool restart_at(struct zlib_stream *stream, const struct restart_point *point)
{
    uint8_t window[WINDOW_SIZE];
    uint8_t byte;

    stream->output = point->output;
    stream->input = point->input;
    stream->inflater.avail_in = 0;
    if (inflateReset(&stream->inflater) != Z_OK)
        return false;
    if (!point->window)
        return true;

    size_t size = ZSTD_decompress(window, sizeof(window), point->window, point->window_size);

    return !ZSTD_isError(size) && elf_file_read(stream->data.file, point->input - 1, &byte, 1) &&
           inflatePrime(&stream->inflater, point->bit_count, byte >> (8 - point->bit_count)) ==
               Z_OK &&
           inflateSetDictionary(&stream->inflater, window, (uInt)size) == Z_OK;
}

static bool inflate_exactly(struct zlib_stream *stream, uint8_t *out, size_t size)
{
    z_stream *inflater = &stream->inflater;
    int status = Z_OK;

    inflater->next_out = out;
    inflater->avail_out = (uInt)size;
    while (inflater->avail_out && status == Z_OK && work_limit_allows(stream->data.limit)) {
        uInt room = inflater->avail_out;

        if (!inflater->avail_in) {
            inflater->next_in = stream->pending;
            inflater->avail_in =
                (uInt)packed_data_read(&stream->data, &stream->input, stream->pending, INPUT_STEP);
        }
        status = inflate(inflater, Z_BLOCK);
        stream->output += room - inflater->avail_out;
        stream->inflated += room - inflater->avail_out;
        if (stream->output > stream->furthest)
            stream->furthest = stream->output;
        if (status == Z_OK)
            note_restart_point(stream);
    }
    return inflater->avail_out == 0;
}

static bool seek(struct zlib_stream *stream, uint64_t offset)
{
    const struct restart_point *point =
        &stream->points.items[VECTOR_UPPER_BOUND(&stream->points, output, offset) - 1];
    uint8_t skipped[2 * WINDOW_SIZE];

    if ((!stream->is_positioned || offset < stream->output || point->output > stream->output) &&
        !restart_at(stream, point))
        return false;
    while (stream->output < offset) {
        uint64_t left = offset - stream->output;

        if (!inflate_exactly(stream, skipped, left < sizeof(skipped) ? left : sizeof(skipped)))
            return false;
    }
    return true;
}

static bool inflate_at(struct zlib_stream *stream, uint64_t offset, uint8_t *out, size_t size)
{
    stream->is_positioned = seek(stream, offset) && inflate_exactly(stream, out, size);
    return stream->is_positioned;
}

static bool store_up_to(struct zlib_stream *stream, uint64_t end)
{
    uint8_t piece[2 * WINDOW_SIZE];

    while (stream->stored < end) {
        uint64_t left = end - stream->stored;
        size_t size = left < sizeof(piece) ? (size_t)left : sizeof(piece);

        if (!inflate_at(stream, stream->stored, piece, size) ||
            !fd_write_all(stream->store_fd, piece, size))
            return false;
        stream->stored += size;
    }
    return true;
}

bool zlib_stream_read(struct zlib_stream *stream, uint64_t offset, uint8_t *out, size_t size)
{
    uint64_t repeated = stream->inflated - stream->furthest;

    if (!stream->has_tried_store && repeated > 4 * MIB + stream->furthest / 8) {
        stream->has_tried_store = true;
        stream->store_fd = packed_data_open_store(&stream->data);
    }
    if (stream->store_fd >= 0 && store_up_to(stream, offset + size) &&
        fd_read_at(stream->store_fd, out, size, offset) == size)
        return true;
    /* With a full disk, the restart points still work. */
    fd_close(&stream->store_fd);
    return inflate_at(stream, offset, out, size);
}
