/* A plan's maps in the kernel: making them, and reading and emptying the script's own. */
#pragma once

#include "trace/printer.h"

struct storage {
    const struct plan *plan;
    uint32_t possible_cpus;
    int *fds; /* by number; -1 for a map that no code uses */
    size_t ring_size;
    struct trace_state *state; /* shared with running programs */
};

/* It must be closed also after a failure. */
struct error *storage_open(struct storage *storage, const struct plan *plan,
                           uint32_t possible_cpus) MUST_CHECK;
void storage_close(struct storage *storage);

/* The word of the state at one of the plan's offsets. */
static inline uint64_t *storage_word(const struct storage *storage, uint32_t offset)
{
    return (uint64_t *)(void *)storage->state + offset / sizeof(uint64_t);
}

static inline uint64_t shared_load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline void shared_store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_SEQ_CST);
}

/* These two replace what `snapshot` holds. Taking empties the map, and an update that races with it
 * is either in the snapshot or still in the map. */
struct error *storage_read(struct storage *storage, const struct script_map *map,
                           struct map_snapshot *snapshot) MUST_CHECK;
struct error *storage_take(struct storage *storage, const struct script_map *map,
                           struct map_snapshot *snapshot) MUST_CHECK;
/* Keeps the keys. */
struct error *storage_zero(struct storage *storage, const struct script_map *map) MUST_CHECK;
