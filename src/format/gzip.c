#include "format/gzip.h"

#include <limits.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    MEMORY_LEVEL = 8,
    STEP_SIZE = 64 * KIB,
};

static bool run_to_end(z_stream *stream, int (*step)(z_stream *, int), int flush,
                       struct buffer *out)
{
    int status = Z_OK;

    while (status == Z_OK) {
        stream->next_out = buffer_reserve(out, STEP_SIZE);
        stream->avail_out = STEP_SIZE;
        status = step(stream, flush);
        out->size += STEP_SIZE - stream->avail_out;
    }
    return status == Z_STREAM_END;
}

bool gzip_is_packed(const uint8_t *data, size_t size)
{
    return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

bool gzip_pack(const uint8_t *data, size_t size, struct buffer *out)
{
    CLEANUP(deflateEnd) z_stream stream = {.next_in = data, .avail_in = (uInt)size};

    return size <= UINT_MAX &&
           deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK &&
           run_to_end(&stream, deflate, Z_FINISH, out);
}

bool gzip_unpack(const uint8_t *data, size_t size, struct buffer *out)
{
    CLEANUP(inflateEnd) z_stream stream = {.next_in = data, .avail_in = (uInt)size};

    return inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK &&
           run_to_end(&stream, inflate, Z_NO_FLUSH, out);
}
