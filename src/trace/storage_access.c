/* Reads and empties a script's maps while its programs go on writing to them. */
#include "base/clock.h"
#include "trace/storage.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH_BYTES = 256 * KIB,
    /* A batch must hold a whole bucket of the hash table. */
    SMALLEST_BATCH = 64,
    GATE_SPINS = 1000,
    GATE_PAUSE_US = 50,
};

/* A writer takes microseconds, unless it was preempted. */
static const uint64_t GATE_PATIENCE_NS = 2 * NS_PER_SECOND;

/* One half of a map, and how the kernel lays out an entry's values when it hands them over. */
struct table {
    const struct script_map *map;
    int fd;
    bool is_array;
    uint32_t copies;
    size_t stride;
};

static struct table current_table(const struct storage *storage, const struct script_map *map)
{
    uint64_t half = map->half_offset ? shared_load(storage_word(storage, map->half_offset)) : 0;
    bool is_per_cpu = map->type == BPF_MAP_TYPE_PERCPU_ARRAY ||
                      map->type == BPF_MAP_TYPE_PERCPU_HASH ||
                      map->type == BPF_MAP_TYPE_LRU_PERCPU_HASH;

    return (struct table){
        .map = map,
        .fd = storage->fds[map->number + half],
        .is_array = map->type == BPF_MAP_TYPE_ARRAY || map->type == BPF_MAP_TYPE_PERCPU_ARRAY,
        .copies = is_per_cpu ? storage->possible_cpus : 1,
        .stride = is_per_cpu ? (map->value_size + 7) & ~7U : map->value_size,
    };
}

static void append_entries(const struct table *table, const uint8_t *keys, const uint8_t *values,
                           size_t count, struct map_snapshot *snapshot)
{
    size_t key_size = table->map->key_size, value_size = table->map->value_size;
    size_t size = count * (key_size + table->copies * value_size);
    uint8_t *out = buffer_reserve(&snapshot->entries, size);

    for (size_t i = 0; i < count; i++) {
        out = mempcpy(out, keys + i * key_size, key_size);
        for (uint32_t copy = 0; copy < table->copies; copy++, values += table->stride)
            out = mempcpy(out, values, value_size);
    }
    snapshot->entries.size += size;
    snapshot->count += count;
}

typedef __typeof__(bpf_map_lookup_batch) batch_function;

static struct error *read_table(const struct table *table, batch_function *read_batch,
                                struct map_snapshot *snapshot)
{
    size_t values_size = table->copies * table->stride;
    size_t batch = BATCH_BYTES / (table->map->key_size + values_size) + SMALLEST_BATCH;
    uint64_t cursor = 0;

    snapshot->entries.size = snapshot->count = 0;
    snapshot->copies = table->copies;
    if (table->fd < 0)
        return NULL;
    if (batch > table->map->capacity)
        batch = table->map->capacity + SMALLEST_BATCH;

    SCOPED_FREE uint8_t *keys = xreallocarray(NULL, batch, table->map->key_size);
    SCOPED_FREE uint8_t *values = xreallocarray(NULL, batch, values_size);

    for (void *start = NULL;; start = &cursor) {
        uint32_t count = (uint32_t)batch;
        int result = read_batch(table->fd, start, &cursor, keys, values, &count, NULL);

        if (result != 0 && result != -ENOENT)
            return error_system(-result, "cannot read the map %s", table->map->name);
        if (count)
            append_entries(table, keys, values, count, snapshot);
        if (result == -ENOENT)
            return NULL;
    }
}

/* An array's entry exists on a CPU if the last word of that copy says so. */
static bool copy_existence(const struct table *table, const uint8_t *values, uint8_t *zeros)
{
    size_t value_size = table->map->value_size, offset = value_size - sizeof(uint64_t);
    uint64_t any = 0;

    for (uint32_t copy = 0; copy < table->copies; copy++) {
        uint64_t word;

        memcpy(&word, values + copy * value_size + offset, sizeof(word));
        if (zeros)
            memcpy(zeros + copy * table->stride + offset, &word, sizeof(word));
        any |= word;
    }
    return any != 0;
}

static struct error *write_zeros(const struct table *table, const struct map_snapshot *snapshot,
                                 bool keeps_keys)
{
    const struct script_map *map = table->map;
    size_t entry_size = map->key_size + (size_t)table->copies * map->value_size;
    SCOPED_FREE uint8_t *zeros = xcalloc(table->copies, table->stride);

    for (size_t i = 0; i < snapshot->count; i++) {
        const uint8_t *key = snapshot->entries.data + i * entry_size;

        if (table->is_array &&
            !copy_existence(table, key + map->key_size, keeps_keys ? zeros : NULL))
            continue;
        if (bpf_map_update_elem(table->fd, key, zeros, BPF_EXIST) != 0 && errno != ENOENT)
            return error_system(errno, "cannot write to the map %s", map->name);
    }
    return NULL;
}

static bool is_empty_now(const struct writer_gate *gate)
{
    uint64_t left = shared_load(&gate->left);

    return left == shared_load(&gate->entered);
}

/* What a writer that outlasts our patience adds is not lost: it appears two switches later. */
static void switch_halves(struct storage *storage, const struct script_map *map)
{
    uint64_t *half = storage_word(storage, map->half_offset);
    uint32_t offset = storage->plan->gates_offset;
    const struct writer_gate *gates = (const void *)storage_word(storage, offset);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + GATE_PATIENCE_NS;

    shared_store(half, !shared_load(half));
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (uint32_t cpu = 0; offset && cpu < storage->possible_cpus; cpu++)
        for (unsigned tries = 1; !is_empty_now(&gates[cpu]); tries++)
            if (tries % GATE_SPINS == 0) {
                if (clock_now(CLOCK_MONOTONIC) > deadline)
                    break;
                usleep(GATE_PAUSE_US);
            }
}

struct error *storage_read(struct storage *storage, const struct script_map *map,
                           struct map_snapshot *snapshot)
{
    struct table table = current_table(storage, map);

    return read_table(&table, bpf_map_lookup_batch, snapshot);
}

struct error *storage_take(struct storage *storage, const struct script_map *map,
                           struct map_snapshot *snapshot)
{
    struct table table = current_table(storage, map);

    if (map->half_offset)
        switch_halves(storage, map);
    if (!table.is_array)
        return read_table(&table, bpf_map_lookup_and_delete_batch, snapshot);
    TRY(read_table(&table, bpf_map_lookup_batch, snapshot));
    return write_zeros(&table, snapshot, false);
}

struct error *storage_zero(struct storage *storage, const struct script_map *map)
{
    struct table table = current_table(storage, map);
    struct map_snapshot snapshot = {0};
    struct error *error = read_table(&table, bpf_map_lookup_batch, &snapshot);

    if (!error)
        error = write_zeros(&table, &snapshot, true);
    buffer_deinit(&snapshot.entries);
    return error;
}
