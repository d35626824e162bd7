/* Storing values as other types, and comparing them. */
#include "compile/emitter.h"

enum {
    CHUNK_SIZE = 64,
    INLINE_COMPARISON_LIMIT = 256
};

static bool is_local(struct value value)
{
    return value.kind == VALUE_STACK || value.kind == VALUE_SCRATCH;
}

static void store_string(struct emitter *emitter, struct value place, struct value value)
{
    uint32_t size = value.type->size, room = place.type->size;

    if (!value.type->is_raw || place.type->is_raw) {
        copy_bytes(emitter, place, value, size);
        zero_bytes(emitter, place, size, room);
        return;
    }

    /* The helper always ends with a terminator, which needs a byte more than a full array has. */
    struct value clean = room > size ? place : allocate(emitter, place.type, size + 1);

    zero_bytes(emitter, clean, 0, room > size ? room : padded(size + 1));
    read_string(emitter, clean, value, NUMBER(size + 1));
    if (room <= size)
        copy_bytes(emitter, place, clean, room);
}

static const struct field *matching_field(const struct type *type, const struct field *field,
                                          size_t index)
{
    return field->name ? type_find_field(type, field->name) : &type_members(type)->fields[index];
}

static void store_fields(struct emitter *emitter, struct value place, struct value value)
{
    const struct members *members = type_members(place.type);
    uint32_t end = 0;

    for (size_t i = 0; i < members->count; i++) {
        const struct field *to = &members->fields[i], *from = matching_field(value.type, to, i);

        zero_bytes(emitter, place, end, to->offset);
        store_value(emitter, part_of(place, to->offset, to->type),
                    part_of(value, from->offset, from->type));
        end = to->offset + to->type->size;
    }
    zero_bytes(emitter, place, end, place.type->size);
}

void store_value(struct emitter *emitter, struct value place, struct value value)
{
    const struct type *type = place.type;

    if (value.kind == VALUE_NONE) /* control never gets here */
        return;
    if (is_word(type)) {
        store_word(emitter, place, load_word(emitter, value));
    } else if (is_local(value) && value.kind == place.kind && value.offset == place.offset &&
               type_equal(value.type, type)) {
        return;
    } else if (type->kind == TYPE_STRING) {
        store_string(emitter, place, value);
    } else if ((type->kind == TYPE_TUPLE || type->kind == TYPE_RECORD) &&
               !type_equal(type, value.type)) {
        store_fields(emitter, place, value);
    } else {
        copy_bytes(emitter, place, value, value.type->size);
        zero_bytes(emitter, place, value.type->size, type->size);
    }
}

struct value in_memory(struct emitter *emitter, struct value value, const struct type *type)
{
    if (is_local(value) && type_equal(value.type, type))
        return value;

    struct value place = allocate(emitter, type, type->size);

    store_value(emitter, place, value);
    return place;
}

struct value hold(struct emitter *emitter, struct value value)
{
    uint64_t constant;

    if (!emitter->is_thrifty || (value.kind != VALUE_WORD && value.kind != VALUE_REMOTE) ||
        (value.kind == VALUE_WORD && ir_is_constant(emitter->function, value.word, &constant)))
        return value;
    return in_memory(emitter, value, value.type);
}

/* One branch for many bytes, as each costs the verifier a state. */
static void compare_chunk(struct emitter *emitter, struct value left, struct value right,
                          uint32_t size, ir_label differ)
{
    ir_value difference = NUMBER(0);

    for (uint32_t at = 0; at < size;) {
        struct value piece = piece_at(left, right, at, size - at);
        ir_value other = load_word(emitter, part_of(right, at, piece.type));

        difference = COMPUTE(OR, difference, COMPUTE(XOR, load_word(emitter, piece), other));
        at += piece.type->size;
    }
    BRANCH(NOT_EQUAL, difference, NUMBER(0), differ);
}

static struct value chunk_at(struct emitter *emitter, struct value place, ir_value offset)
{
    return (struct value){.kind = VALUE_MAPPED,
                          .word = COMPUTE(ADD, pointer_to(emitter, place), offset)};
}

/* Both are in scratch, being so large. */
static void compare_in_loop(struct emitter *emitter, struct value left, struct value right,
                            uint32_t chunks, ir_label differ)
{
    struct value are_equal = allocate_scratch(emitter, uint64_type(), 8);
    struct frame body;

    store_word(emitter, are_equal, NUMBER(1));

    ir_value index =
        at_most(emitter, begin_counted_loop(emitter, &body, NUMBER(chunks)), chunks - 1);
    ir_value offset = COMPUTE(MULTIPLY, index, NUMBER(CHUNK_SIZE));
    ir_label mismatch = ir_label_new(emitter->function);

    compare_chunk(emitter, chunk_at(emitter, left, offset), chunk_at(emitter, right, offset),
                  CHUNK_SIZE, mismatch);
    ir_jump(emitter->function, body.next);
    ir_place(emitter->function, mismatch);
    store_word(emitter, are_equal, NUMBER(0));
    ir_jump(emitter->function, body.stop);
    end_counted_loop(emitter);
    BRANCH(EQUAL, load_word(emitter, are_equal), NUMBER(0), differ);
}

static void compare_bytes(struct emitter *emitter, struct value left, struct value right,
                          uint32_t size, ir_label differ)
{
    uint32_t at = 0;

    if (size > INLINE_COMPARISON_LIMIT) {
        right = in_memory(emitter, right, right.type);
        compare_in_loop(emitter, left, right, size / CHUNK_SIZE, differ);
        at = size / CHUNK_SIZE * CHUNK_SIZE;
    }
    for (; at < size; at += CHUNK_SIZE)
        compare_chunk(emitter, part_of(left, at, NULL), part_of(right, at, NULL),
                      size - at < CHUNK_SIZE ? size - at : CHUNK_SIZE, differ);
}

static struct value clean_string(struct emitter *emitter, struct value string)
{
    struct type *type = type_variant(emitter->arena, string.type);

    type->is_raw = false;
    return in_memory(emitter, string, type);
}

void compare_strings(struct emitter *emitter, struct value left, struct value right, uint64_t limit,
                     ir_label differ)
{
    if (left.kind == VALUE_TEXT && right.kind != VALUE_TEXT) {
        compare_strings(emitter, right, left, limit, differ);
        return;
    }
    left = clean_string(emitter, left);
    right = right.kind == VALUE_TEXT ? right : clean_string(emitter, right);

    struct value longer = left.type->size > right.type->size ? left : right;
    uint32_t shared = left.type->size > right.type->size ? right.type->size : left.type->size;

    compare_bytes(emitter, left, right, limit < shared ? (uint32_t)limit : shared, differ);
    if (limit <= shared || longer.type->size == shared)
        return;

    /* The shorter may be full, and so a prefix. */
    ir_value next = load_word(emitter, part_of(longer, shared, type_integer(1, false)));

    BRANCH(NOT_EQUAL, next, NUMBER(0), differ);
}

void compare_values(struct emitter *emitter, struct value left, struct value right,
                    const struct type *type, ir_label differ)
{
    if (type->kind == TYPE_STRING) {
        compare_strings(emitter, left, right, UINT64_MAX, differ);
        return;
    }
    left = in_memory(emitter, left, type);
    right = in_memory(emitter, right, type);
    compare_bytes(emitter, left, right, type->size, differ);
}
