/* Scratch variables, their scopes, and assignments to them and to maps. */
#include "base/suggestion.h"
#include "compile/checker.h"

static const struct type *stored_fields(struct checker *checker, const struct type *type)
{
    const struct members *members = type_members(type);
    SCOPED_FREE struct field *fields = xcalloc(members->count + 1, sizeof(*fields));
    bool has_changed = false;

    for (size_t i = 0; i < members->count; i++) {
        fields[i].name = members->fields[i].name;
        fields[i].type = stored_type(checker, members->fields[i].type, STORAGE_KEY);
        has_changed |= fields[i].type != members->fields[i].type;
    }
    return has_changed ? type_compound(checker->arena, type->kind, fields, members->count) : type;
}

const struct type *stored_type(struct checker *checker, const struct type *type,
                               enum storage storage)
{
    bool loses_trust = type->is_trusted && (storage != STORAGE_REGISTER || !is_word(type));
    bool is_cleaned = type->is_raw && !type->element && storage == STORAGE_KEY;

    if (storage == STORAGE_KEY && (type->kind == TYPE_TUPLE || type->kind == TYPE_RECORD))
        return stored_fields(checker, type);
    if (!loses_trust && !is_cleaned)
        return type;

    struct type *stored = type_variant(checker->arena, type);

    stored->is_trusted = false;
    stored->is_raw &= !is_cleaned;
    stored->size += is_cleaned; /* a full array is whole, and a full string would look cut */
    return stored;
}

bool widen(struct checker *checker, const struct type **held, const struct type *type)
{
    const struct type *joined = *held ? type_join(checker->arena, *held, type) : type;

    if (joined && joined != *held) {
        *held = joined;
        checker->has_changed = true;
    }
    return joined != NULL;
}

bool note_store(struct checker *checker, struct stores *stores, const struct type **held,
                const struct type *type)
{
    stores->type = stores->type ? type_join(checker->arena, stores->type, type) : type;
    stores->disagree |= !stores->type;
    return widen(checker, held, type);
}

/* Without the mark that keeps a macro's variables apart. */
static const char *shown_name(struct checker *checker, const char *name)
{
    return arena_strndup(checker->arena, name, strcspn(name, "#"));
}

static struct variable *find_visible(const struct checker *checker, const char *name)
{
    for (size_t i = checker->visible.count; i--;)
        if (!strcmp(checker->visible.items[i]->name, name))
            return checker->visible.items[i];
    return NULL;
}

static struct variable *new_variable(struct checker *checker, const struct node *node,
                                     struct variable **list)
{
    struct variable *variable = ARENA_NEW(checker->arena, struct variable, .name = node->text,
                                          .span = user_span(node), .next = *list);

    VECTOR_PUSH(&checker->variables, variable);
    return *list = variable;
}

struct variable *declare_variable(struct checker *checker, struct node *node, bool is_explicit)
{
    struct meaning *own = annotate(checker, node);

    if (find_visible(checker, node->text))
        reject(checker, node,
               "Variable %s was already declared. Variable shadowing is not allowed.",
               shown_name(checker, node->text));
    if (!own->declared)
        own->declared = new_variable(checker, node, &meaning(checker->block)->variable);
    own->variable = own->declared;
    own->variable->is_declared = is_explicit;
    own->variable->loop_depth = checker->loop_depth;
    VECTOR_PUSH(&checker->visible, own->variable);
    return own->variable;
}

/* Before bpftrace 0.22, a variable lasted to the end of its probe. */
static struct variable *hoist(struct checker *checker, const struct node *node)
{
    /* One that this round has hoisted is visible only from the next. */
    for (struct variable *hoisted = checker->instance->hoisted; hoisted; hoisted = hoisted->next)
        if (!strcmp(hoisted->name, node->text))
            return hoisted;
    VECTOR_EACH (ended, &checker->ended) {
        if (!(*ended)->is_declared && !strcmp((*ended)->name, node->text)) {
            warn_at(checker->options->warnings, user_span(node),
                    "%s is used after the block that set it. Declare it earlier, with `let`.",
                    shown_name(checker, node->text));
            checker->has_changed = true;
            return new_variable(checker, node, &checker->instance->hoisted);
        }
    }
    return NULL;
}

