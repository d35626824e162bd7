/* Code for operators, conditions and assignments. */
#include "compile/emitter.h"

ir_value unless_jumped(struct emitter *emitter, ir_label label)
{
    struct ir_function *function = emitter->function;
    ir_value result = ir_variable(function);
    ir_label done = ir_label_new(function);

    ir_assign(function, result, NUMBER(1));
    ir_jump(function, done);
    ir_place(function, label);
    ir_assign(function, result, NUMBER(0));
    ir_place(function, done);
    return result;
}

void branch_on_value(struct emitter *emitter, struct value value, bool truth, ir_label label)
{
    ir_value word;

    if (value.kind == VALUE_TEXT)
        word = NUMBER(value.text[0] != 0);
    else if (value.type->kind == TYPE_STRING)
        word = value.type->size ? load_word(emitter, part_of(value, 0, type_integer(1, false)))
                                : NUMBER(0);
    else
        word = value.word;
    ir_branch(emitter->function, truth ? IR_NOT_EQUAL : IR_EQUAL, word, NUMBER(0), label);
}

static void branch_on_comparison(struct emitter *emitter, const struct node *node, bool truth,
                                 ir_label label)
{
    const struct type *type = meaning(node)->operand_type;
    struct value left = hold(emitter, emit(emitter, node->children[0]));
    struct value right = emit(emitter, node->children[1]);

    if (is_word(type)) {
        enum ir_condition condition = condition_of(node->operator, type->is_signed);
        ir_value first = load_word(emitter, left);

        ir_branch(emitter->function, truth ? condition : ir_opposite(condition), first,
                  load_word(emitter, right), label);
    } else if (truth == (node->operator== OPERATOR_NOT_EQUAL)) {
        compare_values(emitter, left, right, type, label);
    } else {
        ir_label differ = ir_label_new(emitter->function);

        compare_values(emitter, left, right, type, differ);
        ir_jump(emitter->function, label);
        ir_place(emitter->function, differ);
    }
}

static void branch_on_logic(struct emitter *emitter, const struct node *node, bool truth,
                            ir_label label)
{
    bool deciding = node->operator== OPERATOR_OR;
    ir_label skip = ir_label_new(emitter->function);

    emit_branch(emitter, node->children[0], deciding, deciding == truth ? label : skip);
    emit_branch(emitter, node->children[1], truth, label);
    ir_place(emitter->function, skip);
}

void emit_branch(struct emitter *emitter, const struct node *node, bool truth, ir_label label)
{
    struct memory_mark mark = mark_memory(emitter);

    node = resolved(node);
    if (node->kind == NODE_UNARY && node->operator== OPERATOR_NOT)
        emit_branch(emitter, node->children[0], !truth, label);
    else if (node->kind == NODE_BINARY && is_comparison(node->operator))
        branch_on_comparison(emitter, node, truth, label);
    else if (node->kind == NODE_BINARY && node->operator>= OPERATOR_AND)
        branch_on_logic(emitter, node, truth, label);
    else
        branch_on_value(emitter, emit(emitter, node), truth, label);
    release_memory(emitter, mark);
}

static struct value emit_truth(struct emitter *emitter, const struct node *node)
{
    ir_label is_false = ir_label_new(emitter->function);

    emit_branch(emitter, node, false, is_false);
    return word_value(node->type, unless_jumped(emitter, is_false));
}

static ir_value divide(struct emitter *emitter, enum ir_operation operation, ir_value left,
                       ir_value right)
{
    struct ir_function *function = emitter->function;
    uint64_t known;

    if (ir_is_constant(function, right, &known) && known)
        return ir_binary(function, operation, left, right);

    ir_value result = ir_variable(function);
    ir_label done = ir_label_new(function);

    ir_assign(function, result, ir_binary(function, operation, left, right));
    BRANCH(NOT_EQUAL, right, NUMBER(0), done);
    emit_warning(emitter, "Divide or modulo by 0 detected. This can lead to unexpected results. 1 "
                          "is being used as the result.");
    ir_assign(function, result, NUMBER(1));
    ir_place(function, done);
    return result;
}

/* An integer beside a pointer counts its elements. */
static ir_value operand_word(struct emitter *emitter, struct value operand, const struct type *type)
{
    ir_value word = load_word(emitter, operand);

    if (type->kind == TYPE_POINTER && operand.type->kind != TYPE_POINTER && type->element->size)
        return COMPUTE(MULTIPLY, word, NUMBER(type->element->size));
    return word;
}

static struct value calculate(struct emitter *emitter, enum operator_kind operator,
                              struct value left, struct value right, const struct type *type)
{
    enum ir_operation operation = operation_of(operator, type->is_signed);
    ir_value first = operand_word(emitter, left, type), second = operand_word(emitter, right, type);
    ir_value result = operator== OPERATOR_DIVIDE || operator== OPERATOR_REMAINDER
                          ? divide(emitter, operation, first, second)
                          : ir_binary(emitter->function, operation, first, second);

