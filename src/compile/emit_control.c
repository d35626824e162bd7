/* Code for blocks, branches and the script's loops. */
#include "compile/emitter.h"

void allocate_variables(struct emitter *emitter, struct variable *first)
{
    for (struct variable *variable = first; variable; variable = variable->next) {
        const struct type *type = variable->type;

        if (!type) /* a hoisted one took its place */
            continue;

        bool is_trusted = type->is_trusted && emitter->instance->needs_trusted_pointers;

        if (variable->is_captured) {
            variable->home = allocate_scratch(emitter, type, type->size);
        } else if (!is_word(type) || variable->is_addressed ||
                   (emitter->is_thrifty && !is_trusted)) {
            variable->home = allocate(emitter, type, type->size);
        } else {
            variable->home = word_value(type, ir_variable(emitter->function));
            variable->home.is_trusted = is_trusted;
        }
    }
}

void zero_variable(struct emitter *emitter, const struct variable *variable)
{
    if (variable->home.kind == VALUE_WORD)
        ir_assign(emitter->function, variable->home.word, NUMBER(0));
    else
        zero_bytes(emitter, variable->home, 0, variable->type->size);
}

const struct node *emit_statements(struct emitter *emitter, const struct node *block)
{
    bool has_value = block->type->kind != TYPE_VOID;

    allocate_variables(emitter, meaning(block)->variable);
    for (size_t i = 0; i < block->count - has_value; i++) {
        struct memory_mark mark = mark_memory(emitter);

        emit(emitter, block->children[i]);
        release_memory(emitter, mark);
    }
    return has_value ? resolved(block->children[block->count - 1]) : NULL;
}

struct value emit_block(struct emitter *emitter, const struct node *node)
{
    const struct node *last = emit_statements(emitter, node);

    return last ? emit(emitter, last) : (struct value){.type = node->type};
}

/* Where the branches of a choice leave its value. */
static struct variable choice_for(struct emitter *emitter, const struct node *node)
{
    struct variable choice = {.type = node->type};

    if (is_word(node->type)) {
        choice.home = word_value(node->type, ir_variable(emitter->function));
        choice.home.is_trusted =
            node->type->is_trusted && emitter->instance->needs_trusted_pointers;
    } else if (node->type->kind != TYPE_VOID) {
        choice.home = result_place(emitter, node);
    }
    return choice;
}

static void emit_alternative(struct emitter *emitter, const struct node *node,
                             const struct variable *choice)
{
    struct memory_mark mark = mark_memory(emitter);
    struct value value = emit(emitter, node);

    if (choice->home.kind != VALUE_NONE && value.kind != VALUE_NONE)
        write_variable(emitter, choice, value);
    release_memory(emitter, mark);
}

struct value emit_if(struct emitter *emitter, const struct node *node)
{
    struct variable choice = choice_for(emitter, node);
    ir_label otherwise = ir_label_new(emitter->function), done = ir_label_new(emitter->function);

    emit_branch(emitter, node->children[0], false, otherwise);
    emit_alternative(emitter, node->children[1], &choice);
    ir_jump(emitter->function, done);
    ir_place(emitter->function, otherwise);
    if (node->count == 3)
        emit_alternative(emitter, node->children[2], &choice);
    ir_place(emitter->function, done);
    return part_of(choice.home, 0, node->type);
}

struct value emit_or_else(struct emitter *emitter, const struct node *node)
{
    struct variable choice = choice_for(emitter, node);
    ir_label done = ir_label_new(emitter->function);

    emit_alternative(emitter, node->children[0], &choice);
    branch_on_value(emitter, choice.home, true, done);
    emit_alternative(emitter, node->children[1], &choice);
    ir_place(emitter->function, done);
    return choice.home;
}

static void warn_of_long_loop(struct emitter *emitter, ir_value count, uint64_t limit)
{
    ir_label is_short = ir_label_new(emitter->function);

    BRANCH(BELOW_OR_EQUAL, count, NUMBER(limit), is_short);
    emit_warning(emitter, "The kernel stops a loop after 8388608 rounds.");
    ir_place(emitter->function, is_short);
}

