#include "base/map.h"

#include "base/hash.h"

#include <assert.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    return (size_t)hash_u64(key) & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t slot = home_of(map, key);

    while (map->entries[slot].key != key && map->entries[slot].key != MAP_NO_KEY)
        slot = (slot + 1) & (map->capacity - 1);
    return &map->entries[slot];
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = xcalloc(map->capacity, sizeof(*map->entries));
    for (size_t i = 0; i < map->capacity; i++)
        map->entries[i].key = MAP_NO_KEY;
    MAP_EACH (entry, &old)
        *probe(map, entry->key) = *entry;
    free(old.entries);
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map->count ? probe(map, key) : NULL;

    return entry && entry->key != MAP_NO_KEY ? entry : NULL;
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
    assert(key != MAP_NO_KEY);
    if (map->count >= map->capacity / 4 * 3)
        grow(map);

    struct map_entry *entry = probe(map, key);

    if (entry->key == MAP_NO_KEY) {
        *entry = (struct map_entry){.key = key};
        map->count++;
    }
    return entry;
}

void map_remove(struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);

    if (!entry)
        return;

    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);

    /* Pull back the entries that had probed past the hole, so that no tombstone is needed. */
    for (size_t slot = (hole + 1) & mask; map->entries[slot].key != MAP_NO_KEY;
         slot = (slot + 1) & mask) {
        if (((slot - home_of(map, map->entries[slot].key)) & mask) >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole].key = MAP_NO_KEY;
    map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].key != MAP_NO_KEY)
            return &map->entries[i];
    return NULL;
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
