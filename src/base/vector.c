#include "base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 8;

    *capacity = grown > needed ? grown : needed;
    return xreallocarray(items, *capacity, item_size);
}

void *copy_items(const void *items, size_t count, size_t item_size)
{
    return count ? memcpy(xreallocarray(NULL, count, item_size), items, count * item_size) : NULL;
}
