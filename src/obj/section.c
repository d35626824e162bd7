#include "obj/section.h"

#include "base/map.h"
#include "obj/zlib_stream.h"
#include "obj/zstd_stream.h"

#include <stdio.h>

enum {
    /* Small, as most look-ups want a few bytes, and copying the rest is what they cost. */
    BLOCK_SIZE = 2048,
    BLOCK_COUNT = 1536,
    BLOCK_INDEX_BITS = 27,
    LONGEST_RUN = 8, /* of blocks that are read at once */
    STRING_LIMIT = 16384,
    /* Values of `ch_type`. Older C libraries have no name for the second. */
    PACKED_BY_ZLIB = 1,
    PACKED_BY_ZSTD = 2,
    GREATEST_RATIO = 1032, /* that deflate can reach */
};

static const uint64_t SIZE_LIMIT = (uint64_t)BLOCK_SIZE << BLOCK_INDEX_BITS;
static const uint64_t UNPACKED_LIMIT = (uint64_t)4096 * MIB;

struct block {
    uint64_t key;
    bool is_recent;
    uint8_t *bytes;
};

struct section_cache {
    struct block blocks[BLOCK_COUNT];
    struct map by_key;
    size_t hand; /* the next block that may be replaced */
    uint64_t last_section_id;
    struct work_limit limit;
};

struct section {
    struct section_cache *cache;
    uint64_t id;
    uint32_t packing; /* 0 for none */
    struct packed_data data;
    struct zlib_stream *zlib;
    struct zstd_stream *zstd;
    uint64_t run_end; /* of the latest read from the file */
    size_t run_size;
};

struct section_cache *section_cache_new(void)
{
    return xcalloc(1, sizeof(struct section_cache));
}

void section_cache_free(struct section_cache *cache)
{
    for (size_t i = 0; i < BLOCK_COUNT; i++)
        free(cache->blocks[i].bytes);
    map_deinit(&cache->by_key);
    free(cache);
}

struct work_limit *section_cache_limit(struct section_cache *cache)
{
    return &cache->limit;
}

/* The older form is "ZLIB" and a big-endian size; the newer is an Elf_Chdr. */
static bool read_packing(struct section *section, bool is_old_form)
{
    struct packed_data *data = &section->data;
    uint8_t bytes[sizeof(Elf64_Chdr)];
    uint64_t position = data->start;
    size_t word = data->file->is_64_bit ? 8 : 4;
    struct reader reader = reader_of(bytes, packed_data_read(data, &position, bytes, sizeof(bytes)),
                                     is_old_form || data->file->big_endian);

    section->packing = reader_u32(&reader);
    if (is_old_form) {
        section->packing = !reader.failed && memcmp(bytes, "ZLIB", 4) == 0 ? PACKED_BY_ZLIB : 0;
        data->unpacked_size = reader_u64(&reader);
    } else {
        reader_seek(&reader, word);
        data->unpacked_size = reader_uint(&reader, word);
        reader_bytes(&reader, word);
    }
    data->start += reader_position(&reader);
    return !reader.failed && data->unpacked_size <= UNPACKED_LIMIT &&
           (section->packing == PACKED_BY_ZLIB || section->packing == PACKED_BY_ZSTD) &&
           (data->unpacked_size <= 16 * MIB ||
            data->unpacked_size / GREATEST_RATIO <= data->end - data->start);
}

static const struct elf_section *find_header(const struct elf_file *file, const char *prefix,
                                             const char *name)
{
    char full_name[64];

    snprintf(full_name, sizeof(full_name), "%s%s", prefix, name);
    return elf_file_section(file, full_name);
}

static struct section *open_range(struct section_cache *cache, const struct elf_file *file,
                                  uint64_t offset, uint64_t size)
{
    struct section *section = xcalloc(1, sizeof(*section));

    section->cache = cache;
    section->id = ++cache->last_section_id;
    section->data = (struct packed_data){file, offset, offset + size, size, &cache->limit};
    return section;
}