    if (type->kind == TYPE_BOOL) {
        ir_label is_zero = ir_label_new(emitter->function);

        BRANCH(EQUAL, result, NUMBER(0), is_zero);
        result = unless_jumped(emitter, is_zero);
    }
    return word_value(type, result);
}

struct value emit_binary(struct emitter *emitter, const struct node *node)
{
    if (node->operator>= OPERATOR_EQUAL)
        return emit_truth(emitter, node);

    struct value left = hold(emitter, emit(emitter, node->children[0]));

    return calculate(emitter, node->operator, left, emit(emitter, node->children[1]), node->type);
}

struct update {
    struct value before;
    struct value after;
};

static struct update update_map(struct emitter *emitter, const struct node *node,
                                enum operator_kind operator, struct value operand)
{
    const struct script_map *map = &meaning(node->children[0])->map->map;
    const struct type *type = meaning(node)->operand_type;
    struct value key = emit_key(emitter, map, key_of(node->children[0]));
    struct update update = {0};

    /* Done atomically, so that CPUs lose none of each other's counts. */
    if ((operator== OPERATOR_ADD || operator== OPERATOR_SUBTRACT) && map->value->size == 8 &&
        (node->kind == NODE_ASSIGN || meaning(node)->is_unused)) {
        ir_value amount = operand_word(emitter, operand, type);

        add_to_map(emitter, map,
                   key, operator== OPERATOR_ADD ? amount : COMPUTE(SUBTRACT, NUMBER(0), amount));
        return update;
    }
    update.before = read_entry(emitter, map, key, map->value);
    update.after = calculate(emitter, operator, update.before, operand, type);
    write_entry(emitter, map, key, update.after);
    return update;
}

/* `source` is NULL for a step of 1. */
static struct value emit_amount(struct emitter *emitter, const struct node *source)
{
    return source ? emit(emitter, source) : word_value(uint64_type(), NUMBER(1));
}

static struct update emit_update(struct emitter *emitter, const struct node *node,
                                 enum operator_kind operator, const struct node * source)
{
    if (node->children[0]->kind == NODE_MAP)
        return update_map(emitter, node, operator, hold(emitter, emit_amount(emitter, source)));

    /* It is read first, as in `$x = $x + source`, since the source may change it. */
    const struct variable *variable = meaning(node->children[0])->variable;
    struct value before = read_variable(emitter, variable);
    struct value left = source ? hold(emitter, before) : before;
    struct value right = emit_amount(emitter, source);

    write_variable(emitter, variable,
                   calculate(emitter, operator, left, right, meaning(node)->operand_type));
    return (struct update){before, read_variable(emitter, variable)};
}

static struct value emit_step(struct emitter *emitter, const struct node *node)
{
    enum operator_kind step = node->operator;
    bool is_increment = step == OPERATOR_PRE_INCREMENT || step == OPERATOR_POST_INCREMENT;
    struct update update =
        emit_update(emitter, node, is_increment ? OPERATOR_ADD : OPERATOR_SUBTRACT, NULL);

    return step >= OPERATOR_POST_INCREMENT ? update.before : update.after;
}

struct value emit_unary(struct emitter *emitter, const struct node *node)
{
    const struct node *operand = node->children[0];

    switch (node->operator) {
    case OPERATOR_NOT:
        return emit_truth(emitter, node);
    case OPERATOR_BIT_NOT:
        return word_value(
            node->type, COMPUTE(XOR, emit_word(emitter, operand), NUMBER(all_bits(operand->type))));
    case OPERATOR_NEGATE:
        return word_value(node->type, COMPUTE(SUBTRACT, NUMBER(0), emit_word(emitter, operand)));
    case OPERATOR_DEREFERENCE:
        return fetch(emitter, emit_place(emitter, node));
    case OPERATOR_ADDRESS:
        return emit_address(emitter, node);
    default:
        return emit_step(emitter, node);
    }
}

struct value emit_assignment(struct emitter *emitter, const struct node *node)
{
    const struct node *target = node->children[0], *source = resolved(node->children[1]);

    if (node->operator!= OPERATOR_NONE) {
        emit_update(emitter, node, node->operator, source);
    } else if (target->kind == NODE_VARIABLE) {
        write_variable(emitter, meaning(target)->variable, emit(emitter, source));
    } else if (type_is_aggregation(source->type)) {
        while (source->kind == NODE_BLOCK)
            source = emit_statements(emitter, source);
        emit_aggregation(emitter, target, source);
    } else {
        const struct script_map *map = &meaning(target)->map->map;
        struct value value = hold(emitter, emit(emitter, source));

        write_entry(emitter, map, emit_key(emitter, map, key_of(target)), value);
    }
    return (struct value){.type = node->type};
}
