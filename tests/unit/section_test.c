#include "names_support.h"

#include "base/hash.h"
#include "obj/section.h"

#include <fcntl.h>

/* Line N of the section is N in eight digits, so every place says where it is. */
static void assert_reads_anywhere(const char *compression)
{
    const uint64_t line_count = 1200000; /* several times the cache */
    SCOPED_FREE char *command =
        xasprintf("objcopy --compress-debug-sections=%s plain.o packed.o", compression);
    struct section_cache *cache = section_cache_new();
    struct elf_file *file;

    shell(command);
    assert_null(elf_file_open(open("packed.o", O_RDONLY | O_CLOEXEC), &file));

    struct section *section = section_open(cache, file, "debug_str");

    assert_true(file->size < line_count * 9 / 2);
    assert_int_equal(section_size(section), line_count * 9);
    for (uint64_t i = 0; i < 400; i++) {
        SCOPED_BUFFER(text);
        uint64_t line = i == 200 ? line_count - 1 : hash_u64(i) % line_count;

        assert_true(section_read_string(section, line * 9, &text));
        assert_int_equal(strtoull(buffer_string(&text), NULL, 10), line);
    }
    assert_true(section_memory(section) < 2 * MIB);
    section_close(section);
    section_cache_free(cache);
    elf_file_release(file);
}

static void large_compressed_sections_read_in_any_order(void **state)
{
    (void)state;
    shell("seq -f %08.0f 0 1199999 | tr '\\n' '\\0' >data && "
          "printf '.section .debug_str\\n.incbin \"data\"\\n' | as -o plain.o");
    assert_reads_anywhere("zlib");
    assert_reads_anywhere("zstd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(large_compressed_sections_read_in_any_order)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