struct section *section_open_file(struct section_cache *cache, const struct elf_file *file)
{
    return open_range(cache, file, 0, file->size < SIZE_LIMIT ? file->size : SIZE_LIMIT);
}

struct section *section_open(struct section_cache *cache, const struct elf_file *file,
                             const char *name)
{
    const struct elf_section *plain = find_header(file, ".", name);
    const struct elf_section *header = plain ? plain : find_header(file, ".z", name);

    if (!header || header->offset > file->size || header->size > file->size - header->offset ||
        header->size > SIZE_LIMIT)
        return NULL;

    struct section *section = open_range(cache, file, header->offset, header->size);

    if ((!plain || (header->flags & SHF_COMPRESSED)) && !read_packing(section, !plain))
        section_close(TAKE(section));
    return section;
}

void section_close(struct section *section)
{
    if (!section)
        return;
    zlib_stream_close(section->zlib);
    zstd_stream_close(section->zstd);
    free(section);
}

uint64_t section_size(const struct section *section)
{
    return section ? section->data.unpacked_size : 0;
}

size_t section_memory(const struct section *section)
{
    return section ? zlib_stream_memory(section->zlib) + zstd_stream_memory(section->zstd) : 0;
}

bool section_holds_descriptor(const struct section *section)
{
    return section && (section->zstd || zlib_stream_has_store(section->zlib));
}

static bool read_uncached(struct section *section, uint64_t offset, uint8_t *out, size_t size)
{
    if (section->packing == PACKED_BY_ZLIB) {
        if (!section->zlib)
            section->zlib = zlib_stream_open(section->data);
        return section->zlib && zlib_stream_read(section->zlib, offset, out, size);
    }
    if (section->packing == PACKED_BY_ZSTD) {
        if (!section->zstd)
            section->zstd = zstd_stream_open(section->data);
        return zstd_stream_read(section->zstd, offset, out, size);
    }
    return elf_file_read(section->data.file, section->data.start + offset, out, size);
}

/* Takes the first block that has not been used since the hand last passed it. */
static struct block *take_block(struct section_cache *cache)
{
    for (;;) {
        struct block *block = &cache->blocks[cache->hand++ % BLOCK_COUNT];

        if (!block->is_recent) {
            map_remove(&cache->by_key, block->key);
            block->key = 0;
            if (!block->bytes)
                block->bytes = xmalloc(BLOCK_SIZE);
            return block;
        }
        block->is_recent = false;
    }
}

static uint64_t key_of(const struct section *section, uint64_t offset)
{
    return section->id << BLOCK_INDEX_BITS | offset / BLOCK_SIZE;
}

static void keep_block(struct section *section, uint64_t start, const uint8_t *bytes, size_t size)
{
    uint64_t key = key_of(section, start);

    if (map_find(&section->cache->by_key, key))
        return;

    struct block *block = take_block(section->cache);

    memcpy(block->bytes, bytes, size);
    block->key = key;
    map_insert(&section->cache->by_key, key)->pointer = block;
}

/* Reads the block at `offset`, and more of those after it the longer that reading goes forwards.
 * A seek in compressed data is dear, so that is always read in whole runs. */
static bool read_run(struct section *section, uint64_t offset)
{
    uint8_t bytes[LONGEST_RUN * BLOCK_SIZE];
    size_t size = section->packing ? sizeof(bytes) : BLOCK_SIZE;
    uint64_t start = offset - offset % size;
    size_t wanted = (size_t)(offset - start) / BLOCK_SIZE;

    if (start == section->run_end && section->run_size >= size)
        size = 2 * section->run_size < sizeof(bytes) ? 2 * section->run_size : sizeof(bytes);
    if (size > section_size(section) - start)
        size = (size_t)(section_size(section) - start);
    if (!read_uncached(section, start, bytes, size))
        return false;
    section->run_end = start + size;
    section->run_size = size;

    size_t count = (size + BLOCK_SIZE - 1) / BLOCK_SIZE;

    /* The wanted one comes last, so that none of the others can take its place. */
    for (size_t i = 1; i <= count; i++) {
        size_t at = (wanted + i) % count * BLOCK_SIZE;

        keep_block(section, start + at, bytes + at,
                   size - at < BLOCK_SIZE ? size - at : BLOCK_SIZE);
    }
    return true;
}

