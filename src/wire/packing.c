#include "wire/packing.h"

/* A device has little memory, and a server has a hundred devices. */
enum {
    WINDOW_LOG = 15,
    TABLE_LOG = 13,
    LEVEL = 6,
    SHORTEST_MATCH = 4,
};

/* With fixed parameters, zstd fails only for lack of memory, which is fatal everywhere. */
static size_t checked(size_t result)
{
    if (ZSTD_isError(result))
        abort();
    return result;
}

void packer_deinit(struct packer *packer)
{
    ZSTD_freeCCtx(TAKE(packer->context));
}

static ZSTD_CCtx *new_compressor(void)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();

    if (!context)
        abort();
    checked(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL));
    checked(ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_LOG));
    checked(ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, TABLE_LOG));
    checked(ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, TABLE_LOG));
    checked(ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, SHORTEST_MATCH));
    return context;
}

void packer_append(struct packer *packer, const void *data, size_t size, bool ends_piece,
                   struct buffer *packed)
{
    ZSTD_inBuffer in = {data, size, 0};
    size_t waiting;

    if (!packer->context)
        packer->context = new_compressor();
    do {
        ZSTD_outBuffer out = {buffer_reserve(packed, 4 * KIB), 4 * KIB, 0};

        waiting = checked(ZSTD_compressStream2(packer->context, &out, &in,
                                               ends_piece ? ZSTD_e_flush : ZSTD_e_continue));
        packed->size += out.pos;
    } while (in.pos < in.size || (ends_piece && waiting > 0));
}

void unpacker_deinit(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(TAKE(unpacker->context));
}

struct error *unpacker_append(struct unpacker *unpacker, const void *piece, size_t size,
                              size_t limit, struct buffer *content)
{
    ZSTD_inBuffer in = {piece, size, 0};
    size_t start = content->size;

    if (!unpacker->context) {
        unpacker->context = ZSTD_createDCtx();
        if (!unpacker->context)
            abort();
        checked(ZSTD_DCtx_setParameter(unpacker->context, ZSTD_d_windowLogMax, WINDOW_LOG));
    }
    for (bool has_more = size > 0; has_more;) {
        ZSTD_outBuffer out = {buffer_reserve(content, 4 * KIB), 4 * KIB, 0};
        size_t result = ZSTD_decompressStream(unpacker->context, &out, &in);

        if (ZSTD_isError(result))
            return error_new("it does not unpack (%s)", ZSTD_getErrorName(result));
        if (content->size - start + out.pos > limit)
            return error_new("it unpacks to more than %zu KiB", limit / KIB);
        content->size += out.pos;
        has_more = in.pos < in.size || out.pos == out.size;
    }
    return NULL;
}
