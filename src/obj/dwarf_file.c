#include "obj/dwarf_file.h"

#include <stdio.h>

static const size_t UNIT_LIMIT = 1 << 20;

static const char *const SECTION_NAMES[DWARF_SECTION_COUNT] = {
    [DWARF_INFO] = "info",         [DWARF_ABBREV] = "abbrev",
    [DWARF_STR] = "str",           [DWARF_STR_OFFSETS] = "str_offsets",
    [DWARF_LINE] = "line",         [DWARF_LINE_STR] = "line_str",
    [DWARF_ADDR] = "addr",         [DWARF_RANGES] = "ranges",
    [DWARF_RNGLISTS] = "rnglists", [DWARF_ARANGES] = "aranges",
    [DWARF_CU_INDEX] = "cu_index",
};

static uint64_t find_code_start(const struct elf_file *elf)
{
    uint64_t start = UINT64_MAX;

    VECTOR_EACH (section, &elf->sections)
        if ((section->flags & SHF_EXECINSTR) && section->address < start)
            start = section->address;
    return start;
}

struct dwarf_file *dwarf_file_open(struct section_cache *cache, struct elf_file *elf,
                                   const char *suffix)
{
    if (!elf)
        return NULL;

    struct dwarf_file *file = xcalloc(1, sizeof(*file));
    char name[32];

    file->elf = elf_file_retain(elf);
    file->code_start = find_code_start(elf);
    for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++) {
        snprintf(name, sizeof(name), "debug_%s%s", SECTION_NAMES[i],
                 i == DWARF_CU_INDEX ? "" : suffix);
        file->sections[i] = section_open(cache, elf, name);
    }
    if (!file->sections[DWARF_INFO] && !file->sections[DWARF_STR])
        dwarf_file_close(TAKE(file));
    return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file)
        return;
    for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++)
        section_close(file->sections[i]);
    elf_file_release(file->elf);
    VECTOR_FREE(&file->units);
    free(file);
}

size_t dwarf_file_memory(const struct dwarf_file *file)
{
    size_t size = file ? file->units.capacity * sizeof(struct dwarf_unit_start) : 0;

    for (enum dwarf_section i = 0; file && i < DWARF_SECTION_COUNT; i++)
        size += section_memory(file->sections[i]);
    return size;
}

size_t dwarf_file_descriptors(const struct dwarf_file *file)
{
    size_t count = file != NULL;

    for (enum dwarf_section i = 0; file && i < DWARF_SECTION_COUNT; i++)
        count += section_holds_descriptor(file->sections[i]);
    return count;
}

uint64_t dwarf_read_length(struct cursor *cursor, uint8_t *offset_size)
{
    struct reader *reader = cursor_reader(cursor);
    uint64_t length = reader_u32(reader);

    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = reader_u64(reader);
    if (length > UINT32_MAX || length > cursor->end - cursor_position(cursor))
        reader_fail(reader);
    return reader->failed ? 0 : cursor_position(cursor) + length;
}

static bool find_next_unit(struct dwarf_file *file)
{
    struct cursor cursor;
    uint8_t offset_size;

    cursor_start(&cursor, file->sections[DWARF_INFO], file->units_end, UINT64_MAX);

    uint64_t end = dwarf_read_length(&cursor, &offset_size);

    if (!end || file->units.count == UNIT_LIMIT)
        return false;
    VECTOR_PUSH(&file->units, (struct dwarf_unit_start){file->units_end});
    file->units_end = end;
    return true;
}

bool dwarf_file_unit_at(struct dwarf_file *file, size_t index, uint64_t *start)
{
    while (index >= file->units.count)
        if (!find_next_unit(file))
            return false;
    *start = file->units.items[index].offset;
    return true;
}

bool dwarf_file_unit_containing(struct dwarf_file *file, uint64_t offset, uint64_t *start)
{
    while (offset >= file->units_end)
        if (!find_next_unit(file))
            return false;
    *start = file->units.items[VECTOR_UPPER_BOUND(&file->units, offset, offset) - 1].offset;
    return true;
}

bool dwarf_file_is_live(const struct dwarf_file *file, uint64_t address)
{
    uint64_t highest = file->elf->is_64_bit ? UINT64_MAX : UINT32_MAX;

    return address != 0 && address >= file->code_start && address < highest - 1;
}
