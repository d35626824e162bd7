/* A libFuzzer target for DWARF: lines and inlined functions as the profiler reads them, and types
 * as the tracer does. A second ELF file in the input is the first one's split or shared file. */
#include "in_place.h"
#include "support.h"
#include "type_support.h"

#include "lang/debug_types.h"
#include "obj/dwarf.h"

enum {
    ADDRESS_COUNT = 8
};

static void offer_companion(void *companion, const char *path, dwarf_file_taker *take,
                            void *take_context)
{
    use_text(path);
    if (companion)
        take(take_context, companion);
}

static void read_frames(void *dwarf, uint64_t address)
{
    const struct dwarf_frame *frames;
    struct dwarf_name name = {0};
    size_t count = dwarf_find(dwarf, address, true, &frames);

    for (size_t i = 0; i < count; i++) {
        use_text(frames[i].file);
        if (frames[i].function)
            dwarf_name_of(dwarf, i, &name);
    }
    buffer_deinit(&name.symbol);
    buffer_deinit(&name.rest);
    dwarf_trim(dwarf, address % 8 ? MIB : 0);
}

static void read_lines(struct elf_file *file, struct elf_file *companion)
{
    struct section_cache *cache = section_cache_new();
    struct dwarf *dwarf =
        dwarf_open(cache, file, companion, (struct dwarf_finder){offer_companion, companion});

    if (dwarf)
        each_code_address(file, ADDRESS_COUNT, read_frames, dwarf);
    dwarf_close(dwarf);
    section_cache_free(cache);
}

static void read_function(void *types, uint64_t address)
{
    struct debug_function function;

    if (debug_types_function_at(types, address, &function))
        use_signature(&function.signature);
}

static void read_types(struct elf_file *file, struct elf_file *companion)
{
    SCOPED_ARENA(arena);
    struct debug_types *types = debug_types_open(&arena, file, companion,
                                                 (struct dwarf_finder){offer_companion, companion});
    struct debug_function function;
    const uint64_t *addresses;
    size_t count;

    if (!types)
        return;
    use_type(debug_types_find(types, "sample_t"), TYPE_DEPTH);
    use_type(debug_types_find(types, "enum sample_mood"), TYPE_DEPTH);
    if (debug_types_find_function(types, "other_unit", &function))
        use_signature(&function.signature);
    each_code_address(file, ADDRESS_COUNT, read_function, types);
    error_free(debug_types_find_line(types, "names_other.c", 10, 0, &addresses, &count));
    debug_types_close(types);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *file, *companion = NULL;

    if (failed(elf_file_from_memory(data, size, &file)))
        return 0;

    const uint8_t *second = memmem(data + 1, size - 1, ELFMAG, SELFMAG);

    if (second && failed(elf_file_from_memory(second, (size_t)(data + size - second), &companion)))
        companion = NULL;
    read_lines(file, companion);
    read_types(file, companion);
    elf_file_release(companion);
    elf_file_release(file);
    return 0;
}
