/* Many small allocations that are freed together and never move. All zeros is an empty arena. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *newest;
    size_t size; /* bytes taken from the heap */
};

void arena_deinit(struct arena *arena);
#define SCOPED_ARENA(name) CLEANUP(arena_deinit) struct arena name = {0}

/* Zeroed, and aligned for any integer or pointer. */
void *arena_alloc(struct arena *arena, size_t size);
/* A terminated copy of `length` bytes. */
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
/* A copy of `size` bytes, aligned as `arena_alloc` aligns. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

#define ARENA_NEW(arena, type, ...) ((type *)arena_copy(arena, &(type){__VA_ARGS__}, sizeof(type)))
/* The items of a vector, moved where they live as long as the arena. */
#define ARENA_ITEMS(arena, vector)            \
    ((__typeof__((vector)->items))arena_copy( \
        arena, (vector)->items, (vector)->count * sizeof(__typeof__(*(vector)->items))))
