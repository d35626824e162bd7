/* Blocks, branches and loops. */
#include "compile/builtin/builtin.h"

static bool never_ends(const struct node *node)
{
    node = resolved(node);
    if (node->kind == NODE_BLOCK)
        return node->count && never_ends(node->children[node->count - 1]);
    if (node->kind == NODE_IF)
        return node->count == 3 && never_ends(node->children[1]) && never_ends(node->children[2]);
    return node->kind == NODE_BREAK || node->kind == NODE_CONTINUE || node->kind == NODE_RETURN ||
           is_call_of(node, "exit");
}

static void check_statement(struct checker *checker, struct node *node)
{
    annotate(checker, node)->is_unused = true;

    const struct type *type = check(checker, node);
    bool is_step = node->kind == NODE_UNARY && node->operator>= OPERATOR_PRE_INCREMENT;

    if (type && type_is_aggregation(type))
        check_value(checker, node);
    else if (type && type->kind != TYPE_VOID && !is_step && !meaning(node)->replacement &&
             !(meaning(node)->builtin && meaning(node)->builtin->acts))
        warn(checker, node, "Return value discarded.");
}

struct scope {
    struct node *outer;
    size_t height;
};

static struct scope enter_scope(struct checker *checker, struct node *owner)
{
    struct scope scope = {checker->block, checker->visible.count};

    checker->block = owner;
    return scope;
}

static void leave_scope(struct checker *checker, struct scope scope)
{
    while (checker->visible.count > scope.height)
        VECTOR_PUSH(&checker->ended, checker->visible.items[--checker->visible.count]);
    checker->block = scope.outer;
}

const struct type *check_block(struct checker *checker, struct node *node)
{
    bool has_value = node->has_value && node->count && !meaning(node)->is_unused;
    const struct type *type = type_simple(TYPE_VOID);
    struct scope scope = enter_scope(checker, node);

    for (size_t i = 0; i < node->count; i++) {
        struct node *statement = node->children[i];

        if (has_value && i == node->count - 1)
            type = check(checker, statement);
        else
            check_statement(checker, statement);
        if (i && meaning(statement)->is_unused && node->children[i - 1]->kind != NODE_IF &&
            never_ends(node->children[i - 1]))
            warn(checker, statement, "Unreachable statement.");
    }
    leave_scope(checker, scope);
    pair_prints_with_clears(node);
    if (node->count == 1 && has_value && !meaning(node)->variable)
        return fold_to(checker, node, node->children[0]);
    return type && node->count > 1 ? stored_type(checker, type, STORAGE_REGISTER) : type;
}

const struct type *check_comptime(struct checker *checker, struct node *node)
{
    checker->comptime_depth++;

    const struct node *before = TAKE(checker->unresolved);
    const struct type *type = check_value(checker, node->children[0]);
    bool is_pending = checker->unresolved;

    checker->unresolved = before ? before : checker->unresolved;
    checker->comptime_depth--;
    if (type && is_literal(node->children[0]))
        return fold_to(checker, node, node->children[0]);
    return is_pending ? NULL : reject(checker, node, "Unable to resolve comptime expression");
}

static const struct type *check_branch(struct checker *checker, const struct node *node,
                                       struct node *branch, bool is_dead)
{
    bool was_dead = checker->is_dead;

    checker->is_dead |= is_dead;
    annotate(checker, branch)->is_unused = meaning(node)->is_unused || node->count < 3;

    const struct type *type = check(checker, branch);

    checker->is_dead = was_dead;
    return type && type_is_aggregation(type) ? check_value(checker, branch) : type;
}

/* A branch may widen the very types that its condition asks about. So the choice waits until they
 * have settled without it, and must then stay right. */
static const struct type *check_comptime_if(struct checker *checker, struct node *node)
{
    struct meaning *own = meaning(node);
    size_t reads = checker->inferred_reads;

    if (!check_condition(checker, node->children[0]))
        return NULL;

    enum decision decision = literal_truth(node->children[0]) ? DECIDED_TRUE : DECIDED_FALSE;

    if (own->decision == UNDECIDED && reads != checker->inferred_reads) {
        own->decision = checker->may_decide ? decision : UNDECIDED;
        checker->has_changed |= checker->may_decide;
        checker->has_undecided = true;
        return NULL;
    }
    if (own->decision != UNDECIDED && own->decision != decision)
        reject(checker, node->children[0],
               "The branch that this chooses changes a type that it asks about");
    else
        own->decision = decision;

    size_t chosen = own->decision == DECIDED_TRUE ? 1 : 2;

    if (chosen == node->count)
        return fold_to_nothing(checker, node);
    annotate(checker, node->children[chosen])->is_unused = own->is_unused;
    check(checker, node->children[chosen]);
    return fold_to(checker, node, node->children[chosen]);
}

static const struct type *join_branches(struct checker *checker, const struct node *node,
                                        const struct type *first, const struct type *second)
{
    const struct type *type = type_join(checker->arena, first, second);

    if (!type)
        return reject(checker, node,
                      "Branches must return the same type or compatible types: have '%s' and '%s'",
                      NAME_OF(first), NAME_OF(second));
    return stored_type(checker, type, STORAGE_REGISTER);
}

