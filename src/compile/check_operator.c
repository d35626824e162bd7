/* The types of operators. Arithmetic is done in 64 bits, whatever the operands' widths. */
#include "compile/checker.h"

bool is_comparison(enum operator_kind operator)
{
    return operator>= OPERATOR_EQUAL && operator<= OPERATOR_GREATER_OR_EQUAL;
}

bool is_number(const struct type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL || type->kind == TYPE_POINTER;
}

enum ir_operation operation_of(enum operator_kind operator, bool is_signed)
{
    /* >> fills with zeros even when signed, as in bpftrace. */
    static const enum ir_operation operations[][2] = {
        [OPERATOR_ADD] = {IR_ADD, IR_ADD},
        [OPERATOR_SUBTRACT] = {IR_SUBTRACT, IR_SUBTRACT},
        [OPERATOR_MULTIPLY] = {IR_MULTIPLY, IR_MULTIPLY},
        [OPERATOR_DIVIDE] = {IR_DIVIDE, IR_SIGNED_DIVIDE},
        [OPERATOR_REMAINDER] = {IR_REMAINDER, IR_SIGNED_REMAINDER},
        [OPERATOR_BIT_AND] = {IR_AND, IR_AND},
        [OPERATOR_BIT_OR] = {IR_OR, IR_OR},
        [OPERATOR_BIT_XOR] = {IR_XOR, IR_XOR},
        [OPERATOR_SHIFT_LEFT] = {IR_SHIFT_LEFT, IR_SHIFT_LEFT},
        [OPERATOR_SHIFT_RIGHT] = {IR_SHIFT_RIGHT, IR_SHIFT_RIGHT},
    };

    return operations[operator][is_signed];
}

enum ir_condition condition_of(enum operator_kind operator, bool is_signed)
{
    static const enum ir_condition conditions[][2] = {
        [OPERATOR_EQUAL] = {IR_EQUAL, IR_EQUAL},
        [OPERATOR_NOT_EQUAL] = {IR_NOT_EQUAL, IR_NOT_EQUAL},
        [OPERATOR_LESS] = {IR_BELOW, IR_LESS},
        [OPERATOR_LESS_OR_EQUAL] = {IR_BELOW_OR_EQUAL, IR_LESS_OR_EQUAL},
        [OPERATOR_GREATER] = {IR_ABOVE, IR_GREATER},
        [OPERATOR_GREATER_OR_EQUAL] = {IR_ABOVE_OR_EQUAL, IR_GREATER_OR_EQUAL},
    };

    return conditions[operator][is_signed];
}

const struct type *check_condition(struct checker *checker, struct node *node)
{
    const struct type *type = check_value(checker, node);

    if (type && !is_word(type) && type->kind != TYPE_STRING)
        return reject(checker, node, "Invalid condition: '%s' is neither true nor false",
                      NAME_OF(type));
    return type;
}

static const struct type *as_integer(const struct type *type)
{
    return type->kind == TYPE_INTEGER ? type : type_integer(type->size, false);
}

const struct type *arithmetic_type(struct checker *checker, const struct node *node,
                                   enum operator_kind operator, const struct type * left,
                                   const struct type *right)
{
    if (!is_number(left) || !is_number(right))
        return reject(checker, node,
                      "The %s operator can not be used on expressions of types %s, %s",
                      operator_text(operator), NAME_OF(left), NAME_OF(right));
    if (left->kind == TYPE_BOOL && right->kind == TYPE_BOOL)
        return left;
    if (left->kind == TYPE_POINTER && right->kind != TYPE_POINTER &&
        (operator== OPERATOR_ADD || operator== OPERATOR_SUBTRACT))
        return stored_type(checker, left, STORAGE_MEMORY);
    if (right->kind == TYPE_POINTER && left->kind != TYPE_POINTER && operator== OPERATOR_ADD)
        return stored_type(checker, right, STORAGE_MEMORY);

    bool is_signed = operator== OPERATOR_SUBTRACT ||(left->is_flexible && right->is_flexible) ||
                     (left->is_signed && !left->is_flexible) ||
                     (right->is_signed && !right->is_flexible);

    return type_integer(8, is_signed);
}

