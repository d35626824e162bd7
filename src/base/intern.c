#include "base/intern.h"

#include "base/hash.h"

#include <stdbool.h>

/* A key size of zero stands for rows that are pointers to strings. */
static const struct row_shape STRING_ROWS = {sizeof(const char *), 0};

static uint64_t hash_row(struct row_shape shape, const void *row)
{
    if (shape.key_size)
        return hash_bytes(row, shape.key_size, 0);

    const char *text = *(const char *const *)row;

    return hash_bytes(text, strlen(text), 0);
}

static bool rows_match(struct row_shape shape, const void *a, const void *b)
{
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

/* After growing, this is every row. Fetching a group's slots together hides most of the wait. */
static void catch_up(struct row_index *index, const uint8_t *rows, size_t count,
                     struct row_shape shape)
{
    uint64_t hashes[16];

    while (index->indexed < count) {
        size_t left = count - index->indexed;
        size_t group = left < COUNT_OF(hashes) ? left : COUNT_OF(hashes);

        for (size_t i = 0; i < group; i++) {
            hashes[i] = hash_row(shape, rows + (index->indexed + i) * shape.size);
            __builtin_prefetch(&index->slots[home_of(index, hashes[i])]);
        }
        for (size_t i = 0; i < group; i++, index->indexed++)
            *probe(index, rows, shape, rows + index->indexed * shape.size, hashes[i]) =
                ((uint32_t)hashes[i] & ~id_mask(index)) | ((uint32_t)index->indexed + 1);
    }
}

uint32_t row_index_find(struct row_index *index, const void *rows, size_t count,
                        struct row_shape shape, const void *row)
{
    if (count >= index->capacity / 4 * 3) {
        row_index_deinit(index);
        index->capacity = count * 2 + 16;
        index->slots = xcalloc(index->capacity, sizeof(*index->slots));
    }
    catch_up(index, rows, count, shape);

    uint32_t slot = *probe(index, rows, shape, row, hash_row(shape, row));

    return slot ? (slot & id_mask(index)) - 1 : (uint32_t)count;
}

void row_index_deinit(struct row_index *index)
{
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
