#include "lang/type.h"

#include <string.h>

enum {
    COMPARISON_STEP_LIMIT = 16384
};

#define SIMPLE(which, bytes, aligned) \
    [which] = {.kind = (which), .size = (bytes), .alignment = (aligned)}

const struct type *type_simple(enum type_kind kind)
{
    static const struct type types[] = {
        SIMPLE(TYPE_VOID, 0, 1),
        SIMPLE(TYPE_BOOL, 1, 1),
        SIMPLE(TYPE_INET, 24, 8),
        SIMPLE(TYPE_MAC_ADDRESS, 6, 1),
        SIMPLE(TYPE_KSYM, 8, 8),
        SIMPLE(TYPE_USYM, sizeof(struct usym_value), 8),
        SIMPLE(TYPE_USERNAME, 8, 8),
        SIMPLE(TYPE_TIMESTAMP, sizeof(struct timestamp_value), 8),
        SIMPLE(TYPE_CGROUP_PATH, sizeof(struct cgroup_path_value), 8),
        SIMPLE(TYPE_KSTACK, 8, 8),
        SIMPLE(TYPE_USTACK, 8, 8),
        SIMPLE(TYPE_COUNT, 8, 8),
        SIMPLE(TYPE_SUM, 8, 8),
        SIMPLE(TYPE_MIN, sizeof(struct aggregate_value), 8),
        SIMPLE(TYPE_MAX, sizeof(struct aggregate_value), 8),
        SIMPLE(TYPE_AVG, sizeof(struct aggregate_value), 8),
        SIMPLE(TYPE_STATS, sizeof(struct aggregate_value), 8),
        SIMPLE(TYPE_HIST, 8, 8),
        SIMPLE(TYPE_LHIST, 8, 8),
        SIMPLE(TYPE_TSERIES, sizeof(struct tseries_value), 8),
    };

    return &types[kind];
}

#define INTEGER(bytes, ...)                                                      \
    {                                                                            \
        .kind = TYPE_INTEGER, .size = (bytes), .alignment = (bytes), __VA_ARGS__ \
    }
#define INTEGERS(...)                                                              \
    {                                                                              \
        INTEGER(1, __VA_ARGS__), INTEGER(2, __VA_ARGS__), INTEGER(4, __VA_ARGS__), \
            INTEGER(8, __VA_ARGS__)                                                \
    }

static const struct type unsigned_integers[] = INTEGERS(.is_signed = false);
static const struct type signed_integers[] = INTEGERS(.is_signed = true);
static const struct type flexible_integers[] = INTEGERS(.is_signed = true, .is_flexible = true);

static unsigned width_index(unsigned size)
{
    return size <= 1 ? 0 : size <= 2 ? 1 : size <= 4 ? 2 : 3;
}

const struct type *type_integer(unsigned size, bool is_signed)
{
    return &(is_signed ? signed_integers : unsigned_integers)[width_index(size)];
}

const struct type *type_of_literal(uint64_t number, bool is_negative)
{
    uint64_t magnitude = is_negative ? ~number : number;

    for (unsigned size = 1; size <= 8; size *= 2)
        if (magnitude >> (size * 8 - 1) == 0)
            return &(is_negative ? signed_integers : flexible_integers)[width_index(size)];
    return type_integer(8, false);
}

struct type *type_variant(struct arena *arena, const struct type *type)
{
    return arena_copy(arena, type, sizeof(*type));
}

const struct type *type_pointer(struct arena *arena, const struct type *element)
{
    return ARENA_NEW(arena, struct type, .kind = TYPE_POINTER, .size = 8, .alignment = 8,
                     .element = element);
}

/* Sizes saturate, so that whoever holds a value can refuse one that is too large. */
static uint32_t saturate(uint64_t size)
{
    return size > INT32_MAX ? INT32_MAX : (uint32_t)size;
}

