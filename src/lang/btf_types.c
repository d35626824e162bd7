#include "lang/btf_types.h"

#include "base/vector.h"
#include "lang/c_type.h"

static const struct type *convert(struct btf_types *types, uint32_t id, unsigned depth);

void btf_types_deinit(struct btf_types *types)
{
    btf_file_close(types->file);
    map_deinit(&types->converted);
    map_deinit(&types->alignments);
}

static const char *tagged_name(struct btf_types *types, const char *keyword,
                               const struct btf_type *raw)
{
    const char *name = btf_file_string(types->file, raw->name_off);

    return *name ? arena_printf(types->arena, "%s %s", keyword, name) : NULL;
}

static uint32_t alignment_of(struct btf_types *types, uint32_t id, unsigned depth);

/* BTF does not record alignment, so this is the largest that the offsets and the size allow. */
static uint32_t struct_alignment(struct btf_types *types, const struct btf_type *raw,
                                 unsigned depth)
{
    uint32_t largest = 1;

    for (uint32_t i = 0; i < btf_type_count(raw); i++) {
        struct btf_field field = btf_file_field(types->file, raw, i);
        uint32_t alignment = alignment_of(types, field.type, depth + 1);

        if (!field.bit_size && field.bit_offset / 8 % alignment)
            return 1;
        largest = alignment > largest ? alignment : largest;
    }
    return raw->size % largest ? 1 : largest;
}

static uint32_t alignment_of(struct btf_types *types, uint32_t id, unsigned depth)
{
    id = depth < BTF_NESTING_LIMIT ? btf_file_resolve(types->file, id) : 0;

    const struct btf_type *raw = btf_file_type(types->file, id);

    if (btf_type_kind(raw) == BTF_KIND_PTR)
        return 8;
    if (btf_type_kind(raw) == BTF_KIND_ARRAY)
        return alignment_of(types, ((const struct btf_array *)(raw + 1))->type, depth + 1);
    if (!btf_type_has_members(raw))
        return raw->size && raw->size <= 16 ? raw->size & -raw->size : 1;
    if (!map_find(&types->alignments, id)) {
        map_insert(&types->alignments, id)->number = 1;

        uint32_t alignment = struct_alignment(types, raw, depth);

        map_insert(&types->alignments, id)->number = alignment;
    }
    return (uint32_t)map_find(&types->alignments, id)->number;
}

struct field_list {
    struct btf_types *types;
    VECTOR(struct field) fields;
};

static bool add_field(void *context, const struct btf_field *field)
{
    struct field_list *list = context;

    VECTOR_PUSH(&list->fields, (struct field){.name = field->name,
                                              .type = convert(list->types, field->type, 0),
                                              .offset = field->bit_offset / 8,
                                              .bit_offset = field->bit_offset % 8,
                                              .bit_size = (uint8_t)field->bit_size});
    return true;
}

static void complete_members(struct members *members)
{
    struct field_list list = {.types = members->origin};

    btf_file_each_field(list.types->file, (uint32_t)members->origin_id, add_field, &list);
    members->fields = ARENA_ITEMS(list.types->arena, &list.fields);
    members->count = list.fields.count;
    VECTOR_FREE(&list.fields);
}

static const struct type *convert_struct(struct btf_types *types, uint32_t id,
                                         const struct btf_type *raw)
{
    const char *keyword = btf_type_kind(raw) == BTF_KIND_UNION ? "union" : "struct";
    struct members *members = ARENA_NEW(types->arena, struct members, .complete = complete_members,
                                        .origin = types, .origin_id = id);

    return ARENA_NEW(types->arena, struct type, .kind = TYPE_STRUCT,
                     .size = raw->size > INT32_MAX ? INT32_MAX : raw->size,
                     .alignment = alignment_of(types, id, 0),
                     .name = tagged_name(types, keyword, raw), .members = members);
}

static const struct type *convert_declaration(struct btf_types *types, const struct btf_type *raw)
{
    bool is_union = BTF_INFO_KFLAG(raw->info);

    for (struct btf_types *home = types; home; home = home->base) {
        uint32_t id = btf_file_find(home->file, is_union ? BTF_KIND_UNION : BTF_KIND_STRUCT,
                                    btf_file_string(types->file, raw->name_off));

        if (id)
            return convert(home, id, 0);
    }
    return ARENA_NEW(types->arena, struct type, .kind = TYPE_STRUCT, .alignment = 1,
                     .name = tagged_name(types, is_union ? "union" : "struct", raw));
}

