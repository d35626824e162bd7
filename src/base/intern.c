#include "base/intern.h"

#include "base/hash.h"

enum {
    GROUP_SIZE = 16
};

/* A key size of zero stands for rows that are pointers to strings. */
static const struct row_shape STRING_ROWS = {sizeof(const char *), 0};

/* Stacks, which are by far the most often looked up, have a key of one word. */
static uint64_t word_of(const void *row)
{
    uint64_t word;

    memcpy(&word, row, sizeof(word));
    return word;
}

static uint64_t hash_row(struct row_shape shape, const void *row)
{
    if (shape.key_size == sizeof(uint64_t))
        return hash_u64(word_of(row));
    if (shape.key_size)
        return hash_bytes(row, shape.key_size, 0);

    const char *text = *(const char *const *)row;

    return hash_bytes(text, strlen(text), 0);
}

static bool rows_match(struct row_shape shape, const void *a, const void *b)
{
    if (shape.key_size == sizeof(uint64_t))
        return word_of(a) == word_of(b);
    if (shape.key_size)
        return memcmp(a, b, shape.key_size) == 0;
    return strcmp(*(const char *const *)a, *(const char *const *)b) == 0;
}

/* The bits of a slot that no id needs hold some of the hash, so that few rows need be looked at. */
static uint32_t id_mask(const struct row_index *index)
{
    return UINT32_MAX >> __builtin_clz((uint32_t)index->capacity);
}

static size_t home_of(const struct row_index *index, uint64_t hash)
{
    return (size_t)((hash >> 32) * index->capacity >> 32);
}

/* The slot of the row's key, or the free one where it belongs. */
static uint32_t *probe(const struct row_index *index, const uint8_t *rows, struct row_shape shape,
                       const void *row, uint64_t hash)
{
    uint32_t mask = id_mask(index);

    for (size_t at = home_of(index, hash);; at = at + 1 < index->capacity ? at + 1 : 0) {
        uint32_t slot = index->slots[at];

        if (!slot || ((slot ^ (uint32_t)hash) <= mask &&
                      rows_match(shape, rows + ((slot & mask) - 1) * shape.size, row)))
            return &index->slots[at];
    }
}

/* Adds up to a group of rows, and returns how many. Fetching their slots together hides most of the
 * wait. */
static size_t add_group(struct row_index *index, const uint8_t *rows, size_t first, size_t end,
                        struct row_shape shape)
{
    uint64_t hashes[GROUP_SIZE];
    size_t count = end - first < GROUP_SIZE ? end - first : GROUP_SIZE;

    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_row(shape, rows + (first + i) * shape.size);
        __builtin_prefetch(&index->slots[home_of(index, hashes[i])]);
    }
    for (size_t i = 0; i < count; i++)
        *probe(index, rows, shape, rows + (first + i) * shape.size, hashes[i]) =
            ((uint32_t)hashes[i] & ~id_mask(index)) | ((uint32_t)(first + i) + 1);
    return count;
}

static void drop_outgrown(struct row_index *index)
{
    if (index->outgrown)
        row_index_deinit(index->outgrown);
    free(TAKE(index->outgrown));
}

static void grow(struct row_index *index, size_t count)
{
    struct row_index old = *index;

    *index = (struct row_index){.capacity = count * 2 + 16, .grows_gradually = old.grows_gradually};
    if (old.grows_gradually && old.indexed && !old.outgrown) {
        index->outgrown = memcpy(xmalloc(sizeof(old)), &old, sizeof(old));
        index->indexed = old.indexed;
    } else {
        row_index_deinit(&old);
    }
    index->slots = xcalloc(index->capacity, sizeof(*index->slots));
}

/* The row's id + 1, or 0. */
static uint32_t look_up(const struct row_index *index, const void *rows, struct row_shape shape,
                        const void *row, uint64_t hash)
{
    return *probe(index, rows, shape, row, hash) & id_mask(index);
}

uint32_t row_index_find(struct row_index *index, const void *rows, size_t count,
                        struct row_shape shape, const void *row)
{
    uint64_t hash = hash_row(shape, row);

    if (count >= index->capacity / 4 * 3)
        grow(index, count);
    while (index->indexed < count)
        index->indexed += add_group(index, rows, index->indexed, count, shape);

    uint32_t found = look_up(index, rows, shape, row, hash);

    if (index->outgrown) {
        found = found ? found : look_up(index->outgrown, rows, shape, row, hash);
        index->moved += add_group(index, rows, index->moved, index->outgrown->indexed, shape);
        if (index->moved == index->outgrown->indexed)
            drop_outgrown(index);
    }
    return found ? found - 1 : (uint32_t)count;
}

void row_index_deinit(struct row_index *index)
{
    drop_outgrown(index);
    free(index->slots);
    *index = (struct row_index){0};
}

uint32_t string_table_intern(struct string_table *table, const char *text)
{
    if (table->texts.count == 0)
        VECTOR_PUSH(&table->texts, "");

    uint32_t id =
        row_index_find(&table->index, table->texts.items, table->texts.count, STRING_ROWS, &text);

    if (id == table->texts.count)
        VECTOR_PUSH(&table->texts, arena_strdup(&table->arena, text));
    return id;
}

void string_table_deinit(struct string_table *table)
{
    VECTOR_FREE(&table->texts);
    row_index_deinit(&table->index);
    arena_deinit(&table->arena);
}
