/* Code for fields, elements, pointers, a probe's arguments, and casts. */
#include "compile/emitter.h"

static bool keeps_trust(const struct emitter *emitter, const struct type *type)
{
    return type->is_trusted && emitter->instance->needs_trusted_pointers;
}

/* A load that the verifier follows. It allows none from a pointer that may be null. */
static ir_value load_trusted(struct emitter *emitter, struct value place)
{
    struct ir_function *function = emitter->function;

    if (place.kind == VALUE_CONTEXT)
        return ir_load(function, 8, emitter->frame->context, place.offset);

    ir_value pointer = ir_variable(function);
    ir_label done = ir_label_new(function);

    ir_assign(function, pointer, NUMBER(0));
    BRANCH(EQUAL, place.word, NUMBER(0), done);
    ir_assign(function, pointer, ir_load(function, 8, place.word, place.offset));
    ir_place(function, done);
    return pointer;
}

struct value fetch(struct emitter *emitter, struct value place)
{
    if (place.kind == VALUE_WORD || !is_word(place.type))
        return place;
    if (!keeps_trust(emitter, place.type) || (place.kind != VALUE_CONTEXT && !place.is_trusted))
        return word_value(place.type, load_word(emitter, place));

    struct value pointer = word_value(place.type, load_trusted(emitter, place));

    pointer.is_trusted = true;
    return pointer;
}

static struct value context_at(int32_t offset, const struct type *type)
{
    return (struct value){.kind = VALUE_CONTEXT, .type = type, .offset = offset};
}

static ir_value operand_address(struct emitter *emitter, const struct argument *argument)
{
    ir_value address = NUMBER(argument->displacement);

    if (argument->offset >= 0)
        address =
            COMPUTE(ADD, load_word(emitter, context_at(argument->offset, uint64_type())), address);
    if (argument->scale) {
        const struct type *type = argument->index_type ? argument->index_type : uint64_type();
        ir_value index = load_word(emitter, context_at(argument->index, type));

        address = COMPUTE(ADD, address, COMPUTE(MULTIPLY, index, NUMBER(argument->scale)));
    }
    return address;
}

static struct value join_registers(struct emitter *emitter, const struct argument *argument)
{
    struct value whole = allocate(emitter, argument->type, 16);

    copy_bytes(emitter, whole, context_at(argument->offset, uint64_type()), 8);
    copy_bytes(emitter, part_of(whole, 8, uint64_type()),
               context_at(argument->index, uint64_type()), 8);
    return whole;
}

struct value emit_argument(struct emitter *emitter, const struct argument *argument)
{
    const struct type *type = argument->type;

    switch (argument->kind) {
    case OPERAND_CONTEXT:
        return context_at(argument->offset, type);
    case OPERAND_RELATIVE: {
        ir_value distance =
            load_word(emitter, context_at(argument->offset, type_integer(2, false)));

        return word_value(type, COMPUTE(ADD, address_of(emitter, context_at(0, type)), distance));
    }
    case OPERAND_CONSTANT:
        return word_value(type, ir_extend(emitter->function, NUMBER(argument->displacement),
                                          type->size, type->is_signed));
    case OPERAND_PAIR:
        return join_registers(emitter, argument);
    case OPERAND_MEMORY:
        return remote_at(type, operand_address(emitter, argument), SPACE_ANY);
    default: {
        struct value nothing = allocate(emitter, type, type->size);

        zero_bytes(emitter, nothing, 0, type->size);
        return nothing;
    }
    }
}

static struct value follow(struct value pointer, const struct type *type)
{
    struct value place = remote_at(type, pointer.word, pointer.type->space);

    place.is_trusted = pointer.is_trusted;
    return place;
}

static struct value emit_pointee(struct emitter *emitter, const struct node *pointer,
                                 const struct type *type)
{
    pointer = resolved(pointer);
    if (pointer->meaning && meaning(pointer)->is_context)
        return context_at(0, type);
    return follow(emit(emitter, pointer), type);
}

static struct value read_bitfield(struct emitter *emitter, struct value place,
                                  const struct field *field)
{
    struct value bytes = allocate(emitter, uint64_type(), 16);
    unsigned spare = 64 - field->bit_size;

    zero_bytes(emitter, bytes, 0, 16);
    copy_bytes(emitter, bytes, place, (field->bit_offset + field->bit_size + 7U) / 8);

    ir_value bits = COMPUTE(SHIFT_RIGHT, load_word(emitter, bytes), NUMBER(field->bit_offset));

    if (field->bit_offset > spare)
        bits = COMPUTE(OR, bits,
                       COMPUTE(SHIFT_LEFT, load_word(emitter, part_of(bytes, 8, bytes.type)),
                               NUMBER(64 - field->bit_offset)));
    bits = COMPUTE(SHIFT_LEFT, bits, NUMBER(spare));
    return word_value(field->type,
                      ir_binary(emitter->function,
                                field->type->is_signed ? IR_SIGNED_SHIFT_RIGHT : IR_SHIFT_RIGHT,
                                bits, NUMBER(spare)));
}

