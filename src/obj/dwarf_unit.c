#include "obj/dwarf_unit.h"

#include <dwarf.h>

enum {
    ABBREVIATION_LIMIT = 65536,
    ATTRIBUTE_LIMIT = 4 * ABBREVIATION_LIMIT,
    ATTRIBUTES_EACH_LIMIT = 255,
    SIZE_VARIES = -1,
};

struct attribute {
    struct dwarf_form form;
    uint8_t field;     /* DIE_FIELD_COUNT when it is of no use */
    uint32_t constant; /* for DW_FORM_implicit_const */
};

struct abbreviation {
    uint32_t code;
    uint32_t first_attribute;
    uint16_t tag;
    int16_t size;
    uint8_t attribute_count;
    bool has_children;
    bool has_code;
};

static const struct {
    uint16_t attribute;
    uint8_t field;
} FIELDS[] = {
    {DW_AT_name, DIE_NAME},
    {DW_AT_linkage_name, DIE_LINKAGE_NAME},
    {DW_AT_MIPS_linkage_name, DIE_LINKAGE_NAME},
    {DW_AT_abstract_origin, DIE_ORIGIN},
    {DW_AT_specification, DIE_ORIGIN},
    {DW_AT_sibling, DIE_SIBLING},
    {DW_AT_low_pc, DIE_LOW_PC},
    {DW_AT_high_pc, DIE_HIGH_PC},
    {DW_AT_ranges, DIE_RANGES},
    {DW_AT_call_file, DIE_CALL_FILE},
    {DW_AT_call_line, DIE_CALL_LINE},
    {DW_AT_language, DIE_LANGUAGE},
    {DW_AT_comp_dir, DIE_DIRECTORY},
    {DW_AT_stmt_list, DIE_LINE_TABLE},
    {DW_AT_dwo_name, DIE_SPLIT_NAME},
    {DW_AT_GNU_dwo_name, DIE_SPLIT_NAME},
    {DW_AT_GNU_dwo_id, DIE_SPLIT_ID},
    {DW_AT_addr_base, DIE_ADDRESS_BASE},
    {DW_AT_GNU_addr_base, DIE_ADDRESS_BASE},
    {DW_AT_str_offsets_base, DIE_STRING_BASE},
    {DW_AT_rnglists_base, DIE_RANGE_LISTS_BASE},
    {DW_AT_GNU_ranges_base, DIE_SPLIT_RANGES_BASE},
};

static uint8_t field_of(uint64_t attribute)
{
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        if (FIELDS[i].attribute == attribute)
            return FIELDS[i].field;
    return DIE_FIELD_COUNT;
}

static bool is_padding(struct attribute attribute)
{
    return attribute.field == DIE_FIELD_COUNT && attribute.form.size >= 0;
}

/* Most attributes are of no use to us, and a run of them is stepped over as one. */
static bool join_unused(struct attribute *last, struct attribute next)
{
    int size = last->form.size + next.form.size;

    if (!is_padding(*last) || !is_padding(next) || size > INT8_MAX)
        return false;
    last->form.size = (int8_t)size;
    return true;
}

static bool read_attributes(struct dwarf_unit *unit, struct cursor *cursor,
                            struct abbreviation *abbreviation)
{
    for (size_t count = 0; count < ATTRIBUTES_EACH_LIMIT; count++) {
        struct reader *reader = cursor_reader(cursor);
        uint64_t name = reader_uleb(reader);
        uint64_t form = reader_uleb(reader);

        if (!name && !form)
            return !reader->failed;

        struct attribute attribute = {dwarf_form_of(form, unit->encoding), field_of(name), 0};

        if (form == DW_FORM_implicit_const)
            attribute.constant = (uint32_t)reader_sleb(reader);
        if (attribute.form.size < 0 || abbreviation->size == SIZE_VARIES)
            abbreviation->size = SIZE_VARIES;
        else
            abbreviation->size = (int16_t)(abbreviation->size + attribute.form.size);
        abbreviation->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
        if (abbreviation->attribute_count &&
            join_unused(&VECTOR_LAST(&unit->attributes), attribute))
            continue;
        abbreviation->attribute_count++;
        VECTOR_PUSH(&unit->attributes, attribute);
    }
    return false;
}

static bool read_abbreviation(struct dwarf_unit *unit, struct cursor *cursor)
{
    struct reader *reader = cursor_reader(cursor);
    struct abbreviation abbreviation = {.first_attribute = (uint32_t)unit->attributes.count};

    abbreviation.code = (uint32_t)reader_uleb(reader);
    abbreviation.tag = (uint16_t)reader_uleb(reader);
    abbreviation.has_children = reader_u8(reader);
    if (!abbreviation.code || !abbreviation.tag || unit->attributes.count > ATTRIBUTE_LIMIT ||
        unit->abbreviations.count == ABBREVIATION_LIMIT ||
        !read_attributes(unit, cursor, &abbreviation))
        return false;
    if (abbreviation.code != unit->abbreviations.count + 1)
        map_insert(&unit->irregular_codes, abbreviation.code)->number = unit->abbreviations.count;
    VECTOR_PUSH(&unit->abbreviations, abbreviation);
    return true;
}

