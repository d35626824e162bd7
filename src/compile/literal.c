/* Literals, and expressions that fold to one. An integer literal with `has_value` has a type that
 * was given to it; any other takes the smallest that holds it. */
#include "compile/checker.h"
#include "lang/parse.h"

const struct type *literal_type(struct checker *checker, const struct node *literal)
{
    if (literal->type)
        return literal->type;
    if (literal->kind == NODE_BOOLEAN)
        return type_simple(TYPE_BOOL);
    if (literal->kind == NODE_INTEGER)
        return type_of_literal(literal->number, literal->is_negative);

    struct type *type =
        type_variant(checker->arena, type_string(checker->arena, (uint32_t)literal->number + 1));

    type->is_literal = true;
    return type;
}

const struct type *fold_to(struct checker *checker, struct node *node, struct node *replacement)
{
    annotate(checker, node)->replacement = replacement;
    return replacement->type;
}

const struct type *fold_to_nothing(struct checker *checker, struct node *node)
{
    struct node *block = node_new(checker->arena, NODE_BLOCK, node->span, NULL, 0);

    check(checker, block);
    return fold_to(checker, node, block);
}

static const struct type *fold(struct checker *checker, struct node *node, struct node literal)
{
    literal.span = node->span;
    literal.type = literal_type(checker, &literal);
    return fold_to(checker, node, arena_copy(checker->arena, &literal, sizeof(literal)));
}

const struct type *fold_integer(struct checker *checker, struct node *node, uint64_t number,
                                bool is_negative)
{
    return fold(checker, node,
                (struct node){.kind = NODE_INTEGER, .number = number, .is_negative = is_negative});
}

const struct type *fold_typed(struct checker *checker, struct node *node, uint64_t number,
                              const struct type *type)
{
    unsigned spare = 64 - type->size * 8;

    if (type->kind == TYPE_BOOL)
        return fold_boolean(checker, node, number);
    number = type->is_signed ? (uint64_t)((int64_t)(number << spare) >> spare)
                             : number << spare >> spare;
    return fold(checker, node,
                (struct node){.kind = NODE_INTEGER,
                              .number = number,
                              .is_negative = type->is_signed && (int64_t)number < 0,
                              .has_value = true,
                              .type = type});
}

const struct type *fold_boolean(struct checker *checker, struct node *node, bool truth)
{
    return fold(checker, node, (struct node){.kind = NODE_BOOLEAN, .number = truth});
}

const struct type *fold_string(struct checker *checker, struct node *node, const char *text)
{
    return fold(checker, node,
                (struct node){.kind = NODE_STRING, .text = text, .number = strlen(text)});
}

const struct node *literal_of(const struct node *node, enum node_kind kind)
{
    node = resolved(node);
    return node->kind == kind ? node : NULL;
}

bool is_literal(const struct node *node)
{
    node = resolved(node);
    if (node->kind != NODE_TUPLE && node->kind != NODE_RECORD)
        return node->kind <= NODE_STRING;
    for (size_t i = 0; i < node->count; i++)
        if (!is_literal(node->children[i]))
            return false;
    return true;
}

bool literal_truth(const struct node *node)
{
    node = resolved(node);
    return node->kind == NODE_STRING ? node->text[0] != 0 : node->number != 0;
}

const char *parameter_text(const struct checker *checker, const struct node *node)
{
    for (; node; node = node->meaning ? meaning(node)->replacement : NULL)
        if (node->kind == NODE_PARAMETER)
            return node->number && node->number <= checker->options->parameter_count
                       ? checker->options->parameters[node->number - 1]
                       : "";
    return NULL;
}

const struct type *check_parameter(struct checker *checker, struct node *node)
{
    if (node->kind == NODE_PARAMETER_COUNT)
        return fold_integer(checker, node, checker->options->parameter_count, false);

    const char *text = parameter_text(checker, node);
    uint64_t number = 0;
    bool is_negative = false;

    if (*text && !parse_integer(text, &number, &is_negative))
        return fold_string(checker, node, text);
    return fold_integer(checker, node, number, is_negative);
}

static __int128 exact(const struct node *literal)
{
    return literal->is_negative ? (__int128)(int64_t)literal->number : (__int128)literal->number;
}

static const struct type *fold_exact(struct checker *checker, struct node *node, __int128 number)
{
    if (number < INT64_MIN || number > UINT64_MAX)
        return NULL;
    return fold_integer(checker, node, (uint64_t)number, number < 0);
}