const struct type *check_if(struct checker *checker, struct node *node)
{
    struct node *condition = node->children[0];

    if (condition->kind == NODE_COMPTIME)
        return check_comptime_if(checker, node);

    bool is_known = check_condition(checker, condition) && is_literal(condition);
    bool truth = is_known && literal_truth(condition);
    const struct type *first = check_branch(checker, node, node->children[1], is_known && !truth);
    const struct type *second =
        node->count == 3 ? check_branch(checker, node, node->children[2], truth) : NULL;

    if (node->count < 3 || meaning(node)->is_unused)
        return type_simple(TYPE_VOID);
    if (!first || !second) /* so that `@n = done ? 0 : @n + 1` finds its type */
        return first && first->kind != TYPE_VOID     ? first
               : second && second->kind != TYPE_VOID ? second
                                                     : NULL;
    if (never_ends(node->children[1]))
        first = second;
    else if (never_ends(node->children[2]))
        second = first;

    if (is_known && is_literal(node->children[1]) && is_literal(node->children[2]))
        return fold_to(checker, node, node->children[truth ? 1 : 2]);
    return join_branches(checker, node, first, second);
}

const struct type *check_or_else(struct checker *checker, struct node *node)
{
    const struct type *first = check_condition(checker, node->children[0]);
    const struct type *second = check_value(checker, node->children[1]);

    if (first && second && is_literal(node->children[0]))
        return fold_to(checker, node, node->children[!literal_truth(node->children[0])]);
    return first && second ? join_branches(checker, node, first, second) : second;
}

static const struct type *range_type(struct checker *checker, struct node *node)
{
    const struct type *start = check_value(checker, node->children[1]);
    const struct type *end = check_value(checker, node->children[2]);

    if (!start || !end)
        return NULL;
    if (start->kind != TYPE_INTEGER || end->kind != TYPE_INTEGER)
        return reject(checker, node->children[start->kind == TYPE_INTEGER ? 2 : 1],
                      "Loop range requires an integer for the %s value",
                      start->kind == TYPE_INTEGER ? "end" : "start");
    return type_join(checker->arena, start, end);
}

static const struct type *pair_type(struct checker *checker, struct node *operand)
{
    if (operand->kind != NODE_MAP || operand->count)
        return reject(checker, operand, "A loop goes over a map or a range");

    struct map_use *map = check_keyed_map(checker, operand, "a loop");
    const struct field fields[] = {
        {.type = map ? map->map.key : NULL},
        {.type = map ? map_entry_type(checker, operand, map) : NULL},
    };

    if (!fields[0].type || !fields[1].type)
        return NULL;
    return type_compound(checker->arena, TYPE_TUPLE, fields, COUNT_OF(fields));
}

const struct type *check_loop(struct checker *checker, struct node *node)
{
    struct node *body = node->children[node->count - 1];
    const struct type *type = node->kind == NODE_FOR_RANGE ? range_type(checker, node)
                              : node->kind == NODE_FOR_MAP ? pair_type(checker, node->children[1])
                                                           : NULL;
    struct scope scope = enter_scope(checker, node);

    meaning(node)->operand_type = type;
    checker->loop_depth++;
    if (node->kind == NODE_WHILE) {
        check_condition(checker, node->children[0]);
    } else {
        declare_variable(checker, node->children[0], true)->is_counter = true;
        store_in_variable(checker, node->children[0], type, NULL);
    }
    annotate(checker, body)->is_unused = true;
    check(checker, body);
    checker->loop_depth--;
    leave_scope(checker, scope);
    return type_simple(TYPE_VOID);
}

const struct type *check_unroll(struct checker *checker, struct node *node)
{
    if (!check_value(checker, node->children[0]))
        return NULL;

    const struct node *count = literal_of(node->children[0], NODE_INTEGER);
    size_t weight = checker->weight;

    if (!count)
        return reject(checker, node->children[0], "invalid unroll value: it must be a literal");
    if (count->is_negative || !count->number)
        return reject(checker, node, "unroll minimum value is 1");
    if (count->number > UNROLL_LIMIT)
        return reject(checker, node, "unroll maximum value is %d", UNROLL_LIMIT);
    checker->weight *= count->number;
    annotate(checker, node->children[1])->is_unused = true;
    check(checker, node->children[1]);
    checker->weight = weight;
    return type_simple(TYPE_VOID);
}

const struct type *check_jump(struct checker *checker, struct node *node)
{
    const struct type *result = node->count ? check_value(checker, node->children[0]) : NULL;

    if (result && !is_number(result))
        return reject(checker, node, "A probe can only return an integer, not '%s'",
                      NAME_OF(result));
    if (node->kind != NODE_RETURN && !checker->loop_depth)
        return reject(checker, node, "'%s' used outside of a loop",
                      node->kind == NODE_BREAK ? "break" : "continue");
    return type_simple(TYPE_VOID);
}
