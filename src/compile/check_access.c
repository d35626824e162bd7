/* The types of tuples and records, and of the parts of things: fields, elements, pointees. */
#include "base/suggestion.h"
#include "compile/checker.h"

enum {
    TUPLE_PART_LIMIT = 4096
};

/* Each pass walks these parts. Empty ones take no room, so the limit on size is not enough. */
static size_t count_tuple_parts(const struct type *type)
{
    bool is_compound = type->kind == TYPE_TUPLE || type->kind == TYPE_RECORD;
    size_t count = 0;

    for (size_t i = 0; is_compound && i < type->members->count && count <= TUPLE_PART_LIMIT; i++)
        count += 1 + count_tuple_parts(type->members->fields[i].type);
    return count;
}

const struct type *check_compound(struct checker *checker, struct node *node)
{
    SCOPED_FREE struct field *fields = xcalloc(node->count + 1, sizeof(*fields));
    bool is_record = node->kind == NODE_RECORD;
    bool is_known = true;

    for (size_t i = 0; i < node->count; i++) {
        const struct type *type = check_value(checker, node->children[i]);

        fields[i].name = is_record ? node->children[i]->text : NULL;
        fields[i].type = type ? stored_type(checker, type, STORAGE_MEMORY) : NULL;
        is_known &= type != NULL;
        for (size_t j = 0; is_record && j < i; j++)
            if (!strcmp(fields[j].name, fields[i].name))
                return reject(checker, node->children[i],
                              "Named argument list already contains name: %s", fields[i].name);
    }
    if (!is_known)
        return NULL;

    const struct type *type =
        type_compound(checker->arena, is_record ? TYPE_RECORD : TYPE_TUPLE, fields, node->count);

    if (type->size > VALUE_SIZE_LIMIT)
        return reject(checker, node, "A value may have at most %d bytes", VALUE_SIZE_LIMIT);
    if (count_tuple_parts(type) > TUPLE_PART_LIMIT)
        return reject(checker, node,
                      "A tuple or record may hold at most %d values, with nested ones",
                      TUPLE_PART_LIMIT);
    return type;
}

const struct type *reject_field(struct checker *checker, const struct node *node,
                                const struct type *type, const char *name)
{
    const struct members *members = type_members(type);
    struct suggestion suggestion = {.typed = name};
    struct error *error;

    if (type->kind != TYPE_STRUCT && type->kind != TYPE_RECORD)
        return reject(checker, node, "Can not access field '%s' on expression of type '%s'", name,
                      NAME_OF(type));
    if (!type->members)
        return reject_with(checker, node,
                           error_hint(error_new("Unknown struct/union: '%s'", NAME_OF(type)),
                                      "define it at the top of the script, or include its header"));
    if (type->kind == TYPE_RECORD)
        error = error_new("Record does not contain a field named '%s'", name);
    else
        error = error_new("Struct/union of type '%s' does not contain a field named '%s'",
                          NAME_OF(type), name);
    for (size_t i = 0; i < members->count; i++)
        if (members->fields[i].name)
            suggestion_consider(&suggestion, members->fields[i].name);
    if (suggestion.best)
        error = error_hint(error, "did you mean '%s'?", suggestion.best);
    return reject_with(checker, node, error);
}

/* From a pointer that the verifier follows, it follows structs and pointers to them too. */
static const struct type *inherit_trust(struct checker *checker, const struct type *type,
                                        bool is_trusted)
{
    const struct type *target = type->kind == TYPE_POINTER ? type->element : type;

    if (!is_trusted || target->kind != TYPE_STRUCT)
        return type;

    struct type *trusted = type_variant(checker->arena, type);

    trusted->is_trusted = true;
    return trusted;
}

