#include "obj/dwarf_store.h"

#include "obj/dwarf_split.h"

static const size_t SPLIT_DESCRIPTOR_LIMIT = 24;

static void close_split(struct stored_unit *stored)
{
    dwarf_unit_close(TAKE(stored->split));
    dwarf_file_close(TAKE(stored->split_file));
}

static void free_unit(struct stored_unit *stored)
{
    close_split(stored);
    dwarf_lines_close(stored->lines);
    dwarf_scopes_free(stored->scopes);
    dwarf_unit_close(stored->unit);
    free(stored);
}

void dwarf_store_deinit(struct dwarf_store *store)
{
    MAP_EACH (entry, &store->units)
        free_unit(entry->pointer);
    map_deinit(&store->units);
    VECTOR_FREE(&store->touched);
    dwarf_file_close(store->package);
    dwarf_file_close(store->file->shared);
    dwarf_file_close(store->file);
}

static void recount(struct dwarf_store *store, struct stored_unit *stored)
{
    size_t memory = sizeof(*stored) + dwarf_unit_memory(stored->unit) +
                    dwarf_unit_memory(stored->split) + dwarf_file_memory(stored->split_file) +
                    dwarf_scopes_memory(stored->scopes) + dwarf_lines_memory(stored->lines);
    size_t descriptors = dwarf_file_descriptors(stored->split_file);

    store->unit_memory += memory - stored->counted_memory;
    store->split_descriptors += descriptors - stored->counted_descriptors;
    stored->counted_memory = memory;
    stored->counted_descriptors = descriptors;
}

typedef bool unit_filter(const struct stored_unit *stored);

static bool has_split_file(const struct stored_unit *stored)
{
    return stored->split_file != NULL;
}

static bool has_inlined(const struct stored_unit *stored)
{
    return dwarf_scopes_has_inlined(stored->scopes);
}

/* Never one that the latest look-up used, however large it is. */
static struct stored_unit *least_recent(const struct dwarf_store *store, unit_filter *filter)
{
    struct stored_unit *oldest = NULL;

    MAP_EACH (entry, &store->units) {
        struct stored_unit *stored = entry->pointer;

        if (stored->last_used < (oldest ? oldest->last_used : store->clock) &&
            (!filter || filter(stored)))
            oldest = stored;
    }
    return oldest;
}

void dwarf_store_trim(struct dwarf_store *store, size_t memory_limit)
{
    struct stored_unit *oldest;

    VECTOR_EACH (stored, &store->touched)
        recount(store, *stored);
    while (store->unit_memory > memory_limit && (oldest = least_recent(store, has_inlined))) {
        dwarf_scopes_forget_inlined(oldest->scopes);
        recount(store, oldest);
    }
    while (store->unit_memory > memory_limit && (oldest = least_recent(store, NULL))) {
        store->unit_memory -= oldest->counted_memory;
        store->split_descriptors -= oldest->counted_descriptors;
        map_remove(&store->units, oldest->key);
        free_unit(oldest);
    }
    while (store->split_descriptors > SPLIT_DESCRIPTOR_LIMIT &&
           (oldest = least_recent(store, has_split_file))) {
        close_split(oldest);
        recount(store, oldest);
    }
    store->touched.count = 0;
}

static struct dwarf_file *file_of(const struct dwarf_store *store, uint64_t reference)
{
    return reference & DWARF_SHARED_BIT ? store->file->shared : store->file;
}

struct stored_unit *dwarf_store_get(struct dwarf_store *store, uint64_t key)
{
    struct stored_unit *stored = map_get_pointer(&store->units, key);

    if (!stored) {
        struct dwarf_file *file = file_of(store, key);
        struct dwarf_unit_place place = {.info = key & ~DWARF_SHARED_BIT};
        struct dwarf_unit *unit = file ? dwarf_unit_open(file, place, NULL) : NULL;

        if (!unit)
            return NULL;
        stored = xcalloc(1, sizeof(*stored));
        stored->key = key;
        stored->unit = unit;
        map_insert(&store->units, key)->pointer = stored;
    }
    if (!store->touched.count)
        store->clock++;
    if (stored->last_used != store->clock)
        VECTOR_PUSH(&store->touched, stored);
    stored->last_used = store->clock;
    return stored;
}

struct stored_unit *dwarf_store_follow(struct dwarf_store *store, struct stored_unit *from,
                                       uint64_t reference)
{
    const struct dwarf_unit *entries = dwarf_store_entries(store, from);
    uint64_t shared_bit = reference & DWARF_SHARED_BIT;
    uint64_t offset = reference & ~DWARF_SHARED_BIT;
    struct dwarf_file *file = file_of(store, reference);
    uint64_t start;

    if (shared_bit == (from->key & DWARF_SHARED_BIT) && offset > entries->start &&
        offset < entries->end)
        return from;
    if (entries->skeleton || !file || !dwarf_file_unit_containing(file, offset, &start))
        return NULL;
    return dwarf_store_get(store, start | shared_bit);
}

struct split_search {
    struct dwarf_store *store;
    struct stored_unit *stored;
};

static bool take_split_file(void *context, struct elf_file *candidate)
{
    const struct split_search *search = context;
    struct stored_unit *stored = search->stored;

    stored->split_file = dwarf_file_open(search->store->cache, candidate, ".dwo");
    stored->split = stored->split_file ? dwarf_split_open(stored->split_file, stored->unit) : NULL;
    if (!stored->split)
        close_split(stored);
    return stored->split != NULL;
}

static bool take_package(void *context, struct elf_file *candidate)
{
    const struct split_search *search = context;

    if (!take_split_file(context, candidate))
        return false;
    search->store->package = TAKE(search->stored->split_file);
    return true;
}

static void open_split(struct dwarf_store *store, struct stored_unit *stored)
{
    struct split_search search = {store, stored};
    struct dwarf_finder finder = store->finder;

    if (store->package)
        stored->split = dwarf_split_open(store->package, stored->unit);
    else
        finder.find_split(finder.context, NULL, take_package, &search);

    SCOPED_FREE char *path = stored->split ? NULL : dwarf_split_path(stored->unit);

    if (path)
        finder.find_split(finder.context, path, take_split_file, &search);
    stored->lacks_split = !stored->split;
    /* Any that were scanned before describe a file that is now gone. */
    if (stored->lacks_split)
        dwarf_scopes_free(TAKE(stored->scopes));
}

struct dwarf_unit *dwarf_store_entries(struct dwarf_store *store, struct stored_unit *stored)
{
    if (stored->unit->root.fields[DIE_SPLIT_NAME].kind && !stored->split && !stored->lacks_split)
        open_split(store, stored);
    return stored->split ? stored->split : stored->unit;
}

struct dwarf_scopes *dwarf_store_scopes(struct dwarf_store *store, struct stored_unit *stored)
{
    struct dwarf_unit *entries = dwarf_store_entries(store, stored);

    if (!stored->scopes)
        stored->scopes = dwarf_scopes_scan(entries);
    return stored->scopes;
}