static struct variable *reject_unknown(struct checker *checker, const struct node *node)
{
    struct suggestion suggestion = {.typed = shown_name(checker, node->text)};
    struct error *error = error_new("Undefined or undeclared variable: %s", suggestion.typed);

    VECTOR_EACH (variable, &checker->visible)
        suggestion_consider(&suggestion, shown_name(checker, (*variable)->name));
    if (suggestion.best)
        error = error_hint(error, "did you mean %s?", suggestion.best);
    reject_with(checker, node, error);
    return NULL;
}

static void move_to_memory(struct checker *checker, struct variable *variable)
{
    if (variable->type)
        widen(checker, &variable->type, stored_type(checker, variable->type, STORAGE_MEMORY));
}

static struct variable *use_variable(struct checker *checker, struct node *node)
{
    struct variable *variable = find_visible(checker, node->text);

    if (!variable)
        variable = hoist(checker, node) ?: reject_unknown(checker, node);
    annotate(checker, node)->variable = variable;
    if (!variable)
        return NULL;
    variable->is_captured |= variable->loop_depth != checker->loop_depth;
    if (variable->is_captured || variable->is_addressed)
        move_to_memory(checker, variable);
    return variable;
}

const struct type *check_variable(struct checker *checker, struct node *node)
{
    const struct variable *variable = use_variable(checker, node);

    checker->inferred_reads++;
    return variable ? variable->type : NULL;
}

static bool holds_literal(const struct type *type, const struct node *literal)
{
    unsigned bits = type->size * 8 - type->is_signed;

    if (literal->is_negative)
        return type->is_signed && ~literal->number >> bits == 0;
    return bits == 64 || literal->number >> bits == 0;
}

/* Integers are cut to a declared type. Anything else must fit it. */
static bool fits_declaration(struct checker *checker, const struct type *declared,
                             const struct type *type, const struct node *source)
{
    const struct node *literal = source ? literal_of(source, NODE_INTEGER) : NULL;
    const struct type *joined = type_join(checker->arena, declared, type);

    if (declared->kind == TYPE_INTEGER && type->kind == TYPE_INTEGER) {
        if (literal && !literal->has_value)
            return holds_literal(declared, literal);
        if (source && type->size > declared->size)
            warn(checker, source,
                 "Expression of type: %s being cast to type: %s. Use an explicit cast to "
                 "suppress this warning.",
                 NAME_OF(type), NAME_OF(declared));
        return true;
    }
    return joined && (joined->size == declared->size || declared->members);
}

static bool is_null(const struct node *source)
{
    const struct node *literal = source ? literal_of(source, NODE_INTEGER) : NULL;

    return literal && !literal->number;
}

void store_in_variable(struct checker *checker, struct node *target, const struct type *type,
                       const struct node *source)
{
    struct variable *variable = meaning(target)->variable;

    if (!variable || !type)
        return;
    if (variable->type && variable->type->kind == TYPE_POINTER && is_null(source))
        return;
    type = stored_type(checker, type,
                       variable->is_captured || variable->is_addressed ? STORAGE_MEMORY
                                                                       : STORAGE_REGISTER);
    if (variable->has_fixed_type
            ? !variable->type || fits_declaration(checker, variable->type, type, source)
            : note_store(checker, &variable->stores, &variable->type, type))
        return;
    reject(checker, source ? source : target,
           "Type mismatch for %s: trying to assign value of type '%s' when variable already has a "
           "type '%s'",
           shown_name(checker, variable->name), NAME_OF(type), NAME_OF(variable->type));
}

static void apply_declared_type(struct checker *checker, struct variable *variable,
                                const struct type *type)
{
    bool is_sized =
        !type || (type->kind == TYPE_BUFFER ? type->size > sizeof(uint32_t) : type->size);

    variable->has_fixed_type = is_sized;
    if (type && (!variable->type || (is_sized && !type_equal(variable->type, type)))) {
        variable->type = type;
        checker->has_changed = true;
    }
}