static const struct type *convert_enum(struct btf_types *types, const struct btf_type *raw)
{
    struct type *type =
        type_variant(types->arena, type_integer(raw->size, BTF_INFO_KFLAG(raw->info)));
    uint32_t count = btf_type_count(raw);
    struct enumerator *enumerators = arena_alloc(types->arena, count * sizeof(*enumerators));

    for (uint32_t i = 0; i < count; i++)
        enumerators[i].name = btf_file_enumerator(types->file, raw, i, &enumerators[i].value);
    type->name = tagged_name(types, "enum", raw);
    type->enumerators = enumerators;
    type->enumerator_count = count;
    return type;
}

static const struct type *convert_number(struct btf_types *types, const struct btf_type *raw)
{
    uint32_t encoding =
        btf_type_kind(raw) == BTF_KIND_INT ? BTF_INT_ENCODING(*(const uint32_t *)(raw + 1)) : 0;

    if (encoding & BTF_INT_BOOL)
        return type_simple(TYPE_BOOL);
    return type_c_number(types->arena, raw->size, encoding & BTF_INT_SIGNED);
}

static bool has_user_tag(const struct btf_file *file, uint32_t id)
{
    for (unsigned depth = 0; depth < BTF_NESTING_LIMIT && btf_file_resolve(file, id) != id;
         depth++) {
        const struct btf_type *raw = btf_file_type(file, id);

        if (btf_type_kind(raw) == BTF_KIND_TYPE_TAG &&
            !strcmp(btf_file_string(file, raw->name_off), "user"))
            return true;
        id = raw->type;
    }
    return false;
}

static const struct type *convert_pointer(struct btf_types *types, const struct btf_type *raw,
                                          unsigned depth)
{
    const struct type *pointer = type_pointer(types->arena, convert(types, raw->type, depth + 1));

    if (!has_user_tag(types->file, raw->type))
        return pointer;

    struct type *tagged = type_variant(types->arena, pointer);

    tagged->space = SPACE_USER;
    return tagged;
}

static const struct type *convert_array(struct btf_types *types, const struct btf_type *raw,
                                        unsigned depth)
{
    const struct btf_array *array = (const struct btf_array *)(raw + 1);
    const struct type *element = convert(types, array->type, depth + 1);
    const struct type *type = type_c_array(types->arena, element, array->nelems,
                                           element->kind == TYPE_INTEGER && element->size == 1);

    if (type->kind != TYPE_STRING || element->is_signed ||
        BTF_INFO_KIND(btf_file_type(types->file, array->type)->info) != BTF_KIND_TYPEDEF)
        return type;

    struct type *bytes = type_variant(types->arena, type);

    bytes->element = element;
    return bytes;
}

static const struct type *make_type(struct btf_types *types, uint32_t id, unsigned depth)
{
    const struct btf_type *raw = btf_file_type(types->file, id);

    switch (btf_type_kind(raw)) {
    case BTF_KIND_INT:
    case BTF_KIND_FLOAT:
        return convert_number(types, raw);
    case BTF_KIND_PTR:
        return convert_pointer(types, raw, depth);
    case BTF_KIND_ARRAY:
        return convert_array(types, raw, depth);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        return convert_struct(types, id, raw);
    case BTF_KIND_FWD:
        return convert_declaration(types, raw);
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        return convert_enum(types, raw);
    default:
        return type_simple(TYPE_VOID);
    }
}

static const struct type *convert(struct btf_types *types, uint32_t id, unsigned depth)
{
    id = depth < BTF_NESTING_LIMIT ? btf_file_resolve(types->file, id) : 0;
    if (types->base && id < btf_file_first_id(types->file))
        types = types->base;

    const struct type *type = map_get_pointer(&types->converted, id);

    if (!type) {
        type = make_type(types, id, depth);
        map_insert(&types->converted, id)->pointer = (void *)type;
    }
    return type;
}

const struct type *btf_types_convert(struct btf_types *types, uint32_t id)
{
    return convert(types, id, 0);
}
