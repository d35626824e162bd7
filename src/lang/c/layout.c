#include "lang/c/layout.h"

#include "base/vector.h"

#include <sys/param.h>

/* Whether a bit-field without a name aligns its struct as the others do. */
#ifdef __aarch64__
static const bool UNNAMED_BITS_ALIGN = true;
#else
static const bool UNNAMED_BITS_ALIGN = false;
#endif

struct layout {
    struct c_layout_rules rules;
    uint64_t bits;
    uint32_t alignment;
    VECTOR(struct field) fields;
};

static uint64_t align_bits(uint64_t bits, uint32_t alignment)
{
    return roundup(bits, (uint64_t)alignment * 8);
}

static uint32_t within_pack(const struct layout *layout, uint32_t alignment)
{
    return layout->rules.pack ? MIN(alignment, layout->rules.pack) : alignment;
}

/* These two return the member's offset in bits, given the first that is free. */
static uint64_t place_whole(struct layout *layout, const struct c_member *member, uint64_t bits)
{
    uint32_t natural = member->is_packed || layout->rules.is_packed ? 1 : member->alignment;
    uint32_t alignment = within_pack(layout, MAX(natural, member->asked_alignment));

    layout->alignment = MAX(layout->alignment, alignment);
    return align_bits(bits, alignment);
}

static uint64_t place_bitfield(struct layout *layout, const struct c_member *member, uint64_t bits)
{
    bool is_packed = member->is_packed || layout->rules.is_packed;
    uint32_t asked = within_pack(layout, member->asked_alignment);
    uint32_t natural =
        is_packed && !layout->rules.pack ? 1 : within_pack(layout, member->alignment);

    if (!member->bit_size) {
        uint32_t alignment = MAX(member->alignment, member->asked_alignment);

        if (UNNAMED_BITS_ALIGN)
            layout->alignment = MAX(layout->alignment, alignment);
        return align_bits(bits, alignment);
    }
    if (asked)
        bits = align_bits(bits, asked);
    if (member->name || UNNAMED_BITS_ALIGN)
        layout->alignment = MAX(layout->alignment, MAX(natural, asked));

    bool straddles =
        bits % (member->alignment * 8ULL) + member->bit_size > member->type->size * 8ULL;

    return straddles && !is_packed && !layout->rules.pack ? align_bits(bits, member->alignment)
                                                          : bits;
}

static void add_fields(struct layout *layout, const struct c_member *member, uint64_t bits)
{
    uint32_t offset = (uint32_t)(bits / 8);

    if (member->name) {
        VECTOR_PUSH(&layout->fields, (struct field){.name = member->name,
                                                    .type = member->type,
                                                    .offset = offset,
                                                    .bit_offset = bits % 8,
                                                    .bit_size = member->bit_size});
        return;
    }

    const struct members *inner = type_members(member->type);

    for (size_t i = 0; i < inner->count; i++) {
        VECTOR_PUSH(&layout->fields, inner->fields[i]);
        VECTOR_LAST(&layout->fields).offset += offset;
    }
}

bool c_lay_out(struct arena *arena, const struct c_member *members, size_t count,
               struct c_layout_rules rules, struct type *type)
{
    struct layout layout = {.rules = rules, .alignment = MAX(rules.alignment, 1)};

    for (size_t i = 0; i < count; i++) {
        const struct c_member *member = &members[i];
        uint64_t start = (member->is_bitfield ? place_bitfield : place_whole)(
            &layout, member, rules.is_union ? 0 : layout.bits);
        uint64_t end = start + (member->is_bitfield ? member->bit_size : member->type->size * 8ULL);

        add_fields(&layout, member, start);
        layout.bits = MAX(layout.bits, end);
    }

    uint64_t size = align_bits(layout.bits, layout.alignment) / 8;

    type->size = (uint32_t)MIN(size, INT32_MAX);
    type->alignment = layout.alignment;
    type->members = ARENA_NEW(arena, struct members, .fields = ARENA_ITEMS(arena, &layout.fields),
                              .count = layout.fields.count);
    VECTOR_FREE(&layout.fields);
    return size < INT32_MAX;
}
