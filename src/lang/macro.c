#include "lang/macro.h"

#include "lang/parser.h"

#include <errno.h>

enum {
    EXPANSION_DEPTH_LIMIT = 64,    /* calls inside the expansions of calls */
    EXPANSION_SIZE_LIMIT = 200000, /* nodes from one call */
};

static bool argument_fits(const struct node *parameter, const struct node *argument)
{
    return parameter->kind == NODE_NAME || (argument->kind == parameter->kind && !argument->count);
}

/* A missing or extra argument counts for more than all the wrong ones could. */
static size_t misfit(const struct macro *macro, struct node *const *arguments, size_t count)
{
    size_t shared = count < macro->parameter_count ? count : macro->parameter_count;
    size_t total = (count + macro->parameter_count - 2 * shared) * (LIST_LIMIT + 1);

    for (size_t i = 0; i < shared; i++)
        total += !argument_fits(macro->parameters[i], arguments[i]);
    return total;
}

bool macro_fits(const struct macro *macro, struct node *const *arguments, size_t count)
{
    return misfit(macro, arguments, count) == 0;
}

static struct error *explain_misfit(const struct macro *macro, const struct node *call)
{
    SCOPED_BUFFER(form);
    struct error *error;
    size_t wrong = 0;

    if (call->count != macro->parameter_count) {
        error =
            error_at(call->span, "%s() takes %zu argument%s, but was given %zu", macro->name,
                     macro->parameter_count, macro->parameter_count == 1 ? "" : "s", call->count);
    } else {
        while (argument_fits(macro->parameters[wrong], call->children[wrong]))
            wrong++;
        error = error_at(call->children[wrong]->span, "%s() expects a %s for arg %s", macro->name,
                         macro->parameters[wrong]->kind == NODE_MAP ? "map" : "variable",
                         macro->parameters[wrong]->text);
    }
    for (size_t i = 0; i < macro->parameter_count; i++)
        buffer_printf(&form, "%s%s", i ? ", " : "", macro->parameters[i]->text);
    return error_hint(error, "the closest definition is %s(%s)", macro->name, buffer_string(&form));
}

struct error *macro_choose(const struct macro *macros, size_t count, const struct node *call,
                           const struct macro **macro)
{
    const struct macro *closest = NULL;
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < count && least; i++) {
        size_t distance = strcmp(macros[i].name, call->text) != 0
                              ? SIZE_MAX
                              : misfit(&macros[i], call->children, call->count);

        if (distance < least) {
            least = distance;
            closest = &macros[i];
        }
    }
    *macro = least ? NULL : closest;
    return closest && least ? explain_misfit(closest, call) : NULL;
}

struct own_variable {
    const char *name;
    const char *new_name;
};

struct expansion {
    struct arena *arena;
    const struct macro *macro;
    const struct node *call;
    const struct span *call_span;
    unsigned serial;
    size_t size;
    VECTOR(struct own_variable) variables;
};

/* What the call gives for the parameter with this name, sigil included. */
static const struct node *find_argument(const struct expansion *expansion, const char *name)
{
    for (size_t i = 0; i < expansion->macro->parameter_count; i++) {
        if (!strcmp(expansion->macro->parameters[i]->text, name))
            return expansion->call->children[i];
    }
    return NULL;
}

static const char *find_new_name(const struct expansion *expansion, const char *name)
{
    const struct node *argument = find_argument(expansion, name);

    if (argument)
        return argument->text;
    VECTOR_EACH (variable, &expansion->variables) {
        if (!strcmp(variable->name, name))
            return variable->new_name;
    }
    return NULL;
}

/* A variable is the macro's own from where the macro first sets or declares it. */
static struct error *claim_variable(struct expansion *expansion, const struct node *statement)
{
    bool declares = statement->kind == NODE_LET || statement->kind == NODE_FOR_RANGE ||
                    statement->kind == NODE_FOR_MAP;

    if (!declares && (statement->kind != NODE_ASSIGN || statement->children[0]->kind == NODE_MAP))
        return NULL;

    const char *name = statement->children[0]->text;

    if (declares && find_argument(expansion, name))
        return error_at(statement->span, "Variable declaration shadows macro arg %s", name);
    if (!find_new_name(expansion, name))
        VECTOR_PUSH(&expansion->variables,
                    (struct own_variable){
                        name, arena_printf(expansion->arena, "%s#%u", name, expansion->serial)});
    return NULL;
}