const struct type *type_array(struct arena *arena, const struct type *element, uint32_t length)
{
    return ARENA_NEW(arena, struct type, .kind = TYPE_ARRAY,
                     .size = saturate((uint64_t)element->size * length),
                     .alignment = element->alignment, .element = element, .length = length);
}

const struct type *type_string(struct arena *arena, uint32_t size)
{
    return ARENA_NEW(arena, struct type, .kind = TYPE_STRING, .size = size, .alignment = 1);
}

const struct type *type_buffer(struct arena *arena, uint32_t capacity)
{
    return ARENA_NEW(arena, struct type, .kind = TYPE_BUFFER,
                     .size = saturate(capacity + sizeof(uint32_t)), .alignment = 1);
}

const struct type *type_compound(struct arena *arena, enum type_kind kind,
                                 const struct field *fields, size_t count)
{
    struct field *placed = arena_copy(arena, fields, count * sizeof(*fields));
    uint32_t alignment = 1;
    uint64_t size = 0;

    for (struct field *field = placed; field < placed + count; field++) {
        uint32_t needed = field->type->alignment ? field->type->alignment : 1;

        size = (size + needed - 1) / needed * needed;
        field->offset = saturate(size);
        size += field->type->size;
        alignment = needed > alignment ? needed : alignment;
    }

    struct members *members = ARENA_NEW(arena, struct members, .fields = placed, .count = count);

    return ARENA_NEW(arena, struct type, .kind = kind,
                     .size = saturate((size + alignment - 1) / alignment * alignment),
                     .alignment = alignment, .members = members);
}

const struct members *type_members(const struct type *type)
{
    static const struct members none;
    struct members *members = type->members;

    if (!members)
        return &none;
    if (members->complete)
        TAKE(members->complete)(members);
    return members;
}

const struct field *type_find_field(const struct type *type, const char *name)
{
    const struct members *members = type_members(type);

    for (size_t i = 0; i < members->count; i++)
        if (members->fields[i].name && !strcmp(members->fields[i].name, name))
            return &members->fields[i];
    return NULL;
}

