#include "import/decoder.h"

#include "base/memory.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

static void advance(struct reader *from, size_t taken, struct decoder_room *to, size_t given)
{
    reader_bytes(from, taken);
    to->at += given;
    to->size -= given;
}

static bool is_gzip(struct reader start)
{
    return reader_uint(&start, 3) == 0x088b1f;
}

static void *open_gzip(void)
{
    const int gzip_header = 16;
    z_stream *stream = xcalloc(1, sizeof(*stream));

    if (inflateInit2(stream, MAX_WBITS + gzip_header) != Z_OK)
        abort();
    return stream;
}

static enum decoding step_gzip(void *state, struct reader *from, struct decoder_room *to)
{
    z_stream *stream = state;

    stream->next_in = from->at;
    stream->avail_in = (uInt)reader_left(from);
    stream->next_out = to->at;
    stream->avail_out = (uInt)to->size;

    int result = inflate(stream, Z_NO_FLUSH);

    advance(from, reader_left(from) - stream->avail_in, to, to->size - stream->avail_out);
    /* Files that were joined by `cat` are one after another. */
    if (result == Z_STREAM_END && inflateReset(stream) == Z_OK)
        return DECODING_AT_BOUNDARY;
    return result == Z_OK || result == Z_BUF_ERROR ? DECODING_GOES_ON : DECODING_FAILED;
}

static void close_gzip(void *state)
{
    inflateEnd(state);
    free(state);
}

static bool is_zstd(struct reader start)
{
    uint32_t magic = reader_u32(&start);

    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void *open_zstd(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();

    if (!context)
        abort();
    return context;
}

static enum decoding step_zstd(void *state, struct reader *from, struct decoder_room *to)
{
    ZSTD_inBuffer in = {from->at, reader_left(from), 0};
    ZSTD_outBuffer out = {to->at, to->size, 0};
    size_t result = ZSTD_decompressStream(state, &out, &in);

    advance(from, in.pos, to, out.pos);
    if (ZSTD_isError(result))
        return DECODING_FAILED;
    return result == 0 ? DECODING_AT_BOUNDARY : DECODING_GOES_ON;
}

static void close_zstd(void *state)
{
    ZSTD_freeDCtx(state);
}

/* What PowerShell makes of `ssh device perf script > file`. */
static bool is_utf16(struct reader start)
{
    uint16_t mark = reader_u16(&start);

    return mark == 0xfeff || mark == 0xfffe;
}

/* Not iconv, which in a static program would load the machine's own converters. */
struct utf16 {
    bool has_read_mark;
    bool is_big_endian;
};

static void *open_utf16(void)
{
    return xcalloc(1, sizeof(struct utf16));
}

static bool is_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit <= 0xdfff;
}

/* Half a pair gives a surrogate. */
static uint32_t read_utf16(struct reader *from)
{
    uint32_t high = reader_u16(from);

    if (high < 0xd800 || high > 0xdbff)
        return high;

    uint32_t low = reader_u16(from);

    return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : high;
}

/* Returns its length, or 0 if there is no room. */
static size_t write_utf8(uint32_t value, const struct decoder_room *to)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = value < 0x80 ? 1 : value < 0x800 ? 2 : value < 0x10000 ? 3 : 4;

    if (length > to->size)
        return 0;
    for (size_t i = length - 1; i > 0; i--, value >>= 6)
        to->at[i] = (uint8_t)(0x80 | (value & 0x3f));
    to->at[0] = (uint8_t)(leads[length] | value);
    return length;
}

static enum decoding step_utf16(void *state, struct reader *from, struct decoder_room *to)
{
    struct utf16 *utf16 = state;

    if (!utf16->has_read_mark)
        *utf16 = (struct utf16){true, reader_u16(from) == 0xfffe};
    while (reader_left(from)) {
        struct reader next = reader_of(from->at, reader_left(from), utf16->is_big_endian);
        uint32_t value = read_utf16(&next);

        if (!next.failed && is_surrogate(value))
            return DECODING_FAILED;

        size_t length = next.failed ? 0 : write_utf8(value, to);

        if (length == 0)
            return DECODING_GOES_ON;
        advance(from, reader_position(&next), to, length);
    }
    return DECODING_AT_BOUNDARY;
}

const struct decoder decoder_zstd = {"zstd", is_zstd, open_zstd, step_zstd, close_zstd};
static const struct decoder decoder_gzip = {"gzip", is_gzip, open_gzip, step_gzip, close_gzip};
static const struct decoder decoder_utf16 = {"UTF-16", is_utf16, open_utf16, step_utf16, free};

const struct decoder *decoder_recognise(struct reader start)
{
    static const struct decoder *const decoders[] = {&decoder_gzip, &decoder_zstd, &decoder_utf16};

    for (size_t i = 0; i < COUNT_OF(decoders); i++)
        if (decoders[i]->recognise(start))
            return decoders[i];
    return NULL;
}
