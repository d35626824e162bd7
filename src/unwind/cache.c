#include "unwind/cache.h"

enum {
    BLOCK_SIZE = 1 << BLOCK_BITS,
    /* Real blocks add a few rules; the tables are emptied before one could run out. */
    RULE_RESERVE = 1024,
};

static uint16_t intern_rule(struct unwind_cache *cache, const struct unwind_rule *rule)
{
    if (cache->rules.count == RULE_LIMIT)
        return RULE_ID_NO_INFO;

    size_t count = cache->rules.count;
    uint32_t id = INTERN_ROW(&cache->rule_index, &cache->rules, sizeof(*rule), rule);

    if (id == count)
        cache->tables->rules[id] = *rule;
    return (uint16_t)id;
}

static void add_fixed_rules(struct unwind_cache *cache)
{
    intern_rule(cache, &(struct unwind_rule){.kind = RULE_NO_INFO});
    intern_rule(cache, &(struct unwind_rule){.kind = RULE_GENERATED});
}

void unwind_cache_init(struct unwind_cache *cache, struct unwind_tables *tables,
                       uint32_t row_capacity)
{
    *cache = (struct unwind_cache){.tables = tables, .row_capacity = row_capacity};
    add_fixed_rules(cache);
}

void unwind_cache_deinit(struct unwind_cache *cache)
{
    VECTOR_FREE(&cache->rules);
    row_index_deinit(&cache->rule_index);
}

/* This is also how the rules of objects that nobody maps any more are dropped. A BPF program that
 * is walking meanwhile sees the epoch change, and discards its walk. */
static void empty_tables(struct unwind_cache *cache)
{
    __atomic_add_fetch(&cache->tables->epoch, 1, __ATOMIC_SEQ_CST);
    memset(cache->tables->slots, 0, sizeof(cache->tables->slots));
    unwind_cache_deinit(cache);
    cache->row_count = 0;
    add_fixed_rules(cache);
    __atomic_add_fetch(&cache->tables->epoch, 1, __ATOMIC_SEQ_CST);
}

/* A free slot for the key, with room for a block's rows and rules. */
static uint32_t make_room(struct unwind_cache *cache, uint64_t key)
{
    bool has_room = cache->row_capacity - cache->row_count >= BLOCK_SIZE &&
                    cache->rules.count <= RULE_LIMIT - RULE_RESERVE;

    for (uint32_t probe = 0; has_room && probe < PROBE_LIMIT; probe++)
        if (!cache->tables->slots[unwind_slot_index(key, probe)].key)
            return unwind_slot_index(key, probe);
    empty_tables(cache);
    return unwind_slot_index(key, 0);
}

static void publish(struct unwind_slot *slot, uint64_t key, uint32_t value, uint32_t row_count)
{
    slot->first_row_or_rule = value;
    slot->row_count = row_count;
    __atomic_store_n(&slot->key, key, __ATOMIC_RELEASE);
}

struct block {
    struct unwind_cache *cache;
    struct unwind_row *rows;
    uint32_t count;
};

static void add_row(void *context, uint64_t offset, const struct unwind_rule *rule)
{
    struct block *block = context;
    struct unwind_row row = {offset % BLOCK_SIZE, intern_rule(block->cache, rule)};

    if (block->count && block->rows[block->count - 1].offset >= row.offset)
        row.offset = block->rows[--block->count].offset;
    if (!block->count || block->rows[block->count - 1].rule != row.rule)
        block->rows[block->count++] = row;
}

static uint32_t find_block(struct unwind_cache *cache, struct unwind_source *source,
                           uint64_t offset)
{
    uint64_t key = unwind_block_key(source->number, offset);
    int found = unwind_find_slot(cache->tables, key);

    if (found != RULE_MISSING)
        return (uint32_t)found;

    uint32_t slot = make_room(cache, key);
    uint64_t start = offset - offset % BLOCK_SIZE;
    struct block block = {cache, cache->tables->rows + cache->row_count, 0};

    unwind_source_compile(source, start, start + BLOCK_SIZE, add_row, &block);
    publish(&cache->tables->slots[slot], key, cache->row_count, block.count);
    cache->row_count += block.count;
    return slot;
}

bool unwind_cache_prepare(struct unwind_cache *cache, struct unwind_source *source, uint64_t offset)
{
    if (cache->row_count > cache->row_capacity / 2 || cache->rules.count > RULE_LIMIT / 2)
        return false;
    find_block(cache, source, offset);
    return true;
}

static uint32_t find_inferred(struct unwind_cache *cache, struct unwind_source *source,
                              uint64_t offset, bool follows_instruction)
{
    uint64_t key = unwind_address_key(source->number, offset, follows_instruction);
    int found = unwind_find_slot(cache->tables, key);

    if (found != RULE_MISSING)
        return cache->tables->slots[found].first_row_or_rule;

    struct unwind_slot *slot = &cache->tables->slots[make_room(cache, key)];
    struct unwind_rule rule = unwind_source_infer(
        source, offset + (follows_instruction ? RETURN_STEP : 0), follows_instruction);

    publish(slot, key, intern_rule(cache, &rule), 0);
    return slot->first_row_or_rule;
}

static uint64_t recent_hash(const struct unwind_cache *cache, const struct unwind_source *source,
                            uint64_t offset, bool follows_instruction)
{
    return unwind_recent_hash(unwind_address_key(source->number, offset, follows_instruction),
                              cache->tables->epoch);
}

struct unwind_rule unwind_cache_find(struct unwind_cache *cache, struct unwind_source *source,
                                     uint64_t offset, bool follows_instruction)
{
    int id = unwind_recall(cache->tables, recent_hash(cache, source, offset, follows_instruction));

    if (id != RULE_MISSING)
        return cache->rules.items[id];
    id = unwind_search_block(cache->tables, cache->row_capacity - 1,
                             find_block(cache, source, offset), offset);
    if (id == RULE_ID_NO_INFO)
        id = (int)find_inferred(cache, source, offset, follows_instruction);
    /* The epoch may have moved on meanwhile. */
    unwind_remember(cache->tables, recent_hash(cache, source, offset, follows_instruction),
                    (uint32_t)id);
    return cache->rules.items[id];
}
