/* One zstd frame that never ends, cut into pieces. Each piece can be unpacked as soon as it is
 * here, and may refer to the ones before it. All zeros is ready to use. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <zstd.h>

struct packer {
    ZSTD_CCtx *context;
};

void packer_deinit(struct packer *packer);
/* Appends a piece, or the part of one, to `packed`. */
void packer_append(struct packer *packer, const void *data, size_t size, bool ends_piece,
                   struct buffer *packed);

struct unpacker {
    ZSTD_DCtx *context;
};

void unpacker_deinit(struct unpacker *unpacker);
/* Appends at most `limit` bytes to `content`; a piece that holds more is an error. */
struct error *unpacker_append(struct unpacker *unpacker, const void *piece, size_t size,
                              size_t limit, struct buffer *content) MUST_CHECK;