static const struct type *comparison_type(struct checker *checker, struct node *node,
                                          const struct type *left, const struct type *right)
{
    const char *symbol = operator_text(node->operator);
    const struct type *common = is_number(left) && is_number(right)
                                    ? type_join(checker->arena, as_integer(left), as_integer(right))
                                    : type_join(checker->arena, left, right);

    if (!common)
        return reject(checker, node, "Type mismatch for '%s': comparing %s with %s", symbol,
                      NAME_OF(left), NAME_OF(right));
    if (!is_number(common) &&
        node->operator!= OPERATOR_EQUAL && node->operator!= OPERATOR_NOT_EQUAL)
        return reject(checker, node,
                      "The %s operator can not be used on expressions of types %s, %s", symbol,
                      NAME_OF(left), NAME_OF(right));
    meaning(node)->operand_type = stored_type(checker, common, STORAGE_KEY);
    return type_simple(TYPE_BOOL);
}

/* Beside a string, $1 is a string even if it looks like a number or was not given. */
static const struct type *beside(struct checker *checker, struct node *operand,
                                 const struct type *other)
{
    const char *text = parameter_text(checker, operand);

    if (text && other->kind == TYPE_STRING)
        operand->type = fold_string(checker, operand, text);
    return operand->type;
}

static const struct type *fold_texts(struct checker *checker, struct node *node)
{
    const struct node *left = literal_of(node->children[0], NODE_STRING);
    const struct node *right = resolved(node->children[1]);

    if (!left)
        return NULL;
    if (right->kind == NODE_INTEGER && node->operator== OPERATOR_ADD)
        return fold_string(checker, node,
                           right->number < left->number ? left->text + right->number : "");
    if (right->kind != NODE_STRING)
        return NULL;
    if (node->operator== OPERATOR_ADD && left->number + right->number<VALUE_SIZE_LIMIT)
        return fold_string(checker, node,
                           arena_printf(checker->arena, "%s%s", left->text, right->text));
    if (is_comparison(node->operator))
        return fold_boolean(checker, node,
                            ir_holds(condition_of(node->operator, true),
                                     (uint64_t)(int64_t)strcmp(left->text, right->text), 0));
    return NULL;
}

const struct type *check_binary(struct checker *checker, struct node *node)
{
    bool is_logical = node->operator== OPERATOR_AND || node->operator== OPERATOR_OR;
    const struct type *(*check_operand)(struct checker *, struct node *) =
        is_logical ? check_condition : check_value;
    const struct type *left = check_operand(checker, node->children[0]);
    const struct type *right = check_operand(checker, node->children[1]);

    if (!left || !right)
        return is_logical || is_comparison(node->operator) ? type_simple(TYPE_BOOL) : NULL;
    if (is_comparison(node->operator)) {
        left = beside(checker, node->children[0], right);
        right = beside(checker, node->children[1], left);
    }

    const struct type *type = fold_texts(checker, node);

    if (type)
        return type;
    type = is_logical ? type_simple(TYPE_BOOL)
           : is_comparison(node->operator)
               ? comparison_type(checker, node, left, right)
               : arithmetic_type(checker, node, node->operator, left, right);

    const struct type *folded = type ? fold_binary(checker, node, type) : NULL;

    return folded ? folded : type;
}

static const struct type *check_inversion(struct checker *checker, struct node *node)
{
    bool is_not = node->operator== OPERATOR_NOT;
    const struct type *operand =
        (is_not ? check_condition : check_value)(checker, node->children[0]);

    if (!operand)
        return is_not ? type_simple(TYPE_BOOL) : NULL;
    if (!is_not && operand->kind != TYPE_INTEGER)
        return reject(checker, node, "The %s operator can not be used on expressions of type '%s'",
                      operator_text(node->operator), NAME_OF(operand));

    const struct type *type =
        is_not ? type_simple(TYPE_BOOL)
               : type_integer(8, operand->is_signed || node->operator== OPERATOR_NEGATE);
    const struct type *folded = fold_unary(checker, node, type);

    return folded ? folded : type;
}

const struct type *check_unary(struct checker *checker, struct node *node)
{
    switch (node->operator) {
    case OPERATOR_NOT:
    case OPERATOR_BIT_NOT:
    case OPERATOR_NEGATE:
        return check_inversion(checker, node);
    case OPERATOR_DEREFERENCE:
        return check_dereference(checker, node);
    case OPERATOR_ADDRESS:
        return check_address(checker, node);
    default:
        return check_step(checker, node);
    }
}
