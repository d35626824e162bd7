#include "obj/dwarf.h"

#include "base/hash.h"
#include "obj/dwarf_index.h"
#include "obj/dwarf_names.h"

/* However much else there is, units may take this much. */
static const size_t LEAST_UNIT_MEMORY = 2 * MIB;

struct dwarf {
    struct dwarf_store store;
    struct dwarf_index index;
    /* Of the latest look-up. */
    struct stored_unit *unit;
    struct dwarf_calls found;
    VECTOR(struct dwarf_frame) frames;
};

struct dwarf *dwarf_open(struct section_cache *cache, struct elf_file *file,
                         struct elf_file *shared_file, struct dwarf_finder finder)
{
    struct dwarf_file *sections = dwarf_file_open(cache, file, "");

    if (!sections || !sections->sections[DWARF_INFO]) {
        dwarf_file_close(sections);
        return NULL;
    }

    struct dwarf *dwarf = xcalloc(1, sizeof(*dwarf));

    sections->shared = dwarf_file_open(cache, shared_file, "");
    dwarf->store = (struct dwarf_store){.cache = cache, .finder = finder, .file = sections};
    return dwarf;
}

void dwarf_close(struct dwarf *dwarf)
{
    if (!dwarf)
        return;
    dwarf_store_deinit(&dwarf->store);
    dwarf_index_deinit(&dwarf->index);
    VECTOR_FREE(&dwarf->found.calls);
    VECTOR_FREE(&dwarf->frames);
    free(dwarf);
}

size_t dwarf_memory(const struct dwarf *dwarf)
{
    const struct dwarf_store *store = &dwarf->store;

    return store->unit_memory + dwarf_index_memory(&dwarf->index) + dwarf_file_memory(store->file) +
           dwarf_file_memory(store->file->shared) + dwarf_file_memory(store->package);
}

size_t dwarf_descriptors(const struct dwarf *dwarf)
{
    const struct dwarf_store *store = &dwarf->store;

    return store->split_descriptors + dwarf_file_descriptors(store->file) +
           dwarf_file_descriptors(store->file->shared) + dwarf_file_descriptors(store->package);
}

void dwarf_trim(struct dwarf *dwarf, size_t memory_limit)
{
    size_t fixed = dwarf_memory(dwarf) - dwarf->store.unit_memory;

    dwarf_store_trim(&dwarf->store, memory_limit > fixed + LEAST_UNIT_MEMORY ? memory_limit - fixed
                                                                             : LEAST_UNIT_MEMORY);
}

/* Offsets in one split file mean nothing in another. */
static uint64_t function_id(const struct stored_unit *unit, uint64_t reference)
{
    return reference && unit->split ? hash_combine(hash_u64(unit->key), reference) : reference;
}

/* The line table places the innermost frame, and each inlined call places its caller. */
static void build_frames(struct dwarf *dwarf, uint64_t address)
{
    struct dwarf_lines *lines = dwarf->unit->lines;
    struct dwarf_call place = {.file = UINT32_MAX};

    if (!dwarf_lines_find(lines, address, &place.file, &place.line))
        place = (struct dwarf_call){.file = UINT32_MAX};
    if (!dwarf->found.calls.count)
        VECTOR_PUSH(&dwarf->found.calls, (struct dwarf_call){0});
    VECTOR_EACH (call, &dwarf->found.calls) {
        VECTOR_PUSH(&dwarf->frames,
                    (struct dwarf_frame){function_id(dwarf->unit, call->function),
                                         dwarf_lines_path(lines, place.file), place.line,
                                         dwarf_lines_relative_part(lines, place.file)});
        place = *call;
    }
}

size_t dwarf_find(struct dwarf *dwarf, uint64_t address, bool is_thorough,
                  const struct dwarf_frame **frames)
{
    struct dwarf_store *store = &dwarf->store;
    uint64_t start;

    dwarf->found.calls.count = dwarf->frames.count = 0;
    if (!dwarf_index_find(&dwarf->index, store->file, address, is_thorough, &start))
        return 0;
    dwarf->unit = dwarf_store_get(store, start & ~DWARF_SHARED_BIT);
    if (!dwarf->unit)
        return 0;
    if (!dwarf->unit->lines)
        dwarf->unit->lines = dwarf_lines_open(dwarf->unit->unit);

    struct dwarf_scopes *scopes = dwarf_store_scopes(store, dwarf->unit);

    dwarf_scopes_find(scopes, dwarf_store_entries(store, dwarf->unit), address, &dwarf->found);
    build_frames(dwarf, address);
    *frames = dwarf->frames.items;
    return dwarf->frames.count;
}

bool dwarf_name_of(struct dwarf *dwarf, size_t frame, struct dwarf_name *name)
{
    uint64_t function = dwarf->found.calls.items[frame].function;

    return function && dwarf_names_read(&dwarf->store, dwarf->unit, function, name);
}
