#include "symbol/native_symbols.h"

#include "symbol/object_names.h"

/* With the section cache, these make the budget. */
static const size_t TOTAL_MEMORY_LIMIT = 13 * MIB;
static const size_t FRUGAL_MEMORY_LIMIT = 3 * MIB;
static const size_t OBJECT_MEMORY_LIMIT = 8 * MIB;
static const size_t GENEROUS_MEMORY_LIMIT = 24 * MIB;
static const size_t DESCRIPTOR_LIMIT = 96;
static const size_t GENEROUS_DESCRIPTOR_LIMIT = 512;
static const uint64_t BATCH_TIME_LIMIT = 10 * NS_PER_SECOND;
static const uint64_t TIME_PER_OFFSET = 100 * NS_PER_US;

struct held_object {
    char *identity;
    struct object_names *names;
};

struct native_symbols {
    struct debug_dirs dirs;
    struct section_cache *cache;
    enum name_detail fetched_detail;
    size_t memory_limit;
    size_t descriptor_limit;
    VECTOR(struct held_object) objects; /* the one used longest ago is first */
};

struct request {
    uint64_t offset;
    size_t index;
};

struct native_symbols *native_symbols_new(const char *const *debug_dirs, size_t debug_dir_count)
{
    struct native_symbols *symbols = xcalloc(1, sizeof(*symbols));

    debug_dirs_init(&symbols->dirs, debug_dirs, debug_dir_count);
    symbols->cache = section_cache_new();
    symbols->memory_limit = TOTAL_MEMORY_LIMIT;
    symbols->descriptor_limit = DESCRIPTOR_LIMIT;
    return symbols;
}

void native_symbols_be_frugal(struct native_symbols *symbols)
{
    symbols->memory_limit = FRUGAL_MEMORY_LIMIT;
}

void native_symbols_be_generous(struct native_symbols *symbols)
{
    symbols->memory_limit = GENEROUS_MEMORY_LIMIT;
    symbols->descriptor_limit = GENEROUS_DESCRIPTOR_LIMIT;
}

void native_symbols_use_source(struct native_symbols *symbols, struct debug_source *source,
                               enum patience patience, enum name_detail detail)
{
    symbols->dirs.source = source;
    symbols->dirs.patience = patience;
    symbols->fetched_detail = detail;
}

uint64_t native_symbols_ticket(const struct native_symbols *symbols)
{
    return object_names_ticket(VECTOR_LAST(&symbols->objects).names);
}

static struct held_object take_out(struct native_symbols *symbols, size_t index)
{
    struct held_object *place = &symbols->objects.items[index];
    struct held_object held = *place;

    memmove(place, place + 1, (--symbols->objects.count - index) * sizeof(*place));
    return held;
}

static void drop(struct held_object held)
{
    object_names_close(held.names);
    free(held.identity);
}

void native_symbols_free(struct native_symbols *symbols)
{
    if (!symbols)
        return;
    VECTOR_EACH (held, &symbols->objects)
        drop(*held);
    VECTOR_FREE(&symbols->objects);
    section_cache_free(symbols->cache);
    debug_dirs_deinit(&symbols->dirs);
    free(symbols);
}

void native_symbols_keep_only(struct native_symbols *symbols, const struct map *files)
{
    for (size_t i = symbols->objects.count; i-- > 0;)
        if (!map_find(files, (uintptr_t)object_names_file(symbols->objects.items[i].names)))
            drop(take_out(symbols, i));
}

static struct held_object take_or_open(struct native_symbols *symbols,
                                       const struct native_object *object)
{
    SCOPED_FREE char *identity =
        xasprintf("%s %x", object->identity, elf_file_names_hash(object->file));

    for (size_t i = 0; i < symbols->objects.count; i++) {
        if (strcmp(symbols->objects.items[i].identity, identity) != 0)
            continue;

        struct held_object held = take_out(symbols, i);

        if (!object_names_is_stale(held.names) && !object_names_could_improve(held.names, object))
            return held;
        drop(held);
        break;
    }
    return (struct held_object){TAKE(identity), object_names_open(object, symbols->fetched_detail,
                                                                  &symbols->dirs, symbols->cache)};
}

/* Keeps the most recent objects that fit, and always the last. */
static void keep_within_budget(struct native_symbols *symbols)
{
    size_t memory = 0;
    size_t descriptors = 0;

    for (size_t i = symbols->objects.count; i-- > 0;) {
        const struct object_names *names = symbols->objects.items[i].names;
        size_t with_memory = memory + object_names_memory(names);
        size_t with_descriptors = descriptors + object_names_descriptors(names);

        if (i + 1 < symbols->objects.count &&
            (with_memory > symbols->memory_limit || with_descriptors > symbols->descriptor_limit)) {
            drop(take_out(symbols, i));
            continue;
        }
        memory = with_memory;
        descriptors = with_descriptors;
    }
}

static int compare_requests(const void *a, const void *b)
{
    return COMPARE(((const struct request *)a)->offset, ((const struct request *)b)->offset);
}

bool native_symbols_resolve(struct native_symbols *symbols, const struct native_object *object,
                            const uint64_t *offsets, size_t count, enum name_detail detail,
                            resolution_sink *sink, void *context)
{
    SCOPED_VECTOR(struct request) requests = {0};
    struct held_object held = take_or_open(symbols, object);

    VECTOR_PUSH(&symbols->objects, held);
    /* In order of address, units come one after another and sections are read forwards. */
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&requests, (struct request){offsets[i], i});
    VECTOR_SORT(&requests, compare_requests);
    *section_cache_limit(symbols->cache) =
        work_limit_of(BATCH_TIME_LIMIT + count * TIME_PER_OFFSET);
    VECTOR_EACH (request, &requests) {
        struct resolution resolution = object_names_resolve(held.names, request->offset, detail);

        sink(context, request->index, &resolution);
        object_names_trim(held.names, OBJECT_MEMORY_LIMIT);
    }
    keep_within_budget(symbols);
    return !object_names_is_stale(held.names) && !object_names_has_given_up(held.names);
}
