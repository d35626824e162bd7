/* A growable array of any type. All zeros is an empty vector. Growing moves the items. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

struct string_list {
    VECTOR(const char *) list;
};

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
/* NULL for none. */
void *copy_items(const void *items, size_t count, size_t item_size);

/* NOLINTBEGIN(bugprone-sizeof-expression): items may well be pointers. */
#define VECTOR_RESERVE(vector, needed)                                                          \
    ((needed) > (vector)->capacity                                                              \
         ? (void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (needed), \
                                                sizeof(*(vector)->items)))                      \
         : (void)0)

/* The value may be a compound literal, and may read the vector. */
#define VECTOR_PUSH(vector, ...)                             \
    do {                                                     \
        __typeof__(*(vector)->items) pushed = (__VA_ARGS__); \
        VECTOR_RESERVE(vector, (vector)->count + 1);         \
        (vector)->items[(vector)->count++] = pushed;         \
    } while (0)

/* Sets the count. New items are zero. */
#define VECTOR_RESIZE(vector, new_count)                                    \
    do {                                                                    \
        size_t resized = (new_count);                                       \
        VECTOR_RESERVE(vector, resized);                                    \
        if (resized > (vector)->count)                                      \
            memset((vector)->items + (vector)->count, 0,                    \
                   (resized - (vector)->count) * sizeof(*(vector)->items)); \
        (vector)->count = resized;                                          \
    } while (0)

/* Gives back the room to grow. */
#define VECTOR_FIT(vector)                                                               \
    ((vector)->count ? (void)((vector)->items = xreallocarray(                           \
                                  (vector)->items, (vector)->capacity = (vector)->count, \
                                  sizeof(*(vector)->items)))                             \
                     : (void)0)

/* What `vector` held is forgotten, not freed. */
#define VECTOR_COPY(vector, source)                          \
    ((vector)->capacity = (vector)->count = (source)->count, \
     (void)((vector)->items =                                \
                copy_items((source)->items, (source)->count, sizeof(*(source)->items))))

#define VECTOR_SORT(vector, compare)                                                    \
    ((vector)->count > 1                                                                \
         ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), (compare)) \
         : (void)0)
/* NOLINTEND(bugprone-sizeof-expression) */

#define VECTOR_LAST(vector) ((vector)->items[(vector)->count - 1])

/* `item` points at each element in turn. */
#define VECTOR_EACH(item, vector)                              \
    for (__typeof__(*(vector)->items) *item = (vector)->items; \
         item && item < (vector)->items + (vector)->count; item++)

#define VECTOR_FREE(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* `SCOPED_VECTOR(int) numbers = {0};` */
#define SCOPED_VECTOR(type) SCOPED_FREE VECTOR(type)

/* In a vector sorted by `field`: how many items have a `field` of at most `key`. */
#define VECTOR_UPPER_BOUND(vector, field, key)                  \
    ({                                                          \
        size_t bound_low = 0, bound_high = (vector)->count;     \
        while (bound_low < bound_high) {                        \
            size_t bound_middle = (bound_low + bound_high) / 2; \
            if ((vector)->items[bound_middle].field <= (key))   \
                bound_low = bound_middle + 1;                   \
            else                                                \
                bound_high = bound_middle;                      \
        }                                                       \
        bound_low;                                              \
    })
