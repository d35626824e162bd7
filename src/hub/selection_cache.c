#include "hub/selection_cache.h"

#include "hub/parts.h"

enum {
    ENTRY_LIMIT = 16,
    LOADS_AT_ONCE = 4,
    LIFE_PER_LOAD_TIME = 10,
};

#define SIZE_LIMIT (256 * MIB)
#define LONGEST_EARNED_LIFE_NS (60 * NS_PER_SECOND)

struct entry {
    size_t references; /* the list's, and one for each request that waits */
    char *key;
    bool is_ready;
    struct dataset *dataset;
    json_t *facts;
    struct error *error;
    size_t size;
    uint64_t end_ns;
};

struct selection_cache {
    pthread_mutex_t lock;
    pthread_cond_t load_ended;
    VECTOR(struct entry *) entries; /* the one that was asked for last comes last */
    size_t loads;
};

struct selection_cache *selection_cache_new(void)
{
    struct selection_cache *cache = xcalloc(1, sizeof(*cache));

    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->load_ended, NULL);
    return cache;
}

static void entry_release(struct entry *entry)
{
    if (--entry->references > 0)
        return;
    dataset_release(entry->dataset);
    json_decref(entry->facts);
    error_free(entry->error);
    free(entry->key);
    free(entry);
}

void selection_cache_free(struct selection_cache *cache)
{
    VECTOR_EACH (entry, &cache->entries)
        entry_release(*entry);
    VECTOR_FREE(&cache->entries);
    pthread_cond_destroy(&cache->load_ended);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static struct entry *take_out(struct selection_cache *cache, size_t index)
{
    struct entry *entry = cache->entries.items[index];

    cache->entries.count--;
    for (size_t i = index; i < cache->entries.count; i++)
        cache->entries.items[i] = cache->entries.items[i + 1];
    return entry;
}

/* The latest stays whatever its size, since that is the one being looked at. */
static void trim(struct selection_cache *cache)
{
    uint64_t now_ns = clock_now(CLOCK_MONOTONIC);
    size_t count = 0, size = 0;

    for (size_t i = cache->entries.count; i-- > 0;) {
        const struct entry *entry = cache->entries.items[i];
        bool fits = count == 0 || (count < ENTRY_LIMIT && size + entry->size <= SIZE_LIMIT);

        if (!entry->is_ready)
            continue;
        if (fits && !entry->error && now_ns < entry->end_ns) {
            count++;
            size += entry->size;
        } else {
            entry_release(take_out(cache, i));
        }
    }
}

void selection_cache_sweep(struct selection_cache *cache)
{
    HOLD_MUTEX(&cache->lock);

    trim(cache);
}

/* So that steady use of one selection keeps the store busy for only a small part of the time. */
static uint64_t end_of_life(const struct selection_source *source, uint64_t began_ns)
{
    uint64_t now_ns = clock_now(CLOCK_MONOTONIC);
    uint64_t earned_ns = (now_ns - began_ns) * LIFE_PER_LOAD_TIME;

    clock_keep_earlier(&earned_ns, LONGEST_EARNED_LIFE_NS);
    return now_ns + (earned_ns > source->life_ns ? earned_ns : source->life_ns);
}

/* With the lock held, which it gives up meanwhile. */
static void load(struct selection_cache *cache, struct entry *entry,
                 const struct selection_source *source)
{
    while (cache->loads == LOADS_AT_ONCE)
        pthread_cond_wait(&cache->load_ended, &cache->lock);
    cache->loads++;
    pthread_mutex_unlock(&cache->lock);

    uint64_t began_ns = clock_now(CLOCK_MONOTONIC);
    struct dataset *dataset = dataset_new();
    json_t *facts = NULL;
    struct error *error = source->load(source->context, dataset, &facts);

    pthread_mutex_lock(&cache->lock);
    entry->is_ready = true;
    entry->dataset = dataset;
    entry->facts = facts;
    entry->error = error;
    entry->size = dataset_size(dataset);
    entry->end_ns = end_of_life(source, began_ns);
    cache->loads--;
    pthread_cond_broadcast(&cache->load_ended);
}

static struct entry *take_out_by_key(struct selection_cache *cache, const char *key)
{
    for (size_t i = 0; i < cache->entries.count; i++)
        if (strcmp(cache->entries.items[i]->key, key) == 0)
            return take_out(cache, i);
    return NULL;
}

static struct error *copy_of(const struct error *error)
{
    struct error *copy = error_numbered(error->number, error_new("%s", error->message));

    copy->is_usage = error->is_usage;
    return error->hint ? error_hint(copy, "%s", error->hint) : copy;
}

struct error *selection_cache_get(struct selection_cache *cache,
                                  const struct selection_source *source, struct dataset **dataset,
                                  json_t **facts)
{
    HOLD_MUTEX(&cache->lock);

    trim(cache);

    struct entry *entry = take_out_by_key(cache, source->key);
    bool is_new = !entry;

    if (is_new) {
        entry = xmalloc(sizeof(*entry));
        *entry = (struct entry){.references = 1, .key = xstrdup(source->key)};
    }
    VECTOR_PUSH(&cache->entries, entry);
    entry->references++;
    if (is_new)
        load(cache, entry, source);
    while (!entry->is_ready)
        pthread_cond_wait(&cache->load_ended, &cache->lock);

    struct error *error = entry->error ? copy_of(entry->error) : NULL;

    if (!error) {
        *dataset = dataset_retain(entry->dataset);
        *facts = json_deep_copy(entry->facts);
    }
    entry_release(entry);
    trim(cache);
    return error;
}
