/* The content of a debug section, compressed or not, read on demand through a cache of blocks. */
#pragma once

#include "base/reader.h"
#include "obj/packed_data.h"

/* A fixed amount of memory that any number of sections share. For one thread at a time. */
struct section_cache;

struct section_cache *section_cache_new(void);
void section_cache_free(struct section_cache *cache);
/* Every read fails once this is exceeded. */
struct work_limit *section_cache_limit(struct section_cache *cache);

struct section;

/* `name` is like "debug_info". NULL when it is missing, which the functions below take as empty.
 * Borrows the cache and the file. */
struct section *section_open(struct section_cache *cache, const struct elf_file *file,
                             const char *name);
/* All the bytes of the file, as if they were a section. */
struct section *section_open_file(struct section_cache *cache, const struct elf_file *file);
void section_close(struct section *section);
uint64_t section_size(const struct section *section);
size_t section_memory(const struct section *section);
bool section_holds_descriptor(const struct section *section);

/* An unsigned integer of 1 to 8 bytes. */
bool section_read_uint(struct section *section, uint64_t offset, size_t size, uint64_t *value);
/* Appends a terminated string, without the terminator. */
bool section_read_string(struct section *section, uint64_t offset, struct buffer *out);

enum {
    CURSOR_WINDOW = 1024,
    CURSOR_STEP = 64,
};

/* Reads a stretch of any length through a small window. A failure shows in `reader.failed`. */
struct cursor {
    struct section *section;
    uint64_t window_start;
    uint64_t end;
    struct reader reader;
    uint8_t window[CURSOR_WINDOW];
};

/* `end` may lie beyond the section. */
void cursor_start(struct cursor *cursor, struct section *section, uint64_t offset, uint64_t end);
void cursor_refill(struct cursor *cursor);
void cursor_seek(struct cursor *cursor, uint64_t offset);
void cursor_skip_string(struct cursor *cursor);

/* A reader that is good for the next CURSOR_STEP bytes. */
static inline struct reader *cursor_reader(struct cursor *cursor)
{
    if (reader_left(&cursor->reader) < CURSOR_STEP)
        cursor_refill(cursor);
    return &cursor->reader;
}

static inline uint64_t cursor_position(const struct cursor *cursor)
{
    return cursor->window_start + reader_position(&cursor->reader);
}

static inline bool cursor_has_more(const struct cursor *cursor)
{
    return !cursor->reader.failed && cursor_position(cursor) < cursor->end;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size <= reader_left(&cursor->reader))
        reader_bytes(&cursor->reader, size);
    else if (size > cursor->end)
        reader_fail(&cursor->reader);
    else
        cursor_seek(cursor, cursor_position(cursor) + size);
}