static struct value emit_field(struct emitter *emitter, const struct node *node)
{
    const struct field *field = meaning(node)->field;
    const struct node *object = node->children[0];

    if (meaning(node)->argument)
        return emit_argument(emitter, meaning(node)->argument);

    struct value place = object->type->kind == TYPE_POINTER
                             ? emit_pointee(emitter, object, object->type->element)
                             : emit(emitter, object);

    while (place.type->kind == TYPE_POINTER)
        place = follow(fetch(emitter, place), place.type->element);
    place = part_of(place, field->offset, node->type);
    return field->bit_size ? read_bitfield(emitter, place, field) : place;
}

static ir_value checked_index(struct emitter *emitter, ir_value index, uint32_t length)
{
    ir_label is_inside = ir_label_new(emitter->function);

    BRANCH(BELOW, index, NUMBER(length), is_inside);
    emit_warning(emitter, "Array access out of bounds. This can lead to unexpected results.");
    ir_place(emitter->function, is_inside);
    return at_most(emitter, index, length - 1);
}

static struct value emit_element(struct emitter *emitter, const struct node *node)
{
    const struct type *whole = node->children[0]->type;
    uint32_t length = whole->kind == TYPE_STRING ? whole->size : whole->length;
    struct value place = emit_target(emitter, node->children[0]);

    if (place.kind == VALUE_TEXT)
        place = in_memory(emitter, place, whole);

    ir_value index = emit_word(emitter, node->children[1]);
    uint64_t known;

    if (ir_is_constant(emitter->function, index, &known) && known < length)
        return part_of(place, (uint32_t)known * node->type->size, node->type);

    /* Kernel arrays often run on past their stated length, so only ours are kept to it. */
    ir_value inside = length ? checked_index(emitter, index, length) : index;

    if (place.kind == VALUE_SCRATCH && length)
        return table_entry(emitter, place, node->type, inside);
    index = place.kind == VALUE_REMOTE ? index : inside;
    place = as_remote(emitter, place);
    place.word = COMPUTE(ADD, place.word, COMPUTE(MULTIPLY, index, NUMBER(node->type->size)));
    place.type = node->type;
    return place;
}

struct value emit_place(struct emitter *emitter, const struct node *node)
{
    node = resolved(node);
    if (node->kind == NODE_VARIABLE)
        return meaning(node)->variable->home;
    if (node->kind == NODE_UNARY)
        return emit_pointee(emitter, node->children[0], node->type);
    return meaning(node)->field ? emit_field(emitter, node) : emit_element(emitter, node);
}

struct value emit_address(struct emitter *emitter, const struct node *node)
{
    const struct node *operand = node->children[0];

    if (operand->kind == NODE_MAP) {
        const struct script_map *map = &meaning(operand)->map->map;

        return word_value(node->type, ir_as_number(emitter->function, current_half(emitter, map)));
    }

    struct value place = emit_place(emitter, operand);

    if (!place.is_trusted || !keeps_trust(emitter, node->type))
        return word_value(node->type, address_of(emitter, place));

    struct value pointer = word_value(node->type, pointer_to(emitter, place));

    pointer.is_trusted = true;
    return pointer;
}

/* The bytes of a word, as an array or a string. */
static struct value spread_word(struct emitter *emitter, struct value word, const struct type *type)
{
    uint32_t size = type->size > 8 ? type->size : 8;
    struct value place = allocate(emitter, uint64_type(), size);

    store_word(emitter, place, load_word(emitter, word));
    zero_bytes(emitter, place, 8, size);
    return part_of(place, 0, type);
}

struct value emit_cast(struct emitter *emitter, const struct node *node)
{
    const struct type *type = node->type;

    if (meaning(node)->argument)
        return fetch(emitter, emit_argument(emitter, meaning(node)->argument));
    if (type->kind == TYPE_BOOL) {
        ir_label is_false = ir_label_new(emitter->function);

        emit_branch(emitter, node->children[1], false, is_false);
        return word_value(type, unless_jumped(emitter, is_false));
    }

    struct value value = emit(emitter, node->children[1]);

    if (value.kind == VALUE_WORD && keeps_trust(emitter, type))
        return part_of(value, 0, type);
    if (value.kind == VALUE_WORD && is_word(type))
        return word_value(type, ir_extend(emitter->function, load_word(emitter, value), type->size,
                                          type->is_signed));
    if (value.kind == VALUE_WORD)
        return spread_word(emitter, value, type);
    if (type->kind == TYPE_POINTER)
        return word_value(type, address_of(emitter, value));
    if (type->kind != TYPE_ARRAY && type->kind != TYPE_INTEGER)
        return in_memory(emitter, value, type);
    if (value.kind == VALUE_TEXT || value.kind == VALUE_STACK) {
        struct value aligned = allocate(emitter, type, type->size);

        copy_bytes(emitter, aligned, value, type->size);
        value = aligned;
    }
    return fetch(emitter, part_of(value, 0, type));
}
