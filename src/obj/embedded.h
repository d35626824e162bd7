/* The BPF objects that the build links into the program. A static agent holds them compressed. */
#pragma once

#include "base/buffer.h"

struct embedded_object {
    const void *data;
    size_t size;
};

/* The result lasts as long as `storage`, which starts empty and is used only if it is needed. */
struct embedded_object embedded_object_unpack(const char *start, const char *end,
                                              struct buffer *storage);
