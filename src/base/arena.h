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
