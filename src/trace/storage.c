/* Makes the maps that a plan's code uses. */
#include "trace/storage.h"

#include "base/file.h"
#include "trace/event_ring.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct map_shape {
    const char *name;
    enum bpf_map_type type;
    uint32_t key_size;
    uint32_t value_size;
    uint32_t capacity;
    uint32_t flags;
};

/* Not through libbpf, which first loads programs to find out what the kernel can do. */
static struct error *create_map(struct map_shape shape, int *fd)
{
    union bpf_attr attributes;

    memset(&attributes, 0, sizeof(attributes));
    attributes.map_type = shape.type;
    attributes.key_size = shape.key_size;
    attributes.value_size = shape.value_size;
    attributes.max_entries = shape.capacity;
    attributes.map_flags = shape.flags;
    snprintf(attributes.map_name, sizeof(attributes.map_name), "%s%s",
             shape.name[0] == '@' ? "AT" : "hl_", shape.name);
    for (char *letter = attributes.map_name; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';

    *fd = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attributes, sizeof(attributes));
    if (*fd < 0)
        return error_system(errno, "cannot create the map %s, of %u entries of %u bytes",
                            shape.name, shape.capacity, shape.key_size + shape.value_size);
    return NULL;
}

static struct map_shape array_of(const char *name, uint32_t count, size_t size, uint32_t flags)
{
    return (struct map_shape){name, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), (uint32_t)size, count,
                              flags};
}

static void mark_used_maps(const struct ebpf_code *code, bool *is_used)
{
    for (size_t i = 0; i < code->count; i++) {
        const struct bpf_insn *instruction = &code->instructions[i];

        if (instruction->code == (BPF_LD | BPF_IMM | BPF_DW) &&
            (instruction->src_reg == BPF_PSEUDO_MAP_FD ||
             instruction->src_reg == BPF_PSEUDO_MAP_VALUE))
            is_used[instruction->imm] = true;
    }
}

static struct error *create_state(struct storage *storage)
{
    size_t size = storage->plan->state_size;
    int *fd = &storage->fds[MAP_STATE];

    TRY(create_map(array_of("state", 1, size, BPF_F_MMAPABLE), fd));

    void *state = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

    if (state == MAP_FAILED)
        return error_system(errno, "cannot map the script's state");
    storage->state = state;
    return NULL;
}

static struct error *create_constants(struct storage *storage)
{
    const struct plan *plan = storage->plan;
    int *fd = &storage->fds[MAP_CONSTANTS];

    TRY(create_map(array_of("constants", 1, plan->constants_size, BPF_F_RDONLY_PROG), fd));
    if (bpf_map_update_elem(*fd, &(uint32_t){0}, plan->constants, BPF_ANY) || bpf_map_freeze(*fd))
        return error_system(errno, "cannot store the script's constants");
    return NULL;
}

static struct error *create_ring(struct storage *storage)
{
    storage->ring_size = event_ring_choose_size(storage->plan);

    struct error *error = create_map((struct map_shape){.name = "events",
                                                        .type = BPF_MAP_TYPE_RINGBUF,
                                                        .capacity = (uint32_t)storage->ring_size},
                                     &storage->fds[MAP_EVENTS]);

    return error && error->number == ENOMEM ? error_hint(error, "lower perf_rb_pages") : error;
}

static struct error *create_script_map(struct storage *storage, const struct script_map *map,
                                       const bool *is_used)
{
    struct map_shape shape = {map->name,       map->type,     map->key_size,
                              map->value_size, map->capacity, 0};
    uint32_t last = map->number + (map->half_offset != 0);
    struct error *error = NULL;

    if (!is_used[map->number] && !is_used[last])
        return NULL;
    for (uint32_t number = map->number; number <= last && !error; number++)
        error = create_map(shape, &storage->fds[number]);
    if (error && (error->number == ENOMEM || error->number == E2BIG))
        return error_hint(error, "lower max_strlen, or %s",
                          map->is_declared ? "the size in its declaration" : "max_map_keys");
    return error;
}

struct error *storage_open(struct storage *storage, const struct plan *plan, uint32_t possible_cpus)
{
    SCOPED_FREE bool *is_used = xcalloc(plan->map_number_count, sizeof(*is_used));
    int *fds = xcalloc(plan->map_number_count, sizeof(*fds));

    *storage = (struct storage){.plan = plan, .possible_cpus = possible_cpus, .fds = fds};
    for (uint32_t i = 0; i < plan->map_number_count; i++)
        fds[i] = -1;
    for (size_t i = 0; i < plan->program_count; i++)
        mark_used_maps(&plan->programs[i].code, is_used);

    TRY(create_state(storage));
    if (is_used[MAP_EVENTS])
        TRY(create_ring(storage));
    if (is_used[MAP_CONSTANTS])
        TRY(create_constants(storage));
    if (is_used[MAP_SCRATCH])
        TRY(create_map(array_of("scratch", SCRATCH_SLOTS * possible_cpus, plan->scratch_size, 0),
                       &fds[MAP_SCRATCH]));
    if (is_used[MAP_PACKETS])
        TRY(create_map((struct map_shape){"packets", BPF_MAP_TYPE_PERF_EVENT_ARRAY,
                                          sizeof(uint32_t), sizeof(uint32_t), possible_cpus, 0},
                       &fds[MAP_PACKETS]));
    for (size_t i = 0; i < plan->map_count; i++)
        TRY(create_script_map(storage, &plan->maps[i], is_used));
    return NULL;
}

void storage_close(struct storage *storage)
{
    if (storage->state)
        munmap(storage->state, storage->plan->state_size);
    for (uint32_t i = 0; storage->fds && i < storage->plan->map_number_count; i++)
        fd_close(&storage->fds[i]);
    free(storage->fds);
    *storage = (struct storage){0};
}
