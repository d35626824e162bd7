/* A block: columns of variable-length numbers, compressed together. Like values lie side by side
 * and each column has a coding that makes them small, which is what keeps recordings small. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"

#include <zstd.h>

#define BLOCK_SIZE_LIMIT (64 * MIB) /* before compression */

enum column_coding {
    CODING_PLAIN,
    CODING_DELTA, /* the signed difference from the value before */
    CODING_ID,    /* 32 bits: odd for a step above the highest so far, even for a value itself */
};

enum {
    BLOCK_COLUMN_LIMIT = 24
};

struct block_layout {
    size_t column_count;
    enum column_coding codings[BLOCK_COLUMN_LIMIT];
};

struct block_writer {
    const struct block_layout *layout;
    struct buffer columns[BLOCK_COLUMN_LIMIT];
    uint64_t references[BLOCK_COLUMN_LIMIT]; /* the previous or the highest value */
};

void block_writer_deinit(struct block_writer *block);
#define SCOPED_BLOCK_WRITER(name, its_layout) \
    CLEANUP(block_writer_deinit) struct block_writer name = {.layout = (its_layout)}

void block_put(struct block_writer *block, size_t column, uint64_t value);
/* Replaces the content of `packed`. */
struct error *block_pack(const struct block_writer *block, ZSTD_CCtx *compressor,
                         struct buffer *packed) MUST_CHECK;

/* All zeros is ready to unpack one block after another. */
struct block_reader {
    const struct block_layout *layout;
    struct reader columns[BLOCK_COLUMN_LIMIT];
    uint64_t references[BLOCK_COLUMN_LIMIT];
    struct buffer content;
    ZSTD_DCtx *decompressor;
};

void block_reader_deinit(struct block_reader *block);
struct error *block_unpack(struct block_reader *block, const struct block_layout *layout,
                           const void *packed, size_t size) MUST_CHECK;
/* Whether every column was read exactly to its end. */
bool block_is_exhausted(const struct block_reader *block);

static inline bool block_has_more(const struct block_reader *block, size_t column)
{
    return reader_left(&block->columns[column]) > 0;
}

static inline uint64_t block_get(struct block_reader *block, size_t column)
{
    uint64_t code = reader_uleb(&block->columns[column]);
    uint64_t *reference = &block->references[column];

    switch (block->layout->codings[column]) {
    case CODING_DELTA:
        return *reference += code >> 1 ^ -(code & 1);
    case CODING_ID:
        return code & 1 ? *reference += (code >> 1) + 1 : code >> 1;
    default:
        return code;
    }
}

/* A value that does not fit fails its column. */
static inline uint32_t block_get_u32(struct block_reader *block, size_t column)
{
    uint64_t value = block_get(block, column);

    if (value > UINT32_MAX)
        reader_fail(&block->columns[column]);
    return (uint32_t)value;
}
