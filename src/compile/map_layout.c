#include "compile/map_layout.h"

#include "compile/emitter.h"

static struct error *apply_declaration(const struct map_declaration *declaration,
                                       struct script_map *map)
{
    static const struct {
        const char *name;
        enum bpf_map_type type;
        bool is_per_cpu;
    } kinds[] = {
        {"hash", BPF_MAP_TYPE_HASH, false},
        {"lruhash", BPF_MAP_TYPE_LRU_HASH, false},
        {"percpuhash", BPF_MAP_TYPE_PERCPU_HASH, true},
        {"percpulruhash", BPF_MAP_TYPE_LRU_PERCPU_HASH, true},
    };
    size_t i = 0;

    while (i < COUNT_OF(kinds) && strcasecmp(kinds[i].name, declaration->kind) != 0)
        i++;
    if (i == COUNT_OF(kinds))
        return error_hint(
            error_at(declaration->span, "Invalid bpf map type: %s", declaration->kind),
            "it can be hash, lruhash, percpuhash or percpulruhash");
    if (!declaration->capacity || declaration->capacity > UINT32_MAX)
        return error_at(declaration->span, "A map holds from 1 to %u entries", UINT32_MAX);
    if (map->value && kinds[i].is_per_cpu != type_is_aggregation(map->value))
        return error_hint(error_at(declaration->span, "Incompatible map types: %s cannot be a %s",
                                   map->name, declaration->kind),
                          "count(), hist() and the like need a per-CPU map, and nothing else can "
                          "use one: declare it as %s",
                          kinds[i ^ 2].name);
    if (map->key) {
        map->type = kinds[i].type;
        map->capacity = (uint32_t)declaration->capacity;
        map->is_declared = true;
    }
    return NULL;
}

static void choose_layout(const struct config *config, struct script_map *map)
{
    bool is_per_cpu = type_is_aggregation(map->value);

    map->value_size = padded(map->value->size ? map->value->size : 1);
    if (map->key) {
        map->type = is_per_cpu ? BPF_MAP_TYPE_PERCPU_HASH : BPF_MAP_TYPE_HASH;
        map->key_size = padded(map->key->size ? map->key->size : 1) + (map->bucket_count ? 8 : 0);
        map->capacity = (uint32_t)config->max_map_keys;
    } else {
        map->type = is_per_cpu ? BPF_MAP_TYPE_PERCPU_ARRAY : BPF_MAP_TYPE_ARRAY;
        map->key_size = sizeof(uint32_t);
        map->value_size += 8;
        map->capacity = map->bucket_count ? map->bucket_count : 1;
    }
}

static uint32_t take_state(struct plan *plan, size_t size)
{
    plan->state_size += (uint32_t)size;
    return plan->state_size - (uint32_t)size;
}

static struct error *lay_out(struct checker *checker, struct map_use *use, struct plan *plan)
{
    struct script_map *map = &use->map;

    if (!map->value && !use->declaration)
        return error_hint(error_at(use->span, "Undefined map: %s", map->name),
                          "nothing is ever stored in it");
    if (map->value)
        choose_layout(checker->config, map);
    if (use->declaration)
        TRY(apply_declaration(use->declaration, map));
    if (!map->value) {
        warn_at(checker->options->warnings, use->span, "Unused map: %s", map->name);
        return NULL;
    }
    map->number = plan->map_number_count++;
    map->drops_offset = take_state(plan, 8);
    if (use->is_drained) {
        plan->map_number_count++;
        map->half_offset = take_state(plan, 8);
        if (!plan->gates_offset) {
            take_state(plan, -plan->state_size % sizeof(struct writer_gate));
            plan->gates_offset =
                take_state(plan, checker->target->possible_cpus * sizeof(struct writer_gate));
        }
    }
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct map_use *const *)a)->map.name, (*(struct map_use *const *)b)->map.name);
}

struct error *lay_out_maps(struct checker *checker, struct plan *plan)
{
    struct script_map *maps =
        arena_alloc(checker->arena, (checker->maps.count + 1) * sizeof(*maps));

    plan->maps = maps;
    VECTOR_SORT(&checker->maps, compare_names);
    VECTOR_EACH (use, &checker->maps) {
        TRY(lay_out(checker, *use, plan));
        if ((*use)->map.value) {
            (*use)->planned = &maps[plan->map_count];
            maps[plan->map_count++] = (*use)->map;
        }
    }
    return NULL;
}
