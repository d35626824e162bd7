#include "compile/printed_types.h"

#include "base/map.h"
#include "compile/checker.h"

enum {
    /* The largest array of bytes is well within this. */
    PART_LIMIT = 2 * VALUE_SIZE_LIMIT,
    DEPTH_LIMIT = 1000,
};

struct extent {
    uint32_t parts; /* stops at PART_LIMIT */
    uint32_t depth;
};

static struct extent extent_of(struct map *known, const struct type *type, unsigned level);

static void add_parts(struct extent *whole, struct extent part, uint32_t count)
{
    uint64_t parts = whole->parts + (uint64_t)part.parts * count;

    whole->parts = parts < PART_LIMIT ? (uint32_t)parts : PART_LIMIT;
    whole->depth = part.depth < whole->depth ? whole->depth : part.depth + 1;
}

static struct extent extent_of_members(struct map *known, const struct members *members,
                                       unsigned level)
{
    const struct map_entry *entry = map_find(known, (uintptr_t)members);
    struct extent whole = {.parts = 1};

    if (entry)
        return (struct extent){(uint32_t)entry->number, (uint32_t)(entry->number >> 32)};
    for (size_t i = 0; i < members->count && whole.parts < PART_LIMIT; i++)
        add_parts(&whole, extent_of(known, members->fields[i].type, level + 1), 1);
    map_insert(known, (uintptr_t)members)->number = (uint64_t)whole.depth << 32 | whole.parts;
    return whole;
}

static struct extent extent_of(struct map *known, const struct type *type, unsigned level)
{
    struct extent whole = {.parts = level < DEPTH_LIMIT ? 1 : PART_LIMIT};

    if (level >= DEPTH_LIMIT)
        return whole;
    if (type->members)
        return extent_of_members(known, type_members(type), level);
    if (type->kind == TYPE_ARRAY && type->length)
        add_parts(&whole, extent_of(known, type->element, level + 1), type->length);
    return whole;
}

static bool is_printable(struct map *known, const struct type *type)
{
    struct extent extent = type ? extent_of(known, type, 0) : (struct extent){0};

    return extent.parts < PART_LIMIT && extent.depth < DEPTH_LIMIT;
}

static struct error *too_large(struct span span, const char *what)
{
    return error_hint(error_at(span, "%s has more than %d members, or nests more than %d deep",
                               what, PART_LIMIT, DEPTH_LIMIT),
                      "use only the members that you need");
}

struct error *check_printed_types(const struct plan *plan)
{
    CLEANUP(map_deinit) struct map known = {0};

    for (size_t i = 0; i < plan->action_count; i++)
        if (!is_printable(&known, plan->actions[i].payload))
            return too_large(plan->actions[i].span, "What this prints");
    for (size_t i = 0; i < plan->map_count; i++)
        if (!is_printable(&known, plan->maps[i].key) || !is_printable(&known, plan->maps[i].value))
            return too_large((struct span){0}, plan->maps[i].name);
    return NULL;
}
