#include "base/hash.h"

#include "base/reader.h"

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
    struct reader reader = reader_of(data, size, false);
    uint64_t hash = seed ^ size;

    while (reader_left(&reader) >= 8) {
        hash = (hash ^ reader_u64(&reader)) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash_combine(hash, reader_uint(&reader, reader_left(&reader)));
}
