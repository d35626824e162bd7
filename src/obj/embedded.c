#include "obj/embedded.h"

#include <stdlib.h>
#include <zstd.h>

struct embedded_object embedded_object_unpack(const char *start, const char *end,
                                              struct buffer *storage)
{
    size_t stored_size = (size_t)(end - start);
    unsigned long long size = ZSTD_getFrameContentSize(start, stored_size);

    if (size == ZSTD_CONTENTSIZE_ERROR)
        return (struct embedded_object){start, stored_size};
    /* These are our own bytes, so only a lack of memory can fail. */
    storage->size = ZSTD_decompress(buffer_reserve(storage, size), size, start, stored_size);
    if (storage->size != size)
        abort();
    return (struct embedded_object){storage->data, storage->size};
}
