#include "obj/dwarf_index.h"

#include "obj/dwarf_ranges.h"

enum {
    FIRST_STEP = 32,
    LISTED_LIMIT = 1 << 18,
};

void dwarf_index_deinit(struct dwarf_index *index)
{
    range_table_deinit(&index->listed);
    range_table_deinit(&index->unlisted);
    VECTOR_FREE(&index->units);
    map_deinit(&index->listed_units);
}

size_t dwarf_index_memory(const struct dwarf_index *index)
{
    return range_table_memory(&index->listed) + range_table_memory(&index->unlisted) +
           index->units.capacity * sizeof(uint64_t) +
           index->listed_units.capacity * sizeof(struct map_entry);
}

static bool read_arange_set(struct dwarf_index *index, const struct dwarf_file *file,
                            struct cursor *cursor)
{
    uint64_t start = cursor_position(cursor);
    uint8_t offset_size;
    uint64_t end = dwarf_read_length(cursor, &offset_size);
    struct reader *reader = cursor_reader(cursor);
    uint16_t version = reader_u16(reader);
    uint64_t unit = reader_uint(reader, offset_size);
    size_t size = reader_u8(reader);

    if (reader_u8(reader) != 0 || version != 2 || (size != 4 && size != 8) || unit == MAP_NO_KEY)
        return false;
    cursor_skip(cursor, (start - cursor_position(cursor)) % (2 * size));
    while (cursor_has_more(cursor) && cursor_position(cursor) + 2 * size <= end) {
        uint64_t address = reader_uint(cursor_reader(cursor), size);
        uint64_t length = reader_uint(reader, size);

        if (dwarf_file_is_live(file, address))
            range_table_add_padded(&index->listed, address, address + length,
                                   (uint32_t)index->units.count);
    }
    VECTOR_PUSH(&index->units, unit);
    map_insert(&index->listed_units, unit);
    if (cursor_position(cursor) != end)
        cursor_seek(cursor, end);
    return cursor_has_more(cursor);
}

static void read_aranges(struct dwarf_index *index, const struct dwarf_file *file)
{
    struct cursor cursor;

    index->has_read_aranges = true;
    cursor_start(&cursor, file->sections[DWARF_ARANGES], 0, UINT64_MAX);
    while (index->units.count < LISTED_LIMIT && read_arange_set(index, file, &cursor))
        continue;
}

static bool add_unlisted(void *context, uint64_t start, uint64_t end)
{
    struct dwarf_index *index = context;

    return range_table_add_padded(&index->unlisted, start, end, (uint32_t)index->units.count - 1);
}

static void ask_next_unit(struct dwarf_index *index, struct dwarf_file *file)
{
    struct dwarf_unit_place place = {0};

    index->has_asked_all = !dwarf_file_unit_at(file, index->asked_count++, &place.info);
    if (index->has_asked_all || map_find(&index->listed_units, place.info))
        return;

    struct dwarf_unit *unit = dwarf_unit_open(file, place, NULL);

    if (unit && unit->root.has_code) {
        VECTOR_PUSH(&index->units, place.info);
        dwarf_ranges_each(unit, &unit->root, add_unlisted, index);
    }
    dwarf_unit_close(unit);
}

static bool find_unlisted(struct dwarf_index *index, struct dwarf_file *file, uint64_t address,
                          bool may_ask_units, uint32_t *found)
{
    while (!range_table_find(&index->unlisted, address, found)) {
        /* The steps grow, because the table is sorted again after each. */
        size_t goal = index->asked_count + index->asked_count / 2 + FIRST_STEP;

        if (index->has_asked_all || !may_ask_units)
            return false;
        while (index->asked_count < goal && !index->has_asked_all)
            ask_next_unit(index, file);
    }
    return true;
}

bool dwarf_index_find(struct dwarf_index *index, struct dwarf_file *file, uint64_t address,
                      bool may_ask_units, uint64_t *unit_start)
{
    uint32_t found;

    if (!index->has_read_aranges)
        read_aranges(index, file);
    if (!range_table_find(&index->listed, address, &found) &&
        !find_unlisted(index, file, address, may_ask_units, &found))
        return false;
    *unit_start = index->units.items[found];
    return true;
}
