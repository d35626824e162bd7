/* Uses base in the ways where word size and byte order matter, and prints the results. Every
 * architecture must print the same. */
#include "base/buffer.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/reader.h"

#include <inttypes.h>
#include <stdio.h>

static const uint64_t BEYOND_32_BITS = UINT64_C(1) << 32;

static void show(const char *what, uint64_t value)
{
    printf("%s %" PRIx64 "\n", what, value);
}

static void show_reads(bool big_endian)
{
    static const char bytes[] = "the quick brown fox jumps";
    struct reader reader = reader_of(bytes, sizeof(bytes), big_endian);

    show("u16", reader_u16(&reader));
    show("u32", reader_u32(&reader));
    show("u64", reader_u64(&reader));
    show("u24", reader_uint(&reader, 3));
    show("a size that wraps is refused", !reader_bytes(&reader, BEYOND_32_BITS + 1));
}

static void show_leb(void)
{
    SCOPED_BUFFER(buffer);

    buffer_append_uleb(&buffer, UINT64_MAX - 5);
    buffer_append_sleb(&buffer, INT64_MIN + 5);

    struct reader reader = reader_of(buffer.data, buffer.size, false);

    show("hash of the encoding", hash_bytes(buffer.data, buffer.size, 7));
    show("uleb", reader_uleb(&reader));
    show("sleb", (uint64_t)reader_sleb(&reader));
}

static void show_tables(void)
{
    SCOPED_MAP(map);
    CLEANUP(string_table_deinit) struct string_table strings = {0};
    uint64_t digest = 0;

    for (uint64_t i = 0; i < 1000; i++) {
        SCOPED_FREE char *text = xasprintf("%" PRIu64, i * i % 301);

        map_insert(&map, i * BEYOND_32_BITS)->number = string_table_intern(&strings, text);
        map_remove(&map, i / 3 * BEYOND_32_BITS);
    }
    MAP_EACH (entry, &map)
        digest += hash_combine(entry->key, entry->number);
    show("entries", map.count);
    show("digest", digest);
}

int main(void)
{
    show_reads(false);
    show_reads(true);
    show_leb();
    show_tables();
    return 0;
}
