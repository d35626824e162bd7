/* The code objects that walks have described, by id. All zeros is an empty table. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/python/shared.h"

struct python_codes {
    struct map by_id;
    size_t memory;
};

/* Its text lasts until the table is next added to. */
struct python_position {
    const char *function;
    const char *file;
    uint32_t line; /* 0 when unknown */
};

void python_codes_deinit(struct python_codes *codes);
/* `size` counts only the data that the chunk has. */
void python_codes_add(struct python_codes *codes, const struct python_chunk *chunk, size_t size);
/* False unless the frame's code has been described in full. */
bool python_codes_find(const struct python_codes *codes, uint64_t frame,
                       struct python_position *position);
/* Whether the code is the interpreter's own, and has no source. */
bool python_codes_is_trampoline(const struct python_codes *codes, uint64_t frame);
