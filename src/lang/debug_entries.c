#include "lang/debug_entries.h"

#include "base/hash.h"
#include "lang/c_type.h"

#include <dwarf.h>
#include <sys/param.h>

struct field_list {
    struct debug_types *types;
    VECTOR(struct field) fields;
    size_t visits;
};

static const struct type *convert(struct debug_types *types, struct entry entry, unsigned depth);

static uint32_t size_of(const struct entry *entry)
{
    return (uint32_t)MIN(entry->values[ENTRY_BYTE_SIZE], INT32_MAX);
}

/* NULL if it has none. */
static const char *name_of(struct debug_types *types, const char *prefix, const struct entry *entry)
{
    SCOPED_BUFFER(name);

    buffer_append_string(&name, prefix);
    if (!entry_append_name(types->dwarf, entry, ENTRY_NAME, &name))
        return NULL;
    return arena_strdup(types->arena, buffer_string(&name));
}

uint64_t debug_member_bits(struct debug_types *types, const struct entry *member)
{
    const uint64_t *values = member->values;
    uint64_t bits = values[ENTRY_LOCATION] * 8 + values[ENTRY_DATA_BIT_OFFSET];

    if (!member->kinds[ENTRY_BIT_OFFSET])
        return bits;

    /* The older form counts from the high end of the storage unit. */
    uint64_t unit = member->kinds[ENTRY_BYTE_SIZE]
                        ? values[ENTRY_BYTE_SIZE]
                        : debug_convert(types, entry_type(types->dwarf, member))->size;

    return bits + unit * 8 - values[ENTRY_BIT_OFFSET] - values[ENTRY_BIT_SIZE];
}

/* A class's member hides its bases', which are the fields from `first` up to `inherited`. */
static void hide_inherited(struct field_list *list, size_t first, size_t inherited,
                           const char *name)
{
    for (size_t i = first; i < inherited; i++)
        if (list->fields.items[i].name && !strcmp(list->fields.items[i].name, name))
            list->fields.items[i].name = NULL;
}

static void add_fields(struct field_list *list, const struct entry *record, uint64_t start,
                       unsigned depth)
{
    struct debug_types *types = list->types;
    size_t first = list->fields.count, inherited = first;

    EACH_CHILD (member, types->dwarf, record) {
        if (++list->visits > DEBUG_MEMBER_LIMIT)
            return;
        /* Only the running program knows where a virtual base is. */
        if (!entry_is_stored_member(&member) || member.values[ENTRY_VIRTUALITY])
            continue;

        struct entry type = dwarf_types_resolve(types->dwarf, entry_type(types->dwarf, &member));
        uint64_t bits = start + debug_member_bits(types, &member);
        struct field field = {.name = name_of(types, "", &member),
                              .offset = (uint32_t)MIN(bits / 8, INT32_MAX),
                              .bit_offset = bits % 8,
                              .bit_size = (uint8_t)member.values[ENTRY_BIT_SIZE]};

        if (field.name) {
            field.type = debug_convert(types, type);
            hide_inherited(list, first, inherited, field.name);
            VECTOR_PUSH(&list->fields, field);
        } else if (entry_has_members(&type) && depth < DWARF_NESTING_LIMIT) {
            add_fields(list, &type, bits, depth + 1);
        }
        if (member.tag == DW_TAG_inheritance)
            inherited = list->fields.count;
    }
}

struct record_origin {
    struct debug_types *types;
    struct entry_id id;
};

static void complete_members(struct members *members)
{
    const struct record_origin *origin = members->origin;
    struct field_list list = {.types = origin->types};
    struct entry record = entry_at(origin->types->dwarf, origin->id);

    add_fields(&list, &record, 0, 0);

    struct field *fields = arena_alloc(origin->types->arena, list.fields.count * sizeof(*fields));

    VECTOR_EACH (field, &list.fields)
        if (field->name)
            fields[members->count++] = *field;
    members->fields = fields;
    VECTOR_FREE(&list.fields);
}

static const struct type *convert_record(struct debug_types *types, const struct entry *entry)
{
    uint32_t size = size_of(entry);
    /* The true alignment would take reading the members, and is never more than the size allows. */
    struct type *type = ARENA_NEW(
        types->arena, struct type, .kind = TYPE_STRUCT, .size = size,
        .alignment = size ? MIN(size & -size, 8) : 1,
        .name = name_of(types, entry->tag == DW_TAG_union_type ? "union " : "struct ", entry));

    if (!entry->values[ENTRY_IS_DECLARATION])
        type->members =
            ARENA_NEW(types->arena, struct members, .complete = complete_members,
                      .origin = ARENA_NEW(types->arena, struct record_origin, types, entry->id));
    return type;
}

