#include "obj/dwarf_types.h"

#include <dwarf.h>

#define UNIT_MEMORY_LIMIT (16 * MIB)

enum {
    TABLE_LIMIT = 64,       /* that are kept */
    FORMAT_LIMIT = 1 << 18, /* in one table */
    FORMATS_EACH_LIMIT = 255,
};

struct attribute_format {
    struct dwarf_form form;
    uint8_t attribute; /* ENTRY_ATTRIBUTE_COUNT when it is of no use */
    uint64_t constant;
};

struct entry_format {
    uint32_t tag;
    bool has_children;
    size_t first;
    size_t end;
};

struct abbreviation_table {
    VECTOR(struct entry_format) entries;
    VECTOR(struct attribute_format) attributes;
    struct map by_code;
};

struct dwarf_types *dwarf_types_open(struct elf_file *file, struct elf_file *shared_file,
                                     struct dwarf_finder finder)
{
    struct section_cache *cache = section_cache_new();
    struct dwarf_file *sections = dwarf_file_open(cache, file, "");

    if (!sections || !sections->sections[DWARF_INFO]) {
        dwarf_file_close(sections);
        section_cache_free(cache);
        return NULL;
    }

    struct dwarf_types *dwarf = xcalloc(1, sizeof(*dwarf));

    sections->shared = dwarf_file_open(cache, shared_file, "");
    dwarf->store = (struct dwarf_store){.cache = cache, .finder = finder, .file = sections};
    return dwarf;
}

static void forget_tables(struct dwarf_types *dwarf)
{
    MAP_EACH (slot, &dwarf->abbreviations) {
        struct abbreviation_table *table = slot->pointer;

        VECTOR_FREE(&table->entries);
        VECTOR_FREE(&table->attributes);
        map_deinit(&table->by_code);
        free(table);
    }
    map_deinit(&dwarf->abbreviations);
    dwarf->abbreviations = (struct map){0};
}

void dwarf_types_close(struct dwarf_types *dwarf)
{
    if (!dwarf)
        return;
    forget_tables(dwarf);
    MAP_EACH (slot, &dwarf->functions) {
        range_table_deinit(slot->pointer);
        free(slot->pointer);
    }
    map_deinit(&dwarf->functions);
    map_deinit(&dwarf->names);
    VECTOR_FREE(&dwarf->named);
    dwarf_index_deinit(&dwarf->addresses);
    dwarf_store_deinit(&dwarf->store);
    section_cache_free(dwarf->store.cache);
    free(dwarf);
}

void dwarf_types_trim(struct dwarf_types *dwarf)
{
    dwarf->cursor_unit = NULL;
    dwarf_store_trim(&dwarf->store, UNIT_MEMORY_LIMIT);
    if (dwarf->abbreviations.count > TABLE_LIMIT)
        forget_tables(dwarf);
}

bool dwarf_types_unit_at(struct dwarf_types *dwarf, size_t index, uint64_t *key)
{
    struct dwarf_file *file = dwarf->store.file;

    if (dwarf_file_unit_at(file, index, key))
        return true;
    if (!file->shared || !dwarf_file_unit_at(file->shared, index - file->units.count, key))
        return false;
    *key |= DWARF_SHARED_BIT;
    return true;
}

static uint8_t attribute_of(uint64_t code)
{
    static const uint16_t codes[ENTRY_ATTRIBUTE_COUNT] = {
        [ENTRY_NAME] = DW_AT_name,
        [ENTRY_LINKAGE_NAME] = DW_AT_linkage_name,
        [ENTRY_ABSTRACT_ORIGIN] = DW_AT_abstract_origin,
        [ENTRY_SPECIFICATION] = DW_AT_specification,
        [ENTRY_SIBLING] = DW_AT_sibling,
        [ENTRY_TYPE] = DW_AT_type,
        [ENTRY_LOW_PC] = DW_AT_low_pc,
        [ENTRY_RANGES] = DW_AT_ranges,
        [ENTRY_BYTE_SIZE] = DW_AT_byte_size,
        [ENTRY_ENCODING] = DW_AT_encoding,
        [ENTRY_LOCATION] = DW_AT_data_member_location,
        [ENTRY_BIT_SIZE] = DW_AT_bit_size,
        [ENTRY_BIT_OFFSET] = DW_AT_bit_offset,
        [ENTRY_DATA_BIT_OFFSET] = DW_AT_data_bit_offset,
        [ENTRY_COUNT] = DW_AT_count,
        [ENTRY_UPPER_BOUND] = DW_AT_upper_bound,
        [ENTRY_VALUE] = DW_AT_const_value,
        [ENTRY_CONVENTION] = DW_AT_calling_convention,
        [ENTRY_IS_DECLARATION] = DW_AT_declaration,
        [ENTRY_IS_ARTIFICIAL] = DW_AT_artificial,
        [ENTRY_IS_VECTOR] = DW_AT_GNU_vector,
        [ENTRY_IS_DELETED] = DW_AT_deleted,
        [ENTRY_DEFAULTED] = DW_AT_defaulted,
        [ENTRY_VIRTUALITY] = DW_AT_virtuality,
    };
    uint8_t attribute = 0;

    while (attribute < ENTRY_ATTRIBUTE_COUNT && codes[attribute] != code)
        attribute++;
    return attribute;
}

