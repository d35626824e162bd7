#include "obj/zstd_stream.h"

#include "base/file.h"

#include <zstd.h>

enum {
    INPUT_STEP = 16384,
    WINDOW_LOG_LIMIT = 23, /* enough for level 19 */
};

/* A section that ends within this is finished at once, which frees the decoder. */
static const size_t FINISHING_DISTANCE = 8 * MIB;

struct zstd_stream {
    struct packed_data data;
    ZSTD_DCtx *decoder; /* NULL after the end, or a failure */
    int fd;
    uint64_t output;
    uint64_t input;
    ZSTD_inBuffer unread;
    uint8_t pending[INPUT_STEP];
};

struct zstd_stream *zstd_stream_open(struct packed_data data)
{
    struct zstd_stream *stream = xcalloc(1, sizeof(*stream));

    stream->data = data;
    stream->input = data.start;
    stream->unread.src = stream->pending;
    stream->fd = packed_data_open_store(&data);
    stream->decoder = stream->fd < 0 ? NULL : ZSTD_createDCtx();
    if (stream->decoder)
        ZSTD_DCtx_setParameter(stream->decoder, ZSTD_d_windowLogMax, WINDOW_LOG_LIMIT);
    return stream;
}

void zstd_stream_close(struct zstd_stream *stream)
{
    if (!stream)
        return;
    ZSTD_freeDCtx(stream->decoder);
    fd_close(&stream->fd);
    free(stream);
}

size_t zstd_stream_memory(const struct zstd_stream *stream)
{
    if (!stream)
        return 0;
    return sizeof(*stream) + (stream->decoder ? ZSTD_sizeof_DCtx(stream->decoder) : 0) +
           (stream->data.unpacked_size <= STORE_IN_MEMORY_LIMIT ? (size_t)stream->output : 0);
}

static bool unpack_some(struct zstd_stream *stream)
{
    uint8_t piece[64 * KIB];
    ZSTD_outBuffer out = {piece, sizeof(piece), 0};

    if (stream->unread.pos == stream->unread.size) {
        stream->unread.pos = 0;
        stream->unread.size =
            packed_data_read(&stream->data, &stream->input, stream->pending, INPUT_STEP);
    }
    if (!work_limit_allows(stream->data.limit) ||
        ZSTD_isError(ZSTD_decompressStream(stream->decoder, &out, &stream->unread)) ||
        !fd_write_all(stream->fd, piece, out.pos))
        return false;
    stream->output += out.pos;
    return stream->output < stream->data.unpacked_size && (out.pos || stream->unread.size);
}

bool zstd_stream_read(struct zstd_stream *stream, uint64_t offset, uint8_t *out, size_t size)
{
    while (stream->decoder && (stream->output < offset + size ||
                               stream->data.unpacked_size - stream->output <= FINISHING_DISTANCE))
        if (!unpack_some(stream))
            ZSTD_freeDCtx(TAKE(stream->decoder));
    return offset + size <= stream->output && fd_read_at(stream->fd, out, size, offset) == size;
}
