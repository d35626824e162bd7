/* Types as scripts write them, casts to them, and questions about them. */
#include "compile/builtin/builtin.h"

static const struct type *find_integer_type(const char *name)
{
    bool is_signed = name[0] != 'u';
    char *end;

    if (strncmp(name + !is_signed, "int", 3) != 0)
        return NULL;

    unsigned long bits = strtoul(name + !is_signed + 3, &end, 10);

    if ((bits != 8 && bits != 16 && bits != 32 && bits != 64) || (*end && strcmp(end, "_t") != 0))
        return NULL;
    return type_integer((unsigned)bits / 8, is_signed);
}

static const struct type *find_own_type(struct checker *checker, const char *name)
{
    static const struct {
        const char *name;
        enum type_kind kind;
    } simple[] = {
        {"void", TYPE_VOID},           {"bool", TYPE_BOOL},
        {"inet", TYPE_INET},           {"macaddr_t", TYPE_MAC_ADDRESS},
        {"ksym_t", TYPE_KSYM},         {"usym_t", TYPE_USYM},
        {"timestamp", TYPE_TIMESTAMP}, {"cgroup_path_t", TYPE_CGROUP_PATH},
    };

    for (size_t i = 0; i < COUNT_OF(simple); i++)
        if (!strcmp(name, simple[i].name))
            return type_simple(simple[i].kind);
    if (!strcmp(name, "string"))
        return type_string(checker->arena, 0);
    if (!strcmp(name, "buffer"))
        return type_buffer(checker->arena, 0);
    return find_integer_type(name);
}

static bool is_defined(const struct type *type)
{
    return type && (type->kind != TYPE_STRUCT || type->members);
}

const struct type *find_type(struct checker *checker, const char *name)
{
    const struct target *target = checker->target;
    const struct type *type = find_own_type(checker, name);
    const struct type *found = type ? type : c_find_type(checker->definitions, name);

    type = found;
    if (!is_defined(type) && current_point(checker)->binary)
        type = target->find_user_type(target->self, current_point(checker), name);
    if (!is_defined(type))
        type = kernel_types_find(target->kernel, name);
    if (!type && !found && !strchr(name, ' '))
        return find_type(checker, arena_printf(checker->arena, "struct %s", name));
    return type ? type : found;
}

const struct type *complete_type(struct checker *checker, const struct type *type)
{
    const struct type *defined =
        is_defined(type) || !type->name ? NULL : find_type(checker, type->name);

    return defined ? defined : type;
}

static const struct type *check_type_name(struct checker *checker, const struct node *node)
{
    const struct type *type = find_type(checker, node->text);

    if (type)
        return type;

    struct error *error = error_new("Cannot resolve unknown type \"%s\"", node->text);
    struct error *no_btf = kernel_types_check(checker->target->kernel);

    if (no_btf)
        error = error_hint(error, "%s", no_btf->message);
    else
        error = error_hint(error, "define it at the top of the script, or include its header");
    error_free(no_btf);
    return reject_with(checker, node, error);
}

static const struct type *check_array_type(struct checker *checker, struct node *node)
{
    const struct type *element = check_type(checker, node->children[0]);
    bool is_bare_name = node->children[0]->kind == NODE_TYPE_NAME;

    if (!element)
        return NULL;
    if (node->number > VALUE_SIZE_LIMIT)
        return reject(checker, node, "A value may have at most %d bytes", VALUE_SIZE_LIMIT);
    if (element->kind == TYPE_STRING && !element->size)
        return type_string(checker->arena, (uint32_t)node->number);
    if (element->kind == TYPE_BUFFER && is_bare_name)
        return type_buffer(checker->arena, (uint32_t)node->number);
    if (element->kind == TYPE_INET && is_bare_name)
        return element;
    return type_array(checker->arena, element, (uint32_t)node->number);
}

/* `typeof(@map)` is the type of its key. */
static const struct type *check_type_or_value(struct checker *checker, struct node *node)
{
    if (node->kind >= NODE_TYPE_NAME)
        return check_type(checker, node);
    if (node->kind == NODE_NAME && !find_builtin(node->text)) {
        const struct type *type = find_type(checker, node->text);

        if (type)
            return type;
    }
    if (node->kind == NODE_MAP && !node->count && !use_map(checker, node)->is_used_bare)
        return meaning(node)->map->map.key;
    return check(checker, node);
}

const struct type *check_type(struct checker *checker, struct node *node)
{
    const struct type *inner;

    switch (node->kind) {
    case NODE_TYPE_NAME:
    case NODE_NAME:
        return check_type_name(checker, node);
    case NODE_TYPE_POINTER:
        inner = check_type(checker, node->children[0]);
        return inner ? type_pointer(checker->arena, inner) : NULL;
    case NODE_TYPE_ARRAY:
        return check_array_type(checker, node);
    case NODE_TYPE_OF:
        inner = check_type_or_value(checker, node->children[0]);
        if (inner && inner->is_flexible)
            return type_integer(inner->size, true);
        return inner ? stored_type(checker, inner, STORAGE_MEMORY) : NULL;
    default:
        return check_type_or_value(checker, node);
    }
}