static bool read_attribute_format(struct abbreviation_table *table, struct reader *reader,
                                  struct dwarf_encoding encoding)
{
    uint64_t code = reader_uleb(reader);
    uint64_t form = reader_uleb(reader);
    struct attribute_format format = {dwarf_form_of(form, encoding), attribute_of(code), 0};

    if (!code && !form)
        return false;
    if (form == DW_FORM_implicit_const)
        format.constant = (uint64_t)reader_sleb(reader);
    if (form == DW_FORM_flag_present)
        format = (struct attribute_format){{0, VALUE_NUMBER}, format.attribute, 1};
    VECTOR_PUSH(&table->attributes, format);
    return true;
}

static struct abbreviation_table *read_table(const struct dwarf_unit *unit)
{
    struct abbreviation_table *table = xcalloc(1, sizeof(*table));
    struct cursor cursor;

    cursor_start(&cursor, unit->file->sections[DWARF_ABBREV], unit->abbreviation_table, UINT64_MAX);
    while (table->attributes.count + table->entries.count < FORMAT_LIMIT) {
        struct reader *reader = cursor_reader(&cursor);
        uint32_t code = (uint32_t)reader_uleb(reader);
        struct entry_format format = {(uint32_t)reader_uleb(reader),
                                      .first = table->attributes.count};

        format.has_children = reader_u8(reader);
        if (!code || !format.tag)
            break;
        while (read_attribute_format(table, cursor_reader(&cursor), unit->encoding))
            if (table->attributes.count - format.first > FORMATS_EACH_LIMIT)
                return table;
        format.end = table->attributes.count;
        map_insert(&table->by_code, code)->number = table->entries.count;
        VECTOR_PUSH(&table->entries, format);
    }
    return table;
}

static const struct dwarf_unit *unit_of(struct dwarf_types *dwarf, uint64_t key)
{
    struct stored_unit *stored = dwarf_store_get(&dwarf->store, key);

    return stored ? dwarf_store_entries(&dwarf->store, stored) : NULL;
}

/* DWARF 2 writes a member's offset as an expression that adds it. */
static struct dwarf_value read_location(struct cursor *cursor)
{
    struct reader block = *cursor_reader(cursor);

    block = reader_slice(&block, reader_uleb(&block));

    bool adds = reader_u8(&block) == DW_OP_plus_uconst;
    uint64_t offset = reader_uleb(&block);

    return adds && !reader_left(&block) ? (struct dwarf_value){VALUE_NUMBER, offset}
                                        : (struct dwarf_value){0};
}

static void read_attribute(struct cursor *cursor, const struct dwarf_unit *unit,
                           const struct attribute_format *format, struct entry *entry)
{
    bool is_expression = format->attribute == ENTRY_LOCATION && format->form.kind == VALUE_NONE;
    struct dwarf_value location = is_expression ? read_location(cursor) : (struct dwarf_value){0};
    struct dwarf_value value = dwarf_read_value(cursor, format->form, unit->encoding);

    if (format->attribute == ENTRY_ATTRIBUTE_COUNT)
        return;
    value = is_expression ? location : value;
    entry->kinds[format->attribute] = (uint8_t)value.kind;
    entry->values[format->attribute] = value.number + format->constant;
}

/* The entry that ends a list of children has an `end`, but no tag. */
struct entry entry_at(struct dwarf_types *dwarf, struct entry_id id)
{
    const struct dwarf_unit *unit = unit_of(dwarf, id.unit);
    struct cursor *cursor = &dwarf->cursor;
    struct entry entry = {.id = id};

    if (!unit || id.offset <= unit->start || id.offset >= unit->end)
        return (struct entry){0};
    if (dwarf->cursor_unit != unit || cursor->reader.failed)
        dwarf_unit_start_cursor(unit, id.offset, cursor);
    else if (cursor_position(cursor) != id.offset)
        cursor_seek(cursor, id.offset);
    dwarf->cursor_unit = unit;

