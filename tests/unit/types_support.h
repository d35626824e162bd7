/* What every source of C types must say about fixtures/types_sample.h. */
#pragma once

#include "fixtures/types_sample.h"
#include "lang/type.h"
#include "names_support.h"

#define FIXTURES TESTS_DIR "/unit/fixtures"

static inline const struct field *field_of(const struct type *type, const char *name)
{
    assert_non_null(type);

    const struct field *field = type_find_field(type, name);

    if (!field)
        fail_msg("no member %s", name);
    return field;
}

#define ASSERT_MEMBER(described, record, member, expected_kind)                  \
    do {                                                                         \
        const struct field *checked = field_of(described, #member);              \
        assert_int_equal(checked->offset, offsetof(record, member));             \
        assert_int_equal(checked->type->size, sizeof(((record *)NULL)->member)); \
        assert_int_equal(checked->type->kind, expected_kind);                    \
    } while (0)

static inline unsigned read_bits(const void *object, const struct field *field)
{
    uint32_t word;

    memcpy(&word, (const char *)object + field->offset, sizeof(word));
    return word >> field->bit_offset & ((1U << field->bit_size) - 1);
}

static inline void assert_sample_layout(const struct type *type)
{
    const struct sample filled = {.ready = 1, .level = 300, .delta = -3};

    assert_int_equal(type->size, sizeof(struct sample));
    ASSERT_MEMBER(type, struct sample, name, TYPE_STRING);
    ASSERT_MEMBER(type, struct sample, port, TYPE_INTEGER);
    ASSERT_MEMBER(type, struct sample, high, TYPE_INTEGER);
    ASSERT_MEMBER(type, struct sample, both, TYPE_INTEGER);
    ASSERT_MEMBER(type, struct sample, flag, TYPE_BOOL);
    ASSERT_MEMBER(type, struct sample, wire, TYPE_STRUCT);
    ASSERT_MEMBER(type, struct sample, grid, TYPE_ARRAY);
    ASSERT_MEMBER(type, struct sample, call, TYPE_POINTER);
    ASSERT_MEMBER(type, struct sample, mask, TYPE_INTEGER);
    ASSERT_MEMBER(type, struct sample, ratio, TYPE_INTEGER);
    ASSERT_MEMBER(type, struct sample, huge, TYPE_ARRAY);
    ASSERT_MEMBER(field_of(type, "wire")->type, struct sample_wire, length, TYPE_INTEGER);
    assert_int_equal(field_of(type, "wire")->type->alignment, 1);
    assert_int_equal(field_of(type, "rest")->offset, offsetof(struct sample, rest));
    assert_int_equal(read_bits(&filled, field_of(type, "ready")), 1);
    assert_int_equal(read_bits(&filled, field_of(type, "level")), 300);
    assert_int_equal(read_bits(&filled, field_of(type, "delta")), 128 - 3);
}

static inline void assert_sample(const struct type *type)
{
    const struct type *mood = field_of(type, "mood")->type, *grid = field_of(type, "grid")->type;
    const struct type *node = field_of(type, "first")->type->element;

    assert_sample_layout(type);
    assert_string_equal(type->name, "struct sample");
    assert_true(field_of(type, "name")->type->is_raw);
    assert_true(field_of(type, "delta")->type->is_signed);
    assert_false(field_of(type, "port")->type->is_signed);
    assert_int_equal(field_of(type, "rest")->type->kind, TYPE_ARRAY);
    assert_int_equal(field_of(type, "call")->type->element->kind, TYPE_VOID);
    assert_int_equal(grid->length, 2);
    assert_int_equal(grid->element->length, 3);
    assert_int_equal(node->size, sizeof(struct sample_node));
    assert_ptr_equal(field_of(node, "next")->type->element, node);
    assert_null(field_of(type, "opaque")->type->element->members);
    assert_string_equal(mood->name, "enum sample_mood");
    assert_int_equal(mood->enumerator_count, 3);
    assert_string_equal(mood->enumerators[1].name, "MOOD_EVEN");
    assert_int_equal((int)mood->enumerators[1].value, MOOD_EVEN);
}

/* Frees the error. */
static inline void assert_error_has(struct error *error, const char *text)
{
    assert_non_null(error);
    if (!strstr(error->message, text))
        fail_msg("\"%s\" is not in: %s", text, error->message);
    error_free(error);
}
