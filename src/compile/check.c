/* The rounds of checking, and what every check shares. */
#include "compile/checker.h"

enum {
    ROUND_LIMIT = 2000,
    REVISION_LIMIT = 32, /* types that depend on each other's sizes could alternate for ever */
};

struct meaning *annotate(struct checker *checker, struct node *node)
{
    if (!node->meaning)
        node->meaning = arena_alloc(checker->arena, sizeof(struct meaning));
    return node->meaning;
}

struct node *resolved(const struct node *node)
{
    while (node->meaning && meaning(node)->replacement)
        node = meaning(node)->replacement;
    return (struct node *)node;
}

const struct node *final_value(const struct node *node)
{
    node = resolved(node);
    return node->kind == NODE_BLOCK && node->count ? final_value(node->children[node->count - 1])
                                                   : node;
}

struct span user_span(const struct node *node)
{
    struct span span = node->span;

    while (span.expanded_from && is_builtin_source(span.source))
        span = *span.expanded_from;
    return span;
}

const struct type *reject_with(struct checker *checker, const struct node *node,
                               struct error *error)
{
    if (checker->error)
        error_free(error);
    else
        checker->error = error_locate(error, user_span(node));
    return NULL;
}

const struct type *reject(struct checker *checker, const struct node *node, const char *format, ...)
{
    SCOPED_BUFFER(message);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    return reject_with(checker, node, error_new("%s", buffer_string(&message)));
}

void warn(struct checker *checker, const struct node *node, const char *format, ...)
{
    SCOPED_BUFFER(message);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    warn_at(&checker->warnings, user_span(node), "%s", buffer_string(&message));
}

static const struct type *check_by_kind(struct checker *checker, struct node *node)
{
    switch (node->kind) {
    case NODE_INTEGER:
    case NODE_BOOLEAN:
    case NODE_STRING:
        return literal_type(checker, node);
    case NODE_PARAMETER:
    case NODE_PARAMETER_COUNT:
        return check_parameter(checker, node);
    case NODE_NAME:
    case NODE_CALL:
        return check_name(checker, node);
    case NODE_VARIABLE:
        return check_variable(checker, node);
    case NODE_MAP:
        return check_map(checker, node);
    case NODE_UNARY:
        return check_unary(checker, node);
    case NODE_BINARY:
        return check_binary(checker, node);
    case NODE_FIELD:
        return check_field(checker, node);
    case NODE_INDEX:
        return check_index(checker, node);
    case NODE_CAST:
        return check_cast(checker, node);
    case NODE_TUPLE:
    case NODE_RECORD:
        return check_compound(checker, node);
    case NODE_NAMED:
        check_value(checker, node->children[0]);
        return fold_to(checker, node, node->children[0]);
    case NODE_IF:
        return check_if(checker, node);
    case NODE_OR_ELSE:
        return check_or_else(checker, node);
    case NODE_BLOCK:
        return check_block(checker, node);
    case NODE_COMPTIME:
        return check_comptime(checker, node);
    case NODE_SIZEOF:
    case NODE_OFFSETOF:
    case NODE_TYPEINFO:
        return check_introspection(checker, node);
    case NODE_ASSIGN:
        return check_assignment(checker, node);
    case NODE_LET:
        return check_let(checker, node);
    case NODE_DISCARD:
        check(checker, node->children[0]);
        return type_simple(TYPE_VOID);
    case NODE_WHILE:
    case NODE_FOR_RANGE:
    case NODE_FOR_MAP:
        return check_loop(checker, node);
    case NODE_UNROLL:
        return check_unroll(checker, node);
    case NODE_BREAK:
    case NODE_CONTINUE:
    case NODE_RETURN:
        return check_jump(checker, node);
    default:
        return reject(checker, node, "Expected a value, but this is a type");
    }
}

static bool is_within_limits(struct checker *checker, const struct node *node)
{
    checker->node_count += checker->weight;
    if (checker->has_hit_limit)
        return false;
    if (checker->depth <= NESTING_LIMIT && checker->node_count <= NODE_LIMIT)
        return true;
    checker->has_hit_limit = true;
    error_free(TAKE(checker->error));

    /* Thousands of "expanded from" notes would help nobody. */
    struct span span = node->span;

    while (span.expanded_from)
        span = *span.expanded_from;
    checker->error =
        checker->depth > NESTING_LIMIT
            ? error_hint(error_at(span, "This nests more than %d deep once macros are expanded",
                                  NESTING_LIMIT),
                         "a macro that calls itself must stop through `if comptime`")
            : error_hint(error_at(span, "The script grows past %d nodes", NODE_LIMIT),
                         "use a `for` loop in place of `unroll` or of nested macros");
    return false;
}

