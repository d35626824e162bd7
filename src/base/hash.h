/* Fast hashes for tables and content ids. They are the same on every machine, and not secure. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* One-to-one, and every input bit reaches every output bit. */
static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    return hash_u64(hash * 0x9e3779b97f4a7c15 + value + 1);
}

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);