const struct type *check_field(struct checker *checker, struct node *node)
{
    const struct type *type = check_value(checker, node->children[0]);

    if (!type)
        return NULL;

    struct node *object = resolved(node->children[0]);
    bool is_trusted =
        type->is_trusted && (type->kind != TYPE_POINTER || type->element->kind == TYPE_STRUCT);

    while (type->kind == TYPE_POINTER)
        type = type->element;
    type = complete_type(checker, type);

    const struct field *field = type_find_field(type, node->text);

    if (!field)
        return reject_field(checker, node, type, node->text);

    size_t index = (size_t)(field - type_members(type)->fields);

    meaning(node)->field = field;
    if (object->kind == NODE_RECORD && is_literal(object))
        return fold_to(checker, node, object->children[index]);
    if (object->meaning && meaning(object)->arguments.items) {
        const struct argument *argument = &meaning(object)->arguments.items[index];

        if (argument->kind == OPERAND_MISSING)
            return reject(checker, node, "%s is not passed where a probe can read it", node->text);
        meaning(node)->argument = argument;
        return argument->type;
    }
    /* bpftrace reads the kernel's types as C once a script has any, and then `u8[N]` is no string.
     */
    if (field->type->kind == TYPE_STRING && field->type->element && checker->script->c_text_count)
        return type_array(checker->arena, field->type->element, field->type->size);
    return inherit_trust(checker, field->type, is_trusted);
}

static const struct type *check_element(struct checker *checker, struct node *node,
                                        const struct type *tuple)
{
    const struct node *index = literal_of(node->children[1], NODE_INTEGER);
    const struct members *members = type_members(tuple);
    struct node *object = resolved(node->children[0]);

    if (!index)
        return reject(checker, node->children[1], "A tuple's index must be a literal");
    if (index->number >= members->count)
        return reject(checker, node, "Invalid tuple index: %lld. Found %zu elements in tuple.",
                      (long long)index->number, members->count);
    if (is_literal(object))
        return fold_to(checker, node, object->children[index->number]);
    meaning(node)->field = &members->fields[index->number];
    return meaning(node)->field->type;
}

static const struct type *pointee(struct checker *checker, const struct node *node,
                                  const struct type *pointer)
{
    if (pointer->element->kind == TYPE_VOID)
        return reject_with(checker, node,
                           error_hint(error_new("Can not dereference a pointer to void"),
                                      "cast it first, as in *(uint64 *)pointer"));
    return complete_type(checker, pointer->element);
}

const struct type *check_index(struct checker *checker, struct node *node)
{
    const struct type *type = check_value(checker, node->children[0]);
    const struct type *index_type = check_value(checker, node->children[1]);

    if (!type || !index_type)
        return NULL;
    if (index_type->kind != TYPE_INTEGER && index_type->kind != TYPE_BOOL)
        return reject(checker, node->children[1], "An index must be an integer, not '%s'",
                      NAME_OF(index_type));
    if (type->kind == TYPE_TUPLE)
        return check_element(checker, node, type);
    if (type->kind == TYPE_POINTER)
        return pointee(checker, node, type);
    if (type->kind != TYPE_ARRAY && type->kind != TYPE_STRING)
        return reject(checker, node,
                      "The array index operator [] can only be used on arrays, pointers, and "
                      "tuples, found %s.",
                      NAME_OF(type));

    const struct node *index = literal_of(node->children[1], NODE_INTEGER);
    const struct node *text = literal_of(node->children[0], NODE_STRING);
    uint32_t length = type->kind == TYPE_ARRAY ? type->length : type->size;

    if (index && length && index->number >= length)
        return reject(checker, node, "the index %lld is out of bounds for array of size %u",
                      (long long)index->number, length);
    if (index && text)
        return fold_typed(checker, node, (uint8_t)text->text[index->number], type_integer(1, true));
    return type->kind == TYPE_ARRAY ? type->element : type_integer(1, true);
}

const struct type *check_dereference(struct checker *checker, struct node *node)
{
    const struct type *type = check_value(checker, node->children[0]);
    struct node *operand = resolved(node->children[0]);

    if (!type)
        return NULL;
    if (operand->meaning && meaning(operand)->arguments.items)
        return fold_to(checker, node, operand); /* `args` was once a pointer */
    if (type->kind == TYPE_INTEGER)
        return type_integer(8, false);
    if (type->kind != TYPE_POINTER)
        return reject(checker, node, "Can not dereference type '%s'. It is not a pointer.",
                      NAME_OF(type));
    if (type->element->kind == TYPE_VOID)
        return type_integer(8, false);
    type = complete_type(checker, type->element);
    if (type->kind == TYPE_STRUCT)
        return inherit_trust(checker, type, operand->type->is_trusted);
    return type;
}