const struct type *check(struct checker *checker, struct node *node)
{
    annotate(checker, node)->replacement = NULL;
    checker->depth++;
    node->type = is_within_limits(checker, node) ? check_by_kind(checker, node) : NULL;
    checker->depth--;
    if (!node->type && !checker->unresolved)
        checker->unresolved = node;
    return node->type;
}

const struct type *check_value(struct checker *checker, struct node *node)
{
    const struct type *type = check(checker, node);

    if (type && type->kind == TYPE_VOID)
        node->type = reject(checker, node, "This has no value");
    else if (type && type_is_aggregation(type))
        node->type = reject_with(checker, node,
                                 error_hint(error_new("%s() must be assigned directly to a map",
                                                      final_value(node)->text),
                                            "write `@name = %s(...);`", final_value(node)->text));
    return node->type;
}

static void check_instance(struct checker *checker, struct instance *instance)
{
    checker->instance = instance;
    checker->block = instance->body;
    checker->visible.count = checker->ended.count = 0;
    checker->weight = 1;
    for (struct variable *variable = instance->hoisted; variable; variable = variable->next)
        VECTOR_PUSH(&checker->visible, variable);
    annotate(checker, instance->body)->is_unused = true;
    if (instance->predicate)
        check_condition(checker, instance->predicate);
    check(checker, instance->body);
}

static struct error *run_round(struct checker *checker)
{
    error_free(TAKE(checker->error));
    checker->warnings.size = checker->node_count = checker->named_parameters.count = 0;
    checker->unresolved = NULL;
    checker->has_changed = checker->has_undecided = false;
    VECTOR_EACH (variable, &checker->variables)
        (*variable)->stores = (struct stores){0};
    VECTOR_EACH (use, &checker->maps)
        (*use)->keys = (*use)->values = (struct stores){0};
    VECTOR_EACH (instance, &checker->instances)
        check_instance(checker, instance);
    checker->may_decide = false;
    return checker->has_hit_limit ? TAKE(checker->error) : split_instances(checker);
}

static void revise(struct checker *checker, const struct type **held, struct stores stores)
{
    if (stores.type && !stores.disagree &&
        type_join(checker->arena, stores.type, *held) != stores.type) {
        *held = stores.type;
        checker->has_changed = true;
    }
}

/* Takes back what only earlier rounds stored, such as a pointer to a variable that has since
 * widened. Returns whether there was any. */
static bool revise_types(struct checker *checker)
{
    VECTOR_EACH (variable, &checker->variables)
        revise(checker, &(*variable)->type, (*variable)->stores);
    VECTOR_EACH (use, &checker->maps) {
        revise(checker, &(*use)->map.key, (*use)->keys);
        revise(checker, &(*use)->map.value, (*use)->values);
    }
    return checker->has_changed;
}

/* What is read or stepped, but never set, starts as the integer 0. So does a map that only a
 * dropped clause may have set. Returns whether any did. */
static bool assume_integers(struct checker *checker)
{
    const struct type *zero = type_of_literal(0, false);

    VECTOR_EACH (use, &checker->maps)
        if ((*use)->is_accessed && !(*use)->map.value && !(*use)->is_read)
            widen(checker, &(*use)->map.value, zero);
    VECTOR_EACH (use, &checker->maps)
        if (!checker->has_changed && !(*use)->map.value &&
            ((*use)->is_accessed || (checker->has_dropped_clause && !(*use)->declaration)))
            widen(checker, &(*use)->map.value, zero);
    VECTOR_EACH (variable, &checker->variables)
        if (!checker->has_changed && !(*variable)->type && (*variable)->is_declared &&
            !(*variable)->is_counter)
            widen(checker, &(*variable)->type, zero);
    return checker->has_changed;
}

struct error *check_script(struct checker *checker)
{
    int revisions = 0;

    for (int round = 0; round < ROUND_LIMIT; round++) {
        TRY(run_round(checker));
        if (checker->has_changed)
            continue;
        if (revisions < REVISION_LIMIT && revise_types(checker)) {
            revisions++;
            continue;
        }
        checker->may_decide = checker->has_undecided;
        if (checker->may_decide)
            continue;
        if (checker->error)
            return TAKE(checker->error);
        if (assume_integers(checker))
            continue;
        if (checker->unresolved)
            return error_hint(
                error_at(user_span(checker->unresolved), "Could not resolve the type of this"),
                "assign it a value whose type does not depend on itself");
        return NULL;
    }
    return error_new("The script's types did not settle in %d rounds", ROUND_LIMIT);
}