const struct type *check_let(struct checker *checker, struct node *node)
{
    struct node *value = node->has_value ? node->children[node->count - 1] : NULL;
    const struct type *type = value ? check_value(checker, value) : NULL;
    struct variable *variable = declare_variable(checker, node->children[0], true);

    if (node->count > 1U + node->has_value)
        apply_declared_type(checker, variable, check_type(checker, node->children[1]));
    store_in_variable(checker, node->children[0], type, value);
    return type_simple(TYPE_VOID);
}

static bool is_counting(enum operator_kind operator)
{
    return operator== OPERATOR_ADD || operator== OPERATOR_SUBTRACT;
}

/* `target += operand` and the like. Returns the target's type. */
static const struct type *check_update(struct checker *checker, struct node *node,
                                       enum operator_kind operator, const struct type * operand)
{
    struct node *target = node->children[0];
    struct map_use *map = target->kind == NODE_MAP ? access_map(checker, target) : NULL;

    if (!map && target->kind != NODE_VARIABLE)
        return reject(checker, node, "The %s operator must be applied to a map or variable",
                      operator_text(node->operator));

    const struct type *held = map ? map->map.value : check(checker, target);

    if (map)
        map->is_read |=
            !is_counting(operator) || (node->kind == NODE_UNARY && !meaning(node)->is_unused);
    if (!held || !operand)
        return NULL;

    const struct type *result = arithmetic_type(checker, node, operator, held, operand);

    meaning(node)->operand_type = result;
    if (map)
        store_in_map(checker, node, map, result);
    else
        store_in_variable(checker, target, result, NULL);
    return result ? held : NULL;
}

const struct type *check_step(struct checker *checker, struct node *node)
{
    bool is_increment =
        node->operator== OPERATOR_PRE_INCREMENT || node->operator== OPERATOR_POST_INCREMENT;

    return check_update(checker, node, is_increment ? OPERATOR_ADD : OPERATOR_SUBTRACT,
                        type_of_literal(1, false));
}

const struct type *check_assignment(struct checker *checker, struct node *node)
{
    struct node *target = node->children[0], *value = node->children[1];

    if (node->operator!= OPERATOR_NONE) {
        check_update(checker, node, node->operator, check_value(checker, value));
    } else if (target->kind == NODE_MAP) {
        struct map_use *map = access_map(checker, target);

        const struct type *type = check(checker, value);

        if (!(map->map.value && map->map.value->kind == TYPE_POINTER && is_null(value)))
            store_in_map(checker, value, map, type);
    } else if (target->kind == NODE_VARIABLE) {
        const struct type *type = check_value(checker, value);

        if (find_visible(checker, target->text))
            use_variable(checker, target);
        else
            declare_variable(checker, target, false);
        store_in_variable(checker, target, type, value);
    } else {
        return reject(checker, target, "Only a variable or a map can be assigned to");
    }
    return type_simple(TYPE_VOID);
}

const struct type *check_address(struct checker *checker, struct node *node)
{
    struct node *operand = node->children[0];
    const struct type *type;

    if (operand->kind == NODE_MAP && !operand->count) {
        struct map_use *map = use_map(checker, operand);

        map->is_read = map->is_accessed = true;
        return map->map.value ? type_pointer(checker->arena, map->map.value) : NULL;
    }
    type = check_value(checker, operand);
    operand = resolved(operand);
    if (operand->kind == NODE_VARIABLE && meaning(operand)->variable) {
        checker->has_changed |= !meaning(operand)->variable->is_addressed;
        meaning(operand)->variable->is_addressed = true;
    } else if (type && !((operand->kind == NODE_FIELD && !meaning(operand)->argument &&
                          !meaning(operand)->field->bit_size) ||
                         operand->kind == NODE_INDEX)) {
        return reject(checker, node, "Only a variable, map, field or element has an address");
    }
    if (!type)
        return NULL;

    struct type *pointer = type_variant(checker->arena, type_pointer(checker->arena, type));

    pointer->is_trusted = type->is_trusted && type->kind == TYPE_STRUCT;
    return pointer;
}
