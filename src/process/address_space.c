#include "process/address_space.h"

void address_space_clear(struct address_space *space)
{
    VECTOR_EACH (mapping, &space->mappings)
        code_object_release(mapping->object);
    VECTOR_FREE(&space->mappings);
    space->changes++;
}

void address_space_copy(struct address_space *space, const struct address_space *parent)
{
    address_space_clear(space);
    VECTOR_RESERVE(&space->mappings, parent->mappings.count);
    VECTOR_EACH (mapping, &parent->mappings) {
        struct mapping copy = *mapping;

        code_object_retain(copy.object);
        copy.first_version = 0;
        VECTOR_PUSH(&space->mappings, copy);
    }
}

static bool has_same_content(const struct mapping *a, const struct mapping *b)
{
    return a->kind == b->kind && a->object == b->object &&
           (a->kind != MAPPING_FILE || a->bias == b->bias);
}

static void insert(struct address_space *space, size_t index, struct mapping mapping)
{
    VECTOR_PUSH(&space->mappings, mapping);
    memmove(&space->mappings.items[index + 1], &space->mappings.items[index],
            (space->mappings.count - 1 - index) * sizeof(mapping));
    space->mappings.items[index] = mapping;
}

static void erase(struct address_space *space, size_t index)
{
    code_object_release(space->mappings.items[index].object);
    space->mappings.count--;
    memmove(&space->mappings.items[index], &space->mappings.items[index + 1],
            (space->mappings.count - index) * sizeof(*space->mappings.items));
}

/* Makes `address` a boundary, and returns the index of the first mapping from there on. */
static size_t split_at(struct address_space *space, uint64_t address)
{
    size_t index = VECTOR_UPPER_BOUND(&space->mappings, end, address);

    if (index == space->mappings.count || space->mappings.items[index].start >= address)
        return index;

    struct mapping upper = space->mappings.items[index];

    space->mappings.items[index].end = upper.start = address;
    code_object_retain(upper.object);
    insert(space, index + 1, upper);
    return index + 1;
}

/* JIT compilers change their pages' protection all the time, and each change is reported as a new
 * mapping. Growing the new one over the old keeps what samplers were told about it valid. */
static void absorb_same_content(const struct address_space *space, struct mapping *mapping)
{
    const uint64_t end = mapping->end;

    for (size_t i = VECTOR_UPPER_BOUND(&space->mappings, end, mapping->start);
         i < space->mappings.count && space->mappings.items[i].start < end; i++) {
        const struct mapping *old = &space->mappings.items[i];

        if (!has_same_content(old, mapping))
            continue;
        mapping->start = old->start < mapping->start ? old->start : mapping->start;
        mapping->end = old->end > mapping->end ? old->end : mapping->end;
        mapping->is_wanted |= old->is_wanted;
        if (!mapping->first_version ||
            (old->first_version && old->first_version < mapping->first_version))
            mapping->first_version = old->first_version;
    }
}

void address_space_add(struct address_space *space, struct mapping mapping)
{
    absorb_same_content(space, &mapping);

    size_t first = split_at(space, mapping.start);

    for (size_t last = split_at(space, mapping.end); last > first; last--) {
        const struct mapping *old = &space->mappings.items[last - 1];
        bool is_unchanged = has_same_content(old, &mapping) && old->start == mapping.start &&
                            old->end == mapping.end;

        space->wanted_changed |= old->is_wanted && !is_unchanged;
        erase(space, last - 1);
    }
    insert(space, first, mapping);
    space->changes++;
}

struct mapping *address_space_find(struct address_space *space, uint64_t address)
{
    size_t index = VECTOR_UPPER_BOUND(&space->mappings, end, address);

    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;

    struct mapping *mapping = &space->mappings.items[index];

    if (mapping->object && code_object_load(mapping->object) == OBJECT_IS_NOT_ELF) {
        code_object_release(TAKE(mapping->object));
        mapping->kind = MAPPING_GENERATED;
    }
    return mapping;
}