/* Often only a unit's root is wanted, so the table is read no further than is needed. */
static const struct abbreviation *find_unusual(struct dwarf_unit *unit, uint32_t code)
{
    const struct map_entry *entry = map_find(&unit->irregular_codes, code);
    struct cursor cursor;

    if (entry)
        return &unit->abbreviations.items[entry->number];
    cursor_start(&cursor, unit->file->sections[DWARF_ABBREV], unit->unread_abbreviation,
                 UINT64_MAX);
    while (read_abbreviation(unit, &cursor)) {
        unit->unread_abbreviation = cursor_position(&cursor);
        if (VECTOR_LAST(&unit->abbreviations).code == code)
            return &VECTOR_LAST(&unit->abbreviations);
    }
    unit->unread_abbreviation = UINT64_MAX;
    return NULL;
}

static const struct abbreviation *find_abbreviation(struct dwarf_unit *unit, uint32_t code)
{
    if (code <= unit->abbreviations.count && unit->abbreviations.items[code - 1].code == code)
        return &unit->abbreviations.items[code - 1];
    return find_unusual(unit, code);
}

static void read_fields(const struct dwarf_unit *unit, struct cursor *cursor,
                        const struct abbreviation *abbreviation, struct die *die)
{
    memset(die->fields, 0, sizeof(die->fields));
    for (size_t i = 0; i < abbreviation->attribute_count; i++) {
        struct attribute attribute = unit->attributes.items[abbreviation->first_attribute + i];

        if (is_padding(attribute)) {
            cursor_skip(cursor, (uint64_t)attribute.form.size);
            continue;
        }

        struct dwarf_value value = dwarf_read_value(cursor, attribute.form, unit->encoding);

        value.number += attribute.constant;
        if (attribute.field < DIE_FIELD_COUNT)
            die->fields[attribute.field] = value;
    }
}

static void skip_fields(const struct dwarf_unit *unit, struct cursor *cursor,
                        const struct abbreviation *abbreviation)
{
    uint64_t pending = 0;

    if (abbreviation->size != SIZE_VARIES) {
        cursor_skip(cursor, (uint64_t)abbreviation->size);
        return;
    }
    for (size_t i = 0; i < abbreviation->attribute_count; i++) {
        struct dwarf_form form = unit->attributes.items[abbreviation->first_attribute + i].form;

        if (form.size >= 0) {
            pending += (uint64_t)form.size;
            continue;
        }
        cursor_skip(cursor, pending);
        pending = 0;
        dwarf_read_value(cursor, form, unit->encoding);
    }
    cursor_skip(cursor, pending);
}

void dwarf_unit_start_cursor(const struct dwarf_unit *unit, uint64_t offset, struct cursor *cursor)
{
    cursor_start(cursor, unit->file->sections[DWARF_INFO], offset, unit->end);
}

static inline bool read_entry(struct dwarf_unit *unit, struct cursor *cursor, bool wants_fields,
                              struct die *die)
{
    die->offset = cursor_position(cursor);
    die->tag = 0;
    die->has_children = die->has_code = false;

    uint32_t code = (uint32_t)reader_uleb(cursor_reader(cursor));

    if (!code)
        return !cursor->reader.failed;

    const struct abbreviation *abbreviation = find_abbreviation(unit, code);

    if (!abbreviation)
        return false;
    die->tag = abbreviation->tag;
    die->has_children = abbreviation->has_children;
    die->has_code = abbreviation->has_code;
    if (wants_fields ||
        (die->has_code && (die->tag == DW_TAG_subprogram || die->tag == DW_TAG_inlined_subroutine)))
        read_fields(unit, cursor, abbreviation, die);
    else
        skip_fields(unit, cursor, abbreviation);
    return !cursor->reader.failed;
}

bool dwarf_unit_next(struct dwarf_unit *unit, struct cursor *cursor, struct die *die)
{
    return read_entry(unit, cursor, false, die);
}

bool dwarf_unit_read(struct dwarf_unit *unit, uint64_t offset, struct die *die)
{
    struct cursor cursor;

    dwarf_unit_start_cursor(unit, offset, &cursor);
    return offset > unit->start && read_entry(unit, &cursor, true, die) && die->tag;
}

static bool read_header(struct dwarf_unit *unit, struct cursor *cursor)
{
    struct dwarf_encoding *encoding = &unit->encoding;
    uint8_t type = DW_UT_compile;

    unit->end = dwarf_read_length(cursor, &encoding->offset_size);

    struct reader *reader = cursor_reader(cursor);

    encoding->version = reader_u16(reader);
    if (encoding->version >= 5) {
        type = reader_u8(reader);
        encoding->address_size = reader_u8(reader);
    }
    unit->unread_abbreviation += reader_uint(reader, encoding->offset_size);
    unit->abbreviation_table = unit->unread_abbreviation;
    if (encoding->version < 5)
        encoding->address_size = reader_u8(reader);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->split_id = reader_u64(reader);
    return !reader->failed && encoding->version >= 2 && encoding->version <= 5 &&
           (encoding->address_size == 4 || encoding->address_size == 8) && type != DW_UT_type &&
           type != DW_UT_split_type;
}