static struct error *rename_node(const struct expansion *expansion, struct node *node)
{
    if (node->kind == NODE_TYPE_NAME) {
        const struct node *argument = find_argument(expansion, node->text);

        if (argument && argument->kind == NODE_NAME)
            node->text = argument->text;
    } else if (node->kind == NODE_VARIABLE || node->kind == NODE_MAP) {
        const char *new_name = find_new_name(expansion, node->text);

        if (!new_name && node->kind == NODE_MAP)
            return error_hint(error_at(node->span, "Unhygienic access to map: %s", node->text),
                              "pass it to %s() as an argument", expansion->macro->name);
        node->text = new_name ? new_name : node->text;
    }
    return NULL;
}

static size_t count_nodes(const struct node *node)
{
    size_t count = 1;

    for (size_t i = 0; i < node->count; i++)
        count += count_nodes(node->children[i]);
    return count;
}

static struct error *substitute(struct expansion *expansion, const struct node *parent,
                                const struct node *argument, struct node **place)
{
    bool may_be_type = parent->kind == NODE_SIZEOF || parent->kind == NODE_OFFSETOF ||
                       parent->kind == NODE_TYPEINFO || parent->kind == NODE_TYPE_OF;

    expansion->size += count_nodes(argument);
    if (expansion->size > EXPANSION_SIZE_LIMIT)
        return error_at(expansion->call->span,
                        "the arguments of %s() expand past the limit of %d "
                        "terms",
                        expansion->macro->name, EXPANSION_SIZE_LIMIT);
    *place = node_clone(expansion->arena, argument);
    /* A map given for an expression is its value, even where a call could take the map itself. */
    if (parent->kind == NODE_CALL && argument->kind == NODE_MAP && !argument->count) {
        *place = node_new(expansion->arena, NODE_BLOCK, argument->span, place, 1);
        (*place)->has_value = true;
    }
    if (may_be_type && argument->kind == NODE_NAME &&
        is_builtin_type_name(argument->text, strlen(argument->text)))
        (*place)->kind = NODE_TYPE_NAME;
    return NULL;
}

/* Turns a copy of the body into the expansion. Arguments stay the caller's, names and spans. */
static struct error *rewrite(struct expansion *expansion, struct node *node)
{
    node->span.expanded_from = expansion->call_span;
    TRY(claim_variable(expansion, node));
    TRY(rename_node(expansion, node));
    for (size_t i = 0; i < node->count; i++) {
        struct node **child = &node->children[i];
        bool is_field = node->kind == NODE_OFFSETOF && i > 0;
        const struct node *argument = (*child)->kind == NODE_NAME && !is_field
                                          ? find_argument(expansion, (*child)->text)
                                          : NULL;

        TRY(argument ? substitute(expansion, node, argument, child) : rewrite(expansion, *child));
        if ((*child)->height >= node->height)
            node->height = (*child)->height + 1;
    }
    return NULL;
}

/* A macro may call itself until `comptime` stops it, so only depth shows that nothing does. */
static struct error *check_depth(const struct macro *macro, const struct node *call)
{
    struct span outermost = call->span;
    unsigned depth = 0;

    for (; outermost.expanded_from; outermost = *outermost.expanded_from)
        depth++;
    if (depth < EXPANSION_DEPTH_LIMIT)
        return NULL;

    struct error *error =
        error_hint(error_at(outermost,
                            "Recursive macro call detected: %s() is still expanding "
                            "at the limit of %d levels",
                            macro->name, EXPANSION_DEPTH_LIMIT),
                   "a macro that calls itself must stop through `if comptime`");

    error->number = ELOOP;
    return error;
}

struct error *macro_expand(struct arena *arena, const struct macro *macro, const struct node *call,
                           unsigned serial, struct node **block)
{
    struct expansion expansion = {
        .arena = arena,
        .macro = macro,
        .call = call,
        .call_span = arena_copy(arena, &call->span, sizeof(call->span)),
        .serial = serial,
    };

    TRY(check_depth(macro, call));
    *block = node_clone(arena, macro->body);

    struct error *error = rewrite(&expansion, *block);

    VECTOR_FREE(&expansion.variables);
    if (!error && (*block)->height > NESTING_LIMIT)
        return error_at(call->span, "%s() expands to a nesting deeper than the limit of %d",
                        macro->name, NESTING_LIMIT);
    return error;
}