static void emit_while(struct emitter *emitter, const struct node *node)
{
    struct frame body;

    begin_counted_loop(emitter, &body, NUMBER(LOOP_LIMIT));
    emit_branch(emitter, node->children[0], false, body.stop);
    emit(emitter, node->children[1]);
    warn_of_long_loop(emitter, end_counted_loop(emitter), LOOP_LIMIT - 1);
}

static void emit_range_loop(struct emitter *emitter, const struct node *node)
{
    const struct type *type = meaning(node)->operand_type;
    struct variable *counter = meaning(node->children[0])->variable;
    struct value start = allocate_scratch(emitter, uint64_type(), 8);
    ir_label done = ir_label_new(emitter->function);
    struct frame body;

    store_word(emitter, start, emit_word(emitter, node->children[1]));

    ir_value end = emit_word(emitter, node->children[2]), first = load_word(emitter, start);
    ir_value count = COMPUTE(SUBTRACT, end, first);

    ir_branch(emitter->function, condition_of(OPERATOR_LESS_OR_EQUAL, type->is_signed), end, first,
              done);
    warn_of_long_loop(emitter, count, LOOP_LIMIT);

    ir_value index = begin_counted_loop(emitter, &body, at_most(emitter, count, LOOP_LIMIT));

    allocate_variables(emitter, meaning(node)->variable);
    write_variable(emitter, counter,
                   word_value(type, COMPUTE(ADD, load_word(emitter, start), index)));
    emit(emitter, node->children[3]);
    end_counted_loop(emitter);
    ir_place(emitter->function, done);
}

static void emit_map_loop(struct emitter *emitter, const struct node *node)
{
    const struct script_map *map = &meaning(node->children[1])->map->map;
    const struct type *type = meaning(node)->operand_type;
    const struct field *fields = type_members(type)->fields;
    struct value key, value;
    struct frame body;

    begin_map_loop(emitter, &body, &key, &value);
    allocate_variables(emitter, meaning(node)->variable);

    struct memory_mark mark = mark_memory(emitter);
    struct value pair = allocate(emitter, type, type->size);

    key.type = map->key;
    value.type = map->value;
    zero_bytes(emitter, pair, 0, type->size);
    store_value(emitter, part_of(pair, fields[0].offset, fields[0].type), key);
    if (type_is_aggregation(map->value))
        value = read_entry(emitter, map, key, fields[1].type);
    store_value(emitter, part_of(pair, fields[1].offset, fields[1].type), value);
    write_variable(emitter, meaning(node->children[0])->variable, pair);
    release_memory(emitter, mark);
    emit(emitter, node->children[2]);
    end_map_loop(emitter, map);
}

void emit_loop(struct emitter *emitter, const struct node *node)
{
    if (node->kind == NODE_WHILE)
        emit_while(emitter, node);
    else if (node->kind == NODE_FOR_RANGE)
        emit_range_loop(emitter, node);
    else
        emit_map_loop(emitter, node);
}

void emit_unroll(struct emitter *emitter, const struct node *node)
{
    for (uint64_t i = 0; i < resolved(node->children[0])->number; i++)
        emit(emitter, node->children[1]);
}

void emit_return(struct emitter *emitter, ir_value result)
{
    struct frame *frame = emitter->frame;

    if (frame->depth == 1) {
        if (result && (emitter->kind == PROBE_TEST || emitter->kind == PROBE_BENCH))
            ir_assign(emitter->function, emitter->result, result);
        ir_jump(emitter->function, frame->next);
        return;
    }
    /* A benchmark's body is a loop, in which returning 0 ends only one round. */
    if (emitter->kind == PROBE_BENCH && frame == emitter->probe_frame)
        BRANCH(EQUAL, COMPUTE(AND, result ? result : NUMBER(0), NUMBER(UINT32_MAX)), NUMBER(0),
               frame->next);
    frame->may_return = true;
    ir_store(emitter->function, 8, frame->scratch, SCRATCH_RETURN,
             COMPUTE(OR, result ? result : NUMBER(0), NUMBER(1ULL << 32)));
    ir_jump(emitter->function, frame->stop);
}

void emit_jump(struct emitter *emitter, const struct node *node)
{
    if (node->kind == NODE_RETURN)
        emit_return(emitter, node->count ? emit_word(emitter, node->children[0]) : 0);
    else
        ir_jump(emitter->function,
                node->kind == NODE_BREAK ? emitter->frame->stop : emitter->frame->next);
}
