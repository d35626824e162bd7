#include "obj/dwarf_ranges.h"

#include <dwarf.h>

struct walk {
    const struct dwarf_unit *unit;
    dwarf_range_sink *sink;
    void *context;
    uint64_t base;
    bool is_base_discarded;
};

static bool is_live(const struct walk *walk, uint64_t address)
{
    return dwarf_file_is_live(dwarf_unit_linked(walk->unit)->file, address);
}

static bool give(const struct walk *walk, uint64_t start, uint64_t end)
{
    return start >= end || !is_live(walk, start) || walk->sink(walk->context, start, end);
}

static bool give_relative(const struct walk *walk, uint64_t start, uint64_t end)
{
    return walk->is_base_discarded || give(walk, walk->base + start, walk->base + end);
}

static void set_base(struct walk *walk, uint64_t base)
{
    walk->base = base;
    walk->is_base_discarded = !is_live(walk, base);
}

/* `.debug_ranges`, before DWARF 5. */
static void walk_pairs(struct walk *walk, uint64_t offset)
{
    const struct dwarf_unit *linked = dwarf_unit_linked(walk->unit);
    size_t size = linked->encoding.address_size;
    struct cursor cursor;

    if (walk->unit->skeleton)
        offset += linked->root.fields[DIE_SPLIT_RANGES_BASE].number;
    cursor_start(&cursor, linked->file->sections[DWARF_RANGES], offset, UINT64_MAX);
    for (;;) {
        struct reader *reader = cursor_reader(&cursor);
        uint64_t start = reader_uint(reader, size);
        uint64_t end = reader_uint(reader, size);

        if (reader->failed || (!start && !end))
            return;
        if (start == (size == 8 ? UINT64_MAX : UINT32_MAX)) {
            set_base(walk, end);
            /* Zero goes back to absolute addresses; discarded code is marked otherwise here. */
            walk->is_base_discarded &= end != 0;
        } else if (!give_relative(walk, start, end)) {
            return;
        }
    }
}

static uint64_t read_address(const struct walk *walk, struct reader *reader, bool is_index)
{
    uint64_t address = 0;

    if (!is_index)
        return reader_uint(reader, walk->unit->encoding.address_size);
    dwarf_unit_address(walk->unit, (struct dwarf_value){VALUE_ADDRESS_INDEX, reader_uleb(reader)},
                       &address);
    return address;
}

static bool walk_list_entry(struct walk *walk, struct reader *reader)
{
    uint8_t kind = reader_u8(reader);
    uint64_t start;

    switch (kind) {
    case DW_RLE_base_address:
    case DW_RLE_base_addressx:
        set_base(walk, read_address(walk, reader, kind == DW_RLE_base_addressx));
        return true;
    case DW_RLE_offset_pair:
        start = reader_uleb(reader);
        return give_relative(walk, start, reader_uleb(reader));
    case DW_RLE_start_end:
    case DW_RLE_startx_endx:
        start = read_address(walk, reader, kind == DW_RLE_startx_endx);
        return give(walk, start, read_address(walk, reader, kind == DW_RLE_startx_endx));
    case DW_RLE_start_length:
    case DW_RLE_startx_length:
        start = read_address(walk, reader, kind == DW_RLE_startx_length);
        return give(walk, start, start + reader_uleb(reader));
    default:
        return false;
    }
}

/* `.debug_rnglists`. */
static void walk_list(struct walk *walk, struct dwarf_value ranges)
{
    const struct dwarf_unit *unit = walk->unit;
    struct section *section = unit->file->sections[DWARF_RNGLISTS];
    size_t size = unit->encoding.offset_size;
    uint64_t offset = ranges.number;
    struct cursor cursor;

    if (ranges.kind == VALUE_RANGES_INDEX) {
        if (!section_read_uint(section, unit->range_lists_base + offset * size, size, &offset))
            return;
        offset += unit->range_lists_base;
    }
    cursor_start(&cursor, section, offset, UINT64_MAX);
    while (walk_list_entry(walk, cursor_reader(&cursor)))
        continue;
}

void dwarf_ranges_each(const struct dwarf_unit *unit, const struct die *die, dwarf_range_sink *sink,
                       void *context)
{
    struct walk walk = {unit, sink, context, unit->base_address, false};
    struct dwarf_value ranges = die->fields[DIE_RANGES];
    struct dwarf_value high = die->fields[DIE_HIGH_PC];
    uint64_t start;
    uint64_t end;

    if (ranges.kind && unit->encoding.version >= 5)
        walk_list(&walk, ranges);
    else if (ranges.kind)
        walk_pairs(&walk, ranges.number);
    else if (!dwarf_unit_address(unit, die->fields[DIE_LOW_PC], &start))
        return;
    else if (high.kind == VALUE_NUMBER)
        give(&walk, start, start + high.number);
    else if (dwarf_unit_address(unit, high, &end))
        give(&walk, start, end);
}
