#include "service/binary_index.h"

#include "base/text.h"
#include "obj/dwarf_lines.h"
#include "obj/elf_symbols.h"

static const size_t PATH_COUNT_LIMIT = 250000;
static const uint64_t UNIT_TIME_LIMIT_NS = 10 * NS_PER_SECOND;

static void count_function(void *context, const char *name, const Elf64_Sym *entry)
{
    (void)name;
    *(size_t *)context += ELF64_ST_TYPE(entry->st_info) == STT_FUNC;
}

static size_t count_functions(struct elf_file *file)
{
    struct elf_symbols *table = elf_symbols_open(file, SHT_SYMTAB);
    size_t count = 0;

    if (!table)
        table = elf_symbols_open(file, SHT_DYNSYM);
    if (table)
        elf_symbols_each(table, count_function, &count);
    elf_symbols_close(table);
    return count;
}

static void add_paths(struct binary_index *index, const struct dwarf_unit *unit)
{
    struct dwarf_lines *lines = dwarf_lines_open(unit);

    for (uint32_t i = 0; i < dwarf_lines_file_count(lines); i++) {
        const char *path = dwarf_lines_path(lines, i);

        if (path && !strstr(path, "<built-in>") && index->paths.texts.count < PATH_COUNT_LIMIT)
            string_table_intern(&index->paths, path);
    }
    dwarf_lines_close(lines);
}

void binary_index_read(struct binary_index *index, struct elf_file *file,
                       const atomic_bool *is_cancelled)
{
    struct section_cache *cache = section_cache_new();
    struct dwarf_file *dwarf = dwarf_file_open(cache, file, "");
    struct dwarf_unit_place place = {0};

    index->symbol_count = count_functions(file);
    string_table_intern(&index->paths, "");
    for (size_t i = 0; dwarf && dwarf->sections[DWARF_INFO] && !*is_cancelled; i++) {
        *section_cache_limit(cache) = work_limit_of(UNIT_TIME_LIMIT_NS);
        if (!dwarf_file_unit_at(dwarf, i, &place.info))
            break;

        struct dwarf_unit *unit = dwarf_unit_open(dwarf, place, NULL);

        if (unit)
            add_paths(index, unit);
        dwarf_unit_close(unit);
    }
    dwarf_file_close(dwarf);
    section_cache_free(cache);

    /* Nothing is looked up again. The empty string stays first. */
    row_index_deinit(&index->paths.index);
    VECTOR_SORT(&index->paths.texts, text_compare);
    index->files = index->paths.texts.items + 1;
    index->file_count = index->paths.texts.count - 1;
}

void binary_index_deinit(struct binary_index *index)
{
    string_table_deinit(&index->paths);
}