    struct map_entry *slot = map_insert(&dwarf->abbreviations, id.unit);
    const struct abbreviation_table *table =
        slot->pointer ? slot->pointer : (slot->pointer = read_table(unit));
    uint32_t code = (uint32_t)reader_uleb(cursor_reader(cursor));
    const struct map_entry *known = map_find(&table->by_code, code);

    if (known) {
        const struct entry_format *format = &table->entries.items[known->number];

        entry.tag = format->tag;
        entry.has_children = format->has_children;
        for (size_t i = format->first; i < format->end; i++)
            read_attribute(cursor, unit, &table->attributes.items[i], &entry);
    }
    entry.end = cursor_position(cursor);
    return cursor->reader.failed || (code && !known) ? (struct entry){0} : entry;
}

struct entry entry_root(struct dwarf_types *dwarf, uint64_t unit)
{
    const struct dwarf_unit *entries = unit_of(dwarf, unit);

    return entry_at(dwarf, (struct entry_id){unit, entries ? entries->root.offset : 0});
}

static struct dwarf_value value_of(const struct entry *entry, enum entry_attribute attribute)
{
    return (struct dwarf_value){entry->kinds[attribute], entry->values[attribute]};
}

struct entry entry_follow(struct dwarf_types *dwarf, const struct entry *entry,
                          enum entry_attribute attribute)
{
    const struct dwarf_unit *unit = entry->kinds[attribute] ? unit_of(dwarf, entry->id.unit) : NULL;
    uint64_t reference = unit ? dwarf_unit_reference(unit, value_of(entry, attribute)) : 0;

    if (!reference)
        return (struct entry){0};

    const struct stored_unit *target =
        dwarf_store_follow(&dwarf->store, dwarf_store_get(&dwarf->store, entry->id.unit),
                           reference | (entry->id.unit & DWARF_SHARED_BIT));

    return target ? entry_at(dwarf, (struct entry_id){target->key, reference & ~DWARF_SHARED_BIT})
                  : (struct entry){0};
}

static struct entry entry_after(struct dwarf_types *dwarf, const struct entry *entry)
{
    return entry_at(dwarf, (struct entry_id){entry->id.unit, entry->end});
}

struct entry entry_first_child(struct dwarf_types *dwarf, const struct entry *parent)
{
    return parent->has_children ? entry_after(dwarf, parent) : (struct entry){0};
}

struct entry entry_next_sibling(struct dwarf_types *dwarf, const struct entry *entry)
{
    struct entry next = entry_follow(dwarf, entry, ENTRY_SIBLING);

    if (next.id.unit == entry->id.unit && next.id.offset >= entry->end)
        return next;
    next = entry_after(dwarf, entry);
    for (size_t depth = entry->has_children; depth && next.end; next = entry_after(dwarf, &next))
        depth = next.tag ? depth + next.has_children : depth - 1;
    return next;
}

struct entry entry_holding(struct dwarf_types *dwarf, const struct entry *entry,
                           enum entry_attribute attribute)
{
    struct entry holder = *entry;

    for (int hops = 0; hops < DWARF_NESTING_LIMIT && holder.tag && !holder.kinds[attribute]; hops++)
        holder = entry_follow(dwarf, &holder,
                              holder.kinds[ENTRY_ABSTRACT_ORIGIN] ? ENTRY_ABSTRACT_ORIGIN
                                                                  : ENTRY_SPECIFICATION);
    return holder;
}

struct entry entry_type(struct dwarf_types *dwarf, const struct entry *entry)
{
    struct entry holder = entry_holding(dwarf, entry, ENTRY_TYPE);

    return entry_follow(dwarf, &holder, ENTRY_TYPE);
}

bool entry_append_name(struct dwarf_types *dwarf, const struct entry *entry,
                       enum entry_attribute attribute, struct buffer *out)
{
    struct entry holder = entry_holding(dwarf, entry, attribute);
    const struct dwarf_unit *unit = holder.tag ? unit_of(dwarf, holder.id.unit) : NULL;

    return unit && dwarf_unit_string(unit, value_of(&holder, attribute), DWARF_INFO, out);
}

bool entry_has_members(const struct entry *entry)
{
    return entry->tag == DW_TAG_structure_type || entry->tag == DW_TAG_class_type ||
           entry->tag == DW_TAG_union_type;
}

bool entry_is_stored_member(const struct entry *entry)
{
    /* Before DWARF 5, a static member is a member that is only declared. */
    return entry->tag == DW_TAG_inheritance ||
           (entry->tag == DW_TAG_member && !entry->values[ENTRY_IS_DECLARATION]);
}
