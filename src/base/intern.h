/* Interning: equal values get one small id, counted up from 0 in order of first appearance. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* Finds the rows of a vector by their content, at about six bytes a row. All zeros is empty. */
struct row_index {
    uint32_t *slots; /* row id + 1 below some bits of its hash, or 0 */
    size_t capacity;
    size_t indexed; /* rows pushed without interning are indexed at the next look-up */

    /* With this set, no one look-up pays for growing. The outgrown index still answers for the rows
     * that have not been moved from it, a few at each look-up. */
    bool grows_gradually;
    struct row_index *outgrown;
    size_t moved;
};

void row_index_deinit(struct row_index *index);

struct row_shape {
    size_t size;
    size_t key_size; /* this many leading bytes are the key, and hold no padding */
};

/* The id of the row with the key of `row`, or `count` if there is none. */
uint32_t row_index_find(struct row_index *index, const void *rows, size_t count,
                        struct row_shape shape, const void *row);

/* The id of the row in `vector` that has the key of `*row`, which is pushed if it is new. */
#define INTERN_ROW(index, vector, key_size, row)                                             \
    ({                                                                                       \
        uint32_t row_id = row_index_find(index, (vector)->items, (vector)->count,            \
                                         (struct row_shape){sizeof(*(row)), key_size}, row); \
        if (row_id == (vector)->count)                                                       \
            VECTOR_PUSH(vector, *(row));                                                     \
        row_id;                                                                              \
    })

/* Strings, which never move. Id 0 is the empty string. All zeros is an empty table. */
struct string_table {
    VECTOR(const char *) texts;
    struct row_index index;
    struct arena arena;
};

void string_table_deinit(struct string_table *table);
uint32_t string_table_intern(struct string_table *table, const char *text);

static inline const char *string_table_text(const struct string_table *table, uint32_t id)
{
    return id ? table->texts.items[id] : "";
}
