#include "import/decoder.h"

#include "base/memory.h"

#include <errno.h>
#include <iconv.h>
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

static void *open_utf16(void)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    return (intptr_t)converter == -1 ? NULL : converter;
}

static enum decoding step_utf16(void *state, struct reader *from, struct decoder_room *to)
{
    char *in = (char *)from->at;
    char *out = (char *)to->at;
    size_t in_left = reader_left(from);
    size_t out_left = to->size;

    if (!state)
        return DECODING_FAILED;

    bool is_invalid = iconv(state, &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ;

    advance(from, reader_left(from) - in_left, to, to->size - out_left);
    return is_invalid ? DECODING_FAILED : in_left ? DECODING_GOES_ON : DECODING_AT_BOUNDARY;
}

static void close_utf16(void *state)
{
    if (state)
        iconv_close(state);
}

const struct decoder decoder_zstd = {"zstd", is_zstd, open_zstd, step_zstd, close_zstd};
static const struct decoder decoder_gzip = {"gzip", is_gzip, open_gzip, step_gzip, close_gzip};
static const struct decoder decoder_utf16 = {"UTF-16", is_utf16, open_utf16, step_utf16,
                                             close_utf16};

const struct decoder *decoder_recognise(struct reader start)
{
    static const struct decoder *const decoders[] = {&decoder_gzip, &decoder_zstd, &decoder_utf16};

    for (size_t i = 0; i < COUNT_OF(decoders); i++)
        if (decoders[i]->recognise(start))
            return decoders[i];
    return NULL;
}