static void set_bases(struct dwarf_unit *unit, struct dwarf_unit_place place)
{
    const struct dwarf_value *fields = unit->root.fields;
    /* A split unit's tables are found just after their headers. */
    uint64_t length_size = unit->encoding.offset_size == 8 ? 12 : 4;

    if (fields[DIE_SPLIT_ID].kind)
        unit->split_id = fields[DIE_SPLIT_ID].number;
    if (unit->skeleton) {
        unit->base_address = unit->skeleton->base_address;
        unit->string_base =
            place.string_offsets + (unit->encoding.version < 5 ? 0 : length_size + 4);
        unit->range_lists_base = place.range_lists + length_size + 8;
        return;
    }
    unit->string_base = fields[DIE_STRING_BASE].number;
    unit->range_lists_base = fields[DIE_RANGE_LISTS_BASE].number;
    dwarf_unit_address(unit, fields[DIE_LOW_PC], &unit->base_address);
}

struct dwarf_unit *dwarf_unit_open(struct dwarf_file *file, struct dwarf_unit_place place,
                                   const struct dwarf_unit *skeleton)
{
    struct dwarf_unit *unit = xcalloc(1, sizeof(*unit));
    struct cursor cursor;

    unit->file = file;
    unit->skeleton = skeleton;
    unit->start = place.info;
    unit->unread_abbreviation = place.abbreviations;
    cursor_start(&cursor, file->sections[DWARF_INFO], place.info, UINT64_MAX);
    if (!read_header(unit, &cursor) ||
        !dwarf_unit_read(unit, cursor_position(&cursor), &unit->root)) {
        dwarf_unit_close(unit);
        return NULL;
    }
    set_bases(unit, place);
    return unit;
}

void dwarf_unit_close(struct dwarf_unit *unit)
{
    if (!unit)
        return;
    VECTOR_FREE(&unit->abbreviations);
    VECTOR_FREE(&unit->attributes);
    map_deinit(&unit->irregular_codes);
    free(unit);
}

size_t dwarf_unit_memory(const struct dwarf_unit *unit)
{
    if (!unit)
        return 0;
    return sizeof(*unit) + unit->abbreviations.capacity * sizeof(struct abbreviation) +
           unit->attributes.capacity * sizeof(struct attribute) +
           unit->irregular_codes.capacity * sizeof(struct map_entry);
}

bool dwarf_unit_string(const struct dwarf_unit *unit, struct dwarf_value value,
                       enum dwarf_section home, struct buffer *out)
{
    struct section *const *sections = unit->file->sections;
    const struct dwarf_file *shared = unit->file->shared;
    size_t size = unit->encoding.offset_size;
    uint64_t offset = value.number;

    switch (value.kind) {
    case VALUE_STRING_IN_PLACE:
        return section_read_string(sections[home], offset, out);
    case VALUE_STRING:
        return section_read_string(sections[DWARF_STR], offset, out);
    case VALUE_LINE_STRING:
        return section_read_string(sections[DWARF_LINE_STR], offset, out);
    case VALUE_SHARED_STRING:
        return shared && section_read_string(shared->sections[DWARF_STR], offset, out);
    case VALUE_STRING_INDEX:
        return section_read_uint(sections[DWARF_STR_OFFSETS],
                                 unit->string_base + value.number * size, size, &offset) &&
               section_read_string(sections[DWARF_STR], offset, out);
    default:
        return false;
    }
}

bool dwarf_unit_address(const struct dwarf_unit *unit, struct dwarf_value value, uint64_t *address)
{
    const struct dwarf_unit *linked = dwarf_unit_linked(unit);
    size_t size = linked->encoding.address_size;

    if (value.kind == VALUE_ADDRESS) {
        *address = value.number;
        return true;
    }
    return value.kind == VALUE_ADDRESS_INDEX &&
           section_read_uint(linked->file->sections[DWARF_ADDR],
                             linked->root.fields[DIE_ADDRESS_BASE].number + value.number * size,
                             size, address);
}

uint64_t dwarf_unit_reference(const struct dwarf_unit *unit, struct dwarf_value value)
{
    switch (value.kind) {
    case VALUE_UNIT_REFERENCE:
        return unit->start + value.number;
    case VALUE_FILE_REFERENCE:
        return value.number;
    case VALUE_SHARED_REFERENCE:
        return value.number | DWARF_SHARED_BIT;
    default:
        return 0;
    }
}

bool dwarf_unit_is_c(const struct dwarf_unit *unit)
{
    uint64_t language = unit->root.fields[DIE_LANGUAGE].number;

    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
}
