#include "base/arena.h"

#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

enum {
    SMALLEST_BLOCK = 1024,
    LARGEST_BLOCK = 64 * 1024,
    ALIGNMENT = 8
};

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t capacity;
    _Alignas(ALIGNMENT) uint8_t data[];
};

static void *take(struct arena *arena, size_t size, size_t alignment)
{
    struct arena_block *block = arena->newest;
    size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;

    if (!block || start > block->capacity || size > block->capacity - start) {
        size_t usual = arena->size < LARGEST_BLOCK ? arena->size + SMALLEST_BLOCK : LARGEST_BLOCK;
        size_t capacity = size > usual ? size : usual;

        block = xmalloc(sizeof(*block) + capacity);
        *block = (struct arena_block){.older = arena->newest, .capacity = capacity};
        arena->newest = block;
        arena->size += capacity;
        start = 0;
    }
    block->used = start + size;
    return block->data + start;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size, ALIGNMENT), 0, size);
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(take(arena, length + 1, 1), text, length);

    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

void arena_deinit(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;

        arena->newest = block->older;
        free(block);
    }
    arena->size = 0;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size ? size : 1);

    return size ? memcpy(copy, data, size) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_strdup(arena, buffer_string(&text));
}