static const struct type *cast_to_array(struct checker *checker, const struct type *from,
                                        const struct type *to)
{
    uint32_t element_size = to->element->size;

    if (to->element->kind != TYPE_INTEGER && to->element->kind != TYPE_BOOL)
        return NULL;
    if (!to->length && from->size % element_size == 0)
        to = type_array(checker->arena, to->element, from->size / element_size);
    if (is_number(from))
        return to->size >= from->size && to->size <= 8 ? to : NULL;
    return (from->kind == TYPE_STRING || from->kind == TYPE_ARRAY) && from->size == to->size ? to
                                                                                             : NULL;
}

static const struct type *cast_to_pointer(struct checker *checker, const struct type *from,
                                          const struct type *to)
{
    if (!is_number(from) && from->kind != TYPE_STRING && from->kind != TYPE_ARRAY)
        return NULL;

    struct type *pointer = type_variant(checker->arena, to);

    pointer->space = from->space;
    pointer->is_trusted = from->is_trusted && type_equal(from, to);
    return pointer;
}

static const struct type *cast_type(struct checker *checker, const struct type *from,
                                    const struct type *to)
{
    bool is_bytes = from->kind == TYPE_ARRAY || (from->kind == TYPE_STRING && from->is_raw);

    switch (to->kind) {
    case TYPE_BOOL:
        return is_word(from) || from->kind == TYPE_STRING ? to : NULL;
    case TYPE_INTEGER:
        return is_number(from) || (is_bytes && from->size == to->size) ? to : NULL;
    case TYPE_POINTER:
        return cast_to_pointer(checker, from, to);
    case TYPE_ARRAY:
        return cast_to_array(checker, from, to);
    case TYPE_STRING:
        if (is_number(from))
            return to->size ? to : NULL;
        return from->kind != TYPE_STRING ? NULL
               : !to->size               ? from
               : to->size >= from->size  ? to
                                         : NULL;
    default:
        return type_join(checker->arena, to, from) == to ? to : NULL;
    }
}

const struct type *check_cast(struct checker *checker, struct node *node)
{
    const struct type *to = check_type(checker, node->children[0]);
    const struct type *from = check_value(checker, node->children[1]);

    if (!to || !from)
        return to && is_number(to) && to->kind != TYPE_POINTER ? to : NULL;

    const struct node *operand = resolved(node->children[1]);
    const struct type *type = cast_type(checker, from, to);

    if (!type)
        return reject(checker, node, "Cannot cast from \"%s\" to \"%s\"", NAME_OF(from),
                      NAME_OF(to));
    if (type->kind == TYPE_BOOL && is_literal(operand))
        return fold_boolean(checker, node, literal_truth(operand));
    if (type->kind == TYPE_INTEGER && is_literal(operand))
        return fold_typed(checker, node, operand->number, type);

    const struct argument *argument =
        is_call_of(operand, "arg") ? meaning(operand)->argument : NULL;

    /* An argN that is cast to its true type is as good as the named argument. */
    if (argument && argument->type->is_trusted && type_equal(argument->type, type)) {
        meaning(node)->argument = argument;
        return argument->type;
    }
    meaning(node)->is_context =
        type->kind == TYPE_POINTER && operand->meaning && meaning(operand)->is_context;
    return type;
}

static const struct type *fold_offset(struct checker *checker, struct node *node,
                                      const struct type *type)
{
    uint64_t offset = 0;

    for (size_t i = 1; i < node->count; i++) {
        type = complete_type(checker, type);

        const struct field *field = type_find_field(type, node->children[i]->text);

        if (!field)
            return reject_field(checker, node, type, node->children[i]->text);
        offset += field->offset;
        type = field->type;
    }
    return fold_integer(checker, node, offset, false);
}

static const struct type *fold_description(struct checker *checker, struct node *node,
                                           const struct type *type)
{
    const char *const names[] = {"btf_id", "base_type", "full_type"};
    const char *const texts[] = {NULL, type_kind_name(type->kind), NAME_OF(type)};
    struct node *fields[COUNT_OF(names)];

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct node *value =
            node_new(checker->arena, texts[i] ? NODE_STRING : NODE_INTEGER, node->span, NULL, 0);

        value->text = texts[i];
        value->number = texts[i] ? strlen(texts[i]) : 0;
        fields[i] = node_new(checker->arena, NODE_NAMED, node->span, &value, 1);
        fields[i]->text = names[i];
    }

    struct node *record =
        node_new(checker->arena, NODE_RECORD, node->span, fields, COUNT_OF(fields));

    check(checker, record);
    return fold_to(checker, node, record);
}

const struct type *check_introspection(struct checker *checker, struct node *node)
{
    const struct type *type = check_type_or_value(checker, node->children[0]);

    if (!type)
        return NULL;
    if (node->kind == NODE_SIZEOF)
        return fold_integer(checker, node, complete_type(checker, type)->size, false);
    return (node->kind == NODE_OFFSETOF ? fold_offset : fold_description)(checker, node, type);
}