const struct type *fold_unary(struct checker *checker, struct node *node, const struct type *type)
{
    const struct node *operand = literal_of(node->children[0], NODE_INTEGER);

    if (node->operator== OPERATOR_NOT && is_literal(node->children[0]))
        return fold_boolean(checker, node, !literal_truth(node->children[0]));
    if (!operand)
        return NULL;
    if (operand->has_value)
        return fold_typed(checker, node,
                          node->operator== OPERATOR_NEGATE
                              ? -operand->number
                              : operand->number ^ all_bits(operand->type),
                          type);
    if (node->operator== OPERATOR_NEGATE)
        return fold_exact(checker, node, -exact(operand));
    return fold_integer(checker, node, ~operand->number, false);
}

/* Plain literals compute as numbers do, so that the result is again as small as it can be. */
static const struct type *fold_plain(struct checker *checker, struct node *node, __int128 left,
                                     __int128 right)
{
    __int128 product;

    switch (node->operator) {
    case OPERATOR_ADD:
        return fold_exact(checker, node, left + right);
    case OPERATOR_SUBTRACT:
        return fold_exact(checker, node, left - right);
    case OPERATOR_MULTIPLY:
        return __builtin_mul_overflow(left, right, &product) ? NULL
                                                             : fold_exact(checker, node, product);
    case OPERATOR_DIVIDE:
        return fold_exact(checker, node, left / right);
    case OPERATOR_REMAINDER:
        return fold_exact(checker, node, left % right);
    case OPERATOR_SHIFT_RIGHT:
        return fold_exact(checker, node, left >> (right & 63));
    default: {
        uint64_t bits =
            ir_evaluate(operation_of(node->operator, false), (uint64_t)left, (uint64_t)right);

        return fold_integer(checker, node, bits, (left < 0 || right < 0) && (int64_t)bits < 0);
    }
    }
}

static const struct type *fold_numbers(struct checker *checker, struct node *node,
                                       const struct type *type)
{
    const struct node *left = resolved(node->children[0]), *right = resolved(node->children[1]);
    bool are_plain = !left->has_value && !right->has_value && type->kind == TYPE_INTEGER;

    if (is_comparison(node->operator)) {
        bool is_signed = meaning(node)->operand_type->is_signed;

        return fold_boolean(
            checker, node,
            ir_holds(condition_of(node->operator, is_signed), left->number, right->number));
    }
    if (!right->number && (node->operator== OPERATOR_DIVIDE || node->operator== OPERATOR_REMAINDER))
        return are_plain && !parameter_text(checker, node->children[1]) && !checker->is_dead
                   ? reject(checker, node, "Division by zero")
                   : NULL;
    if (are_plain)
        return fold_plain(checker, node, exact(left), exact(right));
    return fold_typed(
        checker, node,
        ir_evaluate(operation_of(node->operator, type->is_signed), left->number, right->number),
        type);
}

static bool are_same_literals(const struct node *left, const struct node *right)
{
    left = resolved(left);
    right = resolved(right);
    if (left->kind == NODE_STRING)
        return !strcmp(left->text, right->text);
    for (size_t i = 0; i < left->count; i++) {
        size_t other = i;

        if (left->kind == NODE_RECORD)
            other = (size_t)(type_find_field(right->type, left->children[i]->text) -
                             type_members(right->type)->fields);
        if (!are_same_literals(left->children[i], right->children[other]))
            return false;
    }
    return left->count || left->number == right->number;
}

const struct type *fold_binary(struct checker *checker, struct node *node, const struct type *type)
{
    const struct node *left = resolved(node->children[0]), *right = resolved(node->children[1]);

    if (node->operator== OPERATOR_AND || node->operator== OPERATOR_OR) {
        bool deciding = node->operator== OPERATOR_OR;

        if (is_literal(left) && literal_truth(left) == deciding)
            return fold_boolean(checker, node, deciding);
        return is_literal(left) && is_literal(right)
                   ? fold_boolean(checker, node, literal_truth(right))
                   : NULL;
    }
    if (!is_literal(left) || !is_literal(right))
        return NULL;
    if (is_number(left->type))
        return fold_numbers(checker, node, type);
    return fold_boolean(checker, node,
                        are_same_literals(left, right) == (node->operator== OPERATOR_EQUAL));
}
