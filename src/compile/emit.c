/* The walk over a checked tree, and the simplest nodes. */
#include "compile/builtin/builtin.h"

struct value read_variable(struct emitter *emitter, const struct variable *variable)
{
    struct value value = variable->home;

    if (value.kind == VALUE_WORD)
        value.word = ir_copy(emitter->function, value.word);
    return fetch(emitter, value);
}

void write_variable(struct emitter *emitter, const struct variable *variable, struct value value)
{
    const struct type *type = variable->type;

    if (variable->home.kind != VALUE_WORD) {
        store_value(emitter, variable->home, value);
        return;
    }

    ir_value word = variable->home.is_trusted && value.kind == VALUE_WORD
                        ? value.word
                        : load_word(emitter, value);

    /* An inferred type holds every value, but for those of uint64 in int64. */
    if (variable->has_fixed_type || (type->size < 8 && value.type->is_signed != type->is_signed))
        word = ir_extend(emitter->function, word, type->size, type->is_signed);
    ir_assign(emitter->function, variable->home.word, word);
}

static struct value emit_text(struct emitter *emitter, const struct node *node)
{
    char *text = arena_alloc(emitter->arena, node->type->size);

    /* Only as far as a terminator inside it, so that it is clean. */
    memcpy(text, node->text, strlen(node->text)); /* NOLINT(bugprone-not-null-terminated-result) */
    return (struct value){.kind = VALUE_TEXT, .type = node->type, .text = text};
}

void emit_fields(struct emitter *emitter, struct node *const *nodes, struct value place)
{
    const struct members *members = type_members(place.type);
    uint32_t end = 0;

    for (size_t i = 0; i < members->count; i++) {
        const struct field *field = &members->fields[i];

        zero_bytes(emitter, place, end, field->offset);
        emit_into(emitter, nodes[i], part_of(place, field->offset, field->type));
        end = field->offset + field->type->size;
    }
    zero_bytes(emitter, place, end, place.type->size);
}

static struct value emit_compound(struct emitter *emitter, const struct node *node)
{
    /* A tuple can be built straight in a wider one. A record's order may differ. */
    bool is_wanted = emitter->destination.node == node && node->kind == NODE_TUPLE;
    struct value place = is_wanted ? emitter->destination.place : result_place(emitter, node);

    emit_fields(emitter, node->children, place);
    return place;
}

static void emit_let(struct emitter *emitter, const struct node *node)
{
    const struct variable *variable = meaning(node->children[0])->variable;

    if (node->has_value)
        write_variable(emitter, variable, emit(emitter, node->children[node->count - 1]));
    else
        zero_variable(emitter, variable);
}

static struct value emit_map_read(struct emitter *emitter, const struct node *node)
{
    const struct script_map *map = &meaning(node)->map->map;

    return read_entry(emitter, map, emit_key(emitter, map, key_of(node)), node->type);
}

static void emit_statement(struct emitter *emitter, const struct node *node)
{
    if (node->kind == NODE_LET)
        emit_let(emitter, node);
    else if (node->kind == NODE_DISCARD)
        emit(emitter, node->children[0]);
    else if (node->kind == NODE_UNROLL)
        emit_unroll(emitter, node);
    else if (node->kind >= NODE_BREAK)
        emit_jump(emitter, node);
    else
        emit_loop(emitter, node);
}

static struct value emit_by_kind(struct emitter *emitter, const struct node *node)
{
    switch (node->kind) {
    case NODE_INTEGER:
    case NODE_BOOLEAN:
        return word_value(node->type, NUMBER(node->number));
    case NODE_STRING:
        return emit_text(emitter, node);
    case NODE_NAME:
    case NODE_CALL:
        return emit_builtin(emitter, node);
    case NODE_VARIABLE:
        return read_variable(emitter, meaning(node)->variable);
    case NODE_MAP:
        return emit_map_read(emitter, node);
    case NODE_UNARY:
        return emit_unary(emitter, node);
    case NODE_BINARY:
        return emit_binary(emitter, node);
    case NODE_FIELD:
    case NODE_INDEX:
        return fetch(emitter, emit_place(emitter, node));
    case NODE_CAST:
        return emit_cast(emitter, node);
    case NODE_TUPLE:
    case NODE_RECORD:
        return emit_compound(emitter, node);
    case NODE_IF:
        return emit_if(emitter, node);
    case NODE_OR_ELSE:
        return emit_or_else(emitter, node);
    case NODE_BLOCK:
        return emit_block(emitter, node);
    case NODE_ASSIGN:
        return emit_assignment(emitter, node);
    default:
        emit_statement(emitter, node);
        return (struct value){.type = node->type};
    }
}

static void set_origin(struct emitter *emitter, const struct node *node)
{
    VECTOR_PUSH(&emitter->parts->spans, user_span(node));
    ir_set_origin(emitter->function, (uint32_t)emitter->parts->spans.count - 1);
}

struct value emit(struct emitter *emitter, const struct node *node)
{
    const struct node *outer = emitter->node;

    node = resolved(node);
    emitter->node = node;

    bool is_placed = node->meaning && (meaning(node)->is_unused || node->kind == NODE_CALL);

    if (is_placed)
        set_origin(emitter, node);

    struct memory_mark mark = mark_memory(emitter);
    struct value value = emit_by_kind(emitter, node);

    /* A pointer may lead to a variable of a block inside. */
    if (node->type->kind == TYPE_VOID ||
        (value.kind == VALUE_WORD && value.type->kind != TYPE_POINTER))
        release_memory(emitter, mark);
    if (is_placed)
        set_origin(emitter, outer);
    emitter->node = outer;
    return value;
}

ir_value emit_word(struct emitter *emitter, const struct node *node)
{
    return load_word(emitter, emit(emitter, node));
}

void emit_into(struct emitter *emitter, const struct node *node, struct value place)
{
    __typeof__(emitter->destination) outer = emitter->destination;
    struct memory_mark mark = mark_memory(emitter);

    emitter->destination.node = resolved(node);
    emitter->destination.place = place;
    store_value(emitter, place, emit(emitter, node));
    emitter->destination = outer;
    release_memory(emitter, mark);
}

struct value emit_target(struct emitter *emitter, const struct node *node)
{
    struct value value = emit(emitter, node);

    if (value.kind != VALUE_WORD)
        return value;
    return remote_at(value.type->element, load_word(emitter, value), value.type->space);
}
