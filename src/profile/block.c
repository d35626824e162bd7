#include "profile/block.h"

/* A column of this size repays an entropy table of its own. */
static const size_t OWN_TABLE_SIZE = 200;

void block_writer_deinit(struct block_writer *block)
{
    for (size_t i = 0; i < BLOCK_COLUMN_LIMIT; i++)
        buffer_deinit(&block->columns[i]);
}

void block_put(struct block_writer *block, size_t column, uint64_t value)
{
    uint64_t *reference = &block->references[column];
    uint64_t step = value - *reference;
    uint64_t code = value;

    if (block->layout->codings[column] == CODING_DELTA) {
        code = step << 1 ^ -(step >> 63);
        *reference = value;
    } else if (block->layout->codings[column] == CODING_ID) {
        code = value > *reference ? step * 2 - 1 : value * 2;
        if (value > *reference)
            *reference = value;
    }
    buffer_append_uleb(&block->columns[column], code);
}

static struct error *compress(ZSTD_CCtx *compressor, const struct buffer *part,
                              ZSTD_EndDirective directive, struct buffer *packed)
{
    ZSTD_inBuffer in = {part->data, part->size, 0};
    size_t waiting;

    do {
        size_t room = ZSTD_compressBound(part->size) + KIB;
        ZSTD_outBuffer out = {buffer_reserve(packed, room), room, 0};

        waiting = ZSTD_compressStream2(compressor, &out, &in, directive);
        if (ZSTD_isError(waiting))
            return error_new("cannot compress: %s", ZSTD_getErrorName(waiting));
        packed->size += out.pos;
    } while (in.pos < in.size || (directive != ZSTD_e_continue && waiting > 0));
    return NULL;
}

struct error *block_pack(const struct block_writer *block, ZSTD_CCtx *compressor,
                         struct buffer *packed)
{
    SCOPED_BUFFER(sizes);
    size_t total = 0;

    for (size_t i = 0; i < block->layout->column_count; i++) {
        buffer_append_uleb(&sizes, block->columns[i].size);
        total += block->columns[i].size;
    }
    if (total + sizes.size > BLOCK_SIZE_LIMIT)
        return error_new("a block of it would exceed %zu MiB", BLOCK_SIZE_LIMIT / MIB);

    packed->size = 0;
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 2);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, 16);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 13);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(compressor, total + sizes.size);
    TRY(compress(compressor, &sizes, ZSTD_e_continue, packed));
    for (size_t i = 0; i < block->layout->column_count; i++) {
        bool is_large = block->columns[i].size >= OWN_TABLE_SIZE;

        TRY(compress(compressor, &block->columns[i], is_large ? ZSTD_e_flush : ZSTD_e_continue,
                     packed));
    }
    return compress(compressor, &(struct buffer){0}, ZSTD_e_end, packed);
}

void block_reader_deinit(struct block_reader *block)
{
    buffer_deinit(&block->content);
    ZSTD_freeDCtx(TAKE(block->decompressor));
}

static struct error *decompress(struct block_reader *block, const void *packed, size_t packed_size)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed, packed_size);

    if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN)
        return error_new("a block has no valid header");
    if (size > BLOCK_SIZE_LIMIT)
        return error_new("a block unpacks to more than %zu MiB", BLOCK_SIZE_LIMIT / MIB);
    if (!block->decompressor)
        block->decompressor = ZSTD_createDCtx();
    if (!block->decompressor)
        return error_new("out of memory");

    block->content.size = 0;

    size_t got = ZSTD_decompressDCtx(block->decompressor, buffer_reserve(&block->content, size),
                                     size, packed, packed_size);

    if (ZSTD_isError(got))
        return error_new("a block does not unpack (%s)", ZSTD_getErrorName(got));
    block->content.size = got;
    return NULL;
}

struct error *block_unpack(struct block_reader *block, const struct block_layout *layout,
                           const void *packed, size_t size)
{
    uint64_t sizes[BLOCK_COLUMN_LIMIT] = {0};

    TRY(decompress(block, packed, size));

    struct reader content = reader_of(block->content.data, block->content.size, false);

    block->layout = layout;
    for (size_t i = 0; i < layout->column_count; i++)
        sizes[i] = reader_uleb(&content);
    for (size_t i = 0; i < layout->column_count; i++) {
        block->columns[i] = reader_slice(&content, sizes[i]);
        block->references[i] = 0;
    }
    if (content.failed || reader_left(&content) > 0)
        return error_new("a block's columns do not fill it");
    return NULL;
}

bool block_is_exhausted(const struct block_reader *block)
{
    for (size_t i = 0; i < block->layout->column_count; i++)
        if (block->columns[i].failed || block_has_more(block, i))
            return false;
    return true;
}