static bool is_signed(const struct entry *entry)
{
    return entry->values[ENTRY_ENCODING] == DW_ATE_signed ||
           entry->values[ENTRY_ENCODING] == DW_ATE_signed_char;
}

static const struct type *convert_enum(struct debug_types *types, const struct entry *entry)
{
    struct entry base = dwarf_types_resolve(types->dwarf, entry_type(types->dwarf, entry));
    struct type *type = type_variant(
        types->arena, type_integer(size_of(entry), is_signed(entry) || is_signed(&base)));
    SCOPED_VECTOR(struct enumerator) enumerators = {0};

    EACH_CHILD (child, types->dwarf, entry) {
        const char *name = child.tag == DW_TAG_enumerator ? name_of(types, "", &child) : NULL;

        if (name)
            VECTOR_PUSH(&enumerators, (struct enumerator){name, child.values[ENTRY_VALUE]});
    }
    type->name = name_of(types, "enum ", entry);
    type->enumerators = ARENA_ITEMS(types->arena, &enumerators);
    type->enumerator_count = enumerators.count;
    return type;
}

static uint32_t length_of(const struct entry *range)
{
    uint64_t length = range->kinds[ENTRY_COUNT] == VALUE_NUMBER ? range->values[ENTRY_COUNT]
                      : range->kinds[ENTRY_UPPER_BOUND] == VALUE_NUMBER
                          ? range->values[ENTRY_UPPER_BOUND] + 1
                          : 0;

    return length < INT32_MAX ? (uint32_t)length : 0;
}

/* As in bpftrace, a typedef such as uint8_t keeps an array from being a string. */
static bool is_character(struct debug_types *types, struct entry type)
{
    if (type.tag == DW_TAG_const_type)
        type = entry_type(types->dwarf, &type);
    return type.tag == DW_TAG_base_type && (type.values[ENTRY_ENCODING] == DW_ATE_signed_char ||
                                            type.values[ENTRY_ENCODING] == DW_ATE_unsigned_char);
}

static const struct type *convert_array(struct debug_types *types, const struct entry *entry,
                                        unsigned depth)
{
    struct entry element = entry_type(types->dwarf, entry);
    uint32_t lengths[DWARF_NESTING_LIMIT];
    unsigned count = 0;

    EACH_CHILD (range, types->dwarf, entry)
        if (range.tag == DW_TAG_subrange_type && depth + count < DWARF_NESTING_LIMIT)
            lengths[count++] = length_of(&range);

    const struct type *type = convert(types, element, depth + count + 1);

    for (bool is_text = is_character(types, element); count--; is_text = false)
        type = type_c_array(types->arena, type, lengths[count], is_text);
    return type;
}

/* A pointer to a member function is two words, and one to a data member is an offset. */
static const struct type *convert_member_pointer(struct debug_types *types,
                                                 const struct entry *entry)
{
    const struct type *word = type_integer(8, false);

    if (entry_type(types->dwarf, entry).tag == DW_TAG_subroutine_type)
        return type_array(types->arena, word, 2);
    return word;
}

const struct type *debug_pointer_to(struct debug_types *types, const struct type *element)
{
    struct type *pointer = type_variant(types->arena, type_pointer(types->arena, element));

    pointer->space = SPACE_USER;
    return pointer;
}

static const struct type *make_type(struct debug_types *types, const struct entry *entry,
                                    unsigned depth)
{
    switch (entry->tag) {
    case DW_TAG_base_type:
        if (entry->values[ENTRY_ENCODING] == DW_ATE_boolean && size_of(entry) == 1)
            return type_simple(TYPE_BOOL);
        return type_c_number(types->arena, size_of(entry), is_signed(entry));
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_unspecified_type: /* nullptr_t */
        return debug_pointer_to(types, convert(types, entry_type(types->dwarf, entry), depth + 1));
    case DW_TAG_ptr_to_member_type:
        return convert_member_pointer(types, entry);
    case DW_TAG_array_type:
        return convert_array(types, entry, depth);
    case DW_TAG_enumeration_type:
        return convert_enum(types, entry);
    default:
        return entry_has_members(entry) ? convert_record(types, entry) : type_simple(TYPE_VOID);
    }
}

static const struct type *convert(struct debug_types *types, struct entry entry, unsigned depth)
{
    if (depth >= DWARF_NESTING_LIMIT)
        return type_simple(TYPE_VOID);
    entry = dwarf_types_resolve(types->dwarf, entry);

    uint64_t key = hash_combine(hash_u64(entry.id.unit), entry.id.offset) >> 1;
    const struct type *type = map_get_pointer(&types->converted, key);

    if (!type) {
        type = make_type(types, &entry, depth);
        map_insert(&types->converted, key)->pointer = (void *)type;
    }
    return type;
}

const struct type *debug_convert(struct debug_types *types, struct entry type)
{
    return convert(types, type, 0);
}