/* The bytes from `offset` to the end of its block, valid until the next read. */
static const uint8_t *bytes_at(struct section *section, uint64_t offset, size_t *size)
{
    if (offset >= section_size(section) || !work_limit_allows(&section->cache->limit))
        return NULL;

    const struct map *by_key = &section->cache->by_key;
    struct block *block = map_get_pointer(by_key, key_of(section, offset));
    uint64_t left = section_size(section) - offset;
    size_t skipped = (size_t)(offset % BLOCK_SIZE);

    if (!block && read_run(section, offset))
        block = map_get_pointer(by_key, key_of(section, offset));
    if (!block)
        return NULL;
    block->is_recent = true;
    *size = left < BLOCK_SIZE - skipped ? (size_t)left : BLOCK_SIZE - skipped;
    return block->bytes + skipped;
}

static bool section_read(struct section *section, uint64_t offset, uint8_t *out, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        const uint8_t *bytes = bytes_at(section, offset + done, &step);

        if (!bytes)
            return false;
        step = step < size - done ? step : size - done;
        memcpy(out + done, bytes, step);
    }
    return true;
}

bool section_read_uint(struct section *section, uint64_t offset, size_t size, uint64_t *value)
{
    uint8_t bytes[8];

    if (!size || size > sizeof(bytes) || !section_read(section, offset, bytes, size))
        return false;

    struct reader reader = reader_of(bytes, size, section->data.file->big_endian);

    *value = reader_uint(&reader, size);
    return true;
}

bool section_read_string(struct section *section, uint64_t offset, struct buffer *out)
{
    for (size_t done = 0, step; done < STRING_LIMIT; done += step) {
        const uint8_t *bytes = bytes_at(section, offset + done, &step);

        if (!bytes) {
            out->size -= done;
            return false;
        }
        step = step < STRING_LIMIT - done ? step : STRING_LIMIT - done;

        size_t length = strnlen((const char *)bytes, step);

        buffer_append(out, bytes, length);
        if (length < step)
            break;
    }
    return true;
}

void cursor_start(struct cursor *cursor, struct section *section, uint64_t offset, uint64_t end)
{
    cursor->section = section;
    cursor->window_start = 0;
    cursor->end = end < section_size(section) ? end : section_size(section);
    cursor->reader = reader_of(cursor->window, 0, section && section->data.file->big_endian);
    cursor_seek(cursor, offset);
}

void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (cursor->reader.failed || offset > cursor->end) {
        reader_fail(&cursor->reader);
        return;
    }
    cursor->window_start = offset;
    cursor->reader = reader_of(cursor->window, 0, cursor->reader.big_endian);
}

void cursor_refill(struct cursor *cursor)
{
    uint64_t position = cursor_position(cursor);

    if (cursor->reader.failed || position + reader_left(&cursor->reader) >= cursor->end)
        return;

    uint64_t left = cursor->end - position;
    /* Most cursors read one short record, so the window starts small. */
    size_t size = 2 * (reader_position(&cursor->reader) + CURSOR_STEP);

    size = size < CURSOR_WINDOW ? size : CURSOR_WINDOW;
    size = size < left ? size : (size_t)left;
    cursor->window_start = position;
    cursor->reader = reader_of(cursor->window, size, cursor->reader.big_endian);
    if (!section_read(cursor->section, position, cursor->window, size))
        reader_fail(&cursor->reader);
}

void cursor_skip_string(struct cursor *cursor)
{
    while (reader_u8(cursor_reader(cursor)) != 0)
        continue;
}