static bool same_name(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

static bool same_type(const struct type *a, const struct type *b, unsigned *steps_left);

static bool same_fields(const struct type *a, const struct type *b, unsigned *steps_left)
{
    const struct members *left = type_members(a), *right = type_members(b);

    if (left == right)
        return true;
    if (left->count != right->count)
        return false;
    for (size_t i = 0; i < left->count; i++) {
        const struct field *x = &left->fields[i], *y = &right->fields[i];
        /* Following a C struct's pointers could go round for ever. */
        bool are_links = a->kind == TYPE_STRUCT && x->type->kind == TYPE_POINTER &&
                         y->type->kind == TYPE_POINTER;

        if (!same_name(x->name, y->name) || x->offset != y->offset ||
            !(are_links || same_type(x->type, y->type, steps_left)))
            return false;
    }
    return true;
}

static bool same_type(const struct type *a, const struct type *b, unsigned *steps_left)
{
    if (a == b)
        return true;
    if (*steps_left == 0)
        return false;
    --*steps_left;
    if (a->kind == TYPE_STRUCT && b->kind == TYPE_STRUCT && (a->name || b->name))
        return same_name(a->name, b->name) && (a->size == b->size || !a->members || !b->members);
    if (a->kind != b->kind || a->size != b->size || a->is_signed != b->is_signed ||
        a->is_raw != b->is_raw || a->stack_mode != b->stack_mode ||
        a->stack_limit != b->stack_limit)
        return false;
    if (a->kind == TYPE_POINTER || a->kind == TYPE_ARRAY)
        return same_type(a->element, b->element, steps_left);
    return same_fields(a, b, steps_left);
}

/* Unions without names can double their parts at each level, so those past a limit count as
 * different. */
bool type_equal(const struct type *a, const struct type *b)
{
    return same_type(a, b, &(unsigned){COMPARISON_STEP_LIMIT});
}

static const struct type *without_names(const struct type *type)
{
    if (!type->enumerators)
        return type;
    if (type->is_flexible)
        return type_of_literal(INT64_MAX, false);
    return type_integer(type->size, type->is_signed);
}

static const struct type *join_integers(const struct type *a, const struct type *b)
{
    unsigned size = a->size > b->size ? a->size : b->size;

    /* What also holds plain numbers is not printed by an enum's names. */
    if (!a->enumerators != !b->enumerators)
        return join_integers(without_names(a), without_names(b));
    if (a->is_flexible && b->is_flexible)
        return a->size == size ? a : b;
    if (a->is_flexible || b->is_flexible || a->is_signed == b->is_signed) {
        const struct type *firm = a->is_flexible ? b : a;

        return firm->size == size ? firm : type_integer(size, firm->is_signed);
    }

    const struct type *with_sign = a->is_signed ? a : b, *without = a->is_signed ? b : a;

    if (with_sign->size > without->size || with_sign->size == 8)
        return with_sign;
    return type_integer(size * 2, true);
}

static const struct type *join_fields(struct arena *arena, const struct type *a,
                                      const struct type *b)
{
    const struct members *left = type_members(a), *right = type_members(b);
    SCOPED_FREE struct field *fields = xcalloc(left->count + 1, sizeof(*fields));
    bool has_changed = false;

    if (left->count != right->count)
        return NULL;
    for (size_t i = 0; i < left->count; i++) {
        const struct field *own = &left->fields[i];
        const struct field *other = own->name ? type_find_field(b, own->name) : &right->fields[i];

        fields[i].name = own->name;
        fields[i].type = other ? type_join(arena, own->type, other->type) : NULL;
        if (!fields[i].type)
            return NULL;
        has_changed |= fields[i].type != own->type;
    }
    return has_changed ? type_compound(arena, a->kind, fields, left->count) : a;
}

static const struct type *join_bytes(struct arena *arena, const struct type *a,
                                     const struct type *b)
{
    if (a->size >= b->size && a->is_raw >= b->is_raw && a->is_literal <= b->is_literal)
        return a;

    struct type *joined = type_variant(arena, a->size > b->size ? a : b);

    joined->is_raw = a->is_raw || b->is_raw;
    joined->is_literal = a->is_literal && b->is_literal;
    return joined;
}

static const struct type *join_pointers(struct arena *arena, const struct type *a,
                                        const struct type *b)
{
    bool is_trusted = a->is_trusted && b->is_trusted;
    enum address_space space = a->space == b->space ? a->space : SPACE_ANY;

    if (a->element->kind != TYPE_VOID && b->element->kind != TYPE_VOID &&
        !type_equal(a->element, b->element))
        return NULL;
    if (is_trusted == a->is_trusted && space == a->space)
        return a;

    struct type *joined = type_variant(arena, a);

    joined->is_trusted = is_trusted;
    joined->space = space;
    return joined;
}

const struct type *type_join(struct arena *arena, const struct type *a, const struct type *b)
{
    if (a == b)
        return a;
    if (a->kind != b->kind)
        return NULL;
    if (type_is_aggregation(a))
        return (b->is_signed && !b->is_flexible && !a->is_signed) ||
                       (a->is_flexible && !b->is_flexible)
                   ? b
                   : a;
    switch (a->kind) {
    case TYPE_INTEGER:
        return join_integers(a, b);
    case TYPE_STRING:
    case TYPE_BUFFER:
        return join_bytes(arena, a, b);
    case TYPE_POINTER:
        return join_pointers(arena, a, b);
    case TYPE_TUPLE:
    case TYPE_RECORD:
        return join_fields(arena, a, b);
    case TYPE_ARRAY:
        return a->length == b->length && a->size == b->size && a->element->kind == b->element->kind
                   ? a
                   : NULL;
    default:
        return type_equal(a, b) ? a : NULL;
    }
}
