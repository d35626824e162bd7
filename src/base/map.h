/* A hash map from 64-bit keys to numbers or pointers. All zeros is an empty map. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* The one key that cannot be stored. */
#define MAP_NO_KEY UINT64_MAX

struct map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity; /* zero or a power of two */
};

void map_deinit(struct map *map);
#define SCOPED_MAP(name) CLEANUP(map_deinit) struct map name = {0}

/* Entries move when any is inserted or removed. */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* The key's entry, which is added with a zero value if it is new. */
struct map_entry *map_insert(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);

    return entry ? entry->pointer : NULL;
}

/* The entry after `previous`, or the first for NULL. The order is arbitrary. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);
#define MAP_EACH(entry, table) \
    for (struct map_entry *entry = map_next(table, NULL); entry; entry = map_next(table, entry))
