#include "obj/dwarf_split.h"

#include <dwarf.h>

enum {
    INDEX_HEADER_SIZE = 16,
    COLUMN_LIMIT = 16,
    PROBE_LIMIT = 4096,
};

/* `.debug_cu_index`: a hash table from ids to rows, then a row of offsets for each unit. */
struct package_index {
    struct section *section;
    uint64_t column_count;
    uint64_t slot_count;
};

/* Rows count from 1. */
static uint64_t find_row(const struct package_index *index, uint64_t id)
{
    uint64_t rows = INDEX_HEADER_SIZE + 8 * index->slot_count;
    uint64_t stride = (id >> 32 & (index->slot_count - 1)) | 1;

    for (uint64_t probe = 0; probe < index->slot_count && probe < PROBE_LIMIT; probe++) {
        uint64_t slot = (id + probe * stride) & (index->slot_count - 1);
        uint64_t slot_id;
        uint64_t row;

        if (!section_read_uint(index->section, INDEX_HEADER_SIZE + 8 * slot, 8, &slot_id) ||
            !section_read_uint(index->section, rows + 4 * slot, 4, &row) || !row)
            return 0;
        if (slot_id == id)
            return row;
    }
    return 0;
}

/* Row 0 says which section each column is for. */
static uint64_t read_cell(const struct package_index *index, uint64_t row, uint64_t column)
{
    uint64_t table = INDEX_HEADER_SIZE + 12 * index->slot_count;
    uint64_t value = 0;

    section_read_uint(index->section, table + 4 * (row * index->column_count + column), 4, &value);
    return value;
}

static uint64_t offset_in(const struct package_index *index, uint64_t row, uint64_t section_id)
{
    for (uint64_t column = 0; column < index->column_count; column++)
        if (read_cell(index, 0, column) == section_id)
            return read_cell(index, row, column);
    return 0;
}

static bool find_in_package(struct section *section, uint64_t id, struct dwarf_unit_place *place)
{
    struct package_index index = {.section = section};

    if (!section_read_uint(section, 4, 4, &index.column_count) ||
        !section_read_uint(section, 12, 4, &index.slot_count) || index.column_count > COLUMN_LIMIT)
        return false;

    uint64_t row = find_row(&index, id);

    *place = (struct dwarf_unit_place){
        .info = offset_in(&index, row, DW_SECT_INFO),
        .abbreviations = offset_in(&index, row, DW_SECT_ABBREV),
        .string_offsets = offset_in(&index, row, DW_SECT_STR_OFFSETS),
        .range_lists = offset_in(&index, row, DW_SECT_RNGLISTS),
    };
    return row != 0;
}

static struct dwarf_unit *open_matching(struct dwarf_file *file, struct dwarf_unit_place place,
                                        const struct dwarf_unit *skeleton)
{
    struct dwarf_unit *unit = dwarf_unit_open(file, place, skeleton);

    if (unit && unit->split_id != skeleton->split_id)
        dwarf_unit_close(TAKE(unit));
    return unit;
}

struct dwarf_unit *dwarf_split_open(struct dwarf_file *file, const struct dwarf_unit *skeleton)
{
    struct section *index = file->sections[DWARF_CU_INDEX];
    struct dwarf_unit_place place = {0};
    struct dwarf_unit *unit = NULL;

    if (index)
        return find_in_package(index, skeleton->split_id, &place)
                   ? open_matching(file, place, skeleton)
                   : NULL;
    for (size_t i = 0; !unit && dwarf_file_unit_at(file, i, &place.info); i++)
        unit = open_matching(file, place, skeleton);
    return unit;
}

char *dwarf_split_path(const struct dwarf_unit *skeleton)
{
    SCOPED_BUFFER(name);
    SCOPED_BUFFER(path);
    const struct dwarf_value *fields = skeleton->root.fields;

    if (!dwarf_unit_string(skeleton, fields[DIE_SPLIT_NAME], DWARF_INFO, &name))
        return NULL;
    if (buffer_string(&name)[0] != '/' &&
        dwarf_unit_string(skeleton, fields[DIE_DIRECTORY], DWARF_INFO, &path))
        buffer_append_byte(&path, '/');
    buffer_append(&path, name.data, name.size);
    return buffer_take_string(&path);
}
