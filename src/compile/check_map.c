/* Maps: their declarations, and the types of their keys and values. */
#include "compile/builtin/builtin.h"

static struct map_use *find_map(struct checker *checker, const char *name, struct span span)
{
    VECTOR_EACH (use, &checker->maps)
        if (!strcmp((*use)->map.name, name))
            return *use;
    VECTOR_PUSH(&checker->maps,
                ARENA_NEW(checker->arena, struct map_use, .map.name = name, .span = span));
    return VECTOR_LAST(&checker->maps);
}

struct error *declare_maps(struct checker *checker)
{
    for (size_t i = 0; i < checker->script->map_count; i++) {
        const struct map_declaration *declaration = &checker->script->maps[i];
        struct map_use *use = find_map(checker, declaration->name, declaration->span);

        if (use->declaration)
            return error_at(declaration->span, "Map %s was already declared", declaration->name);
        use->declaration = declaration;
    }
    return NULL;
}

struct map_use *use_map(struct checker *checker, struct node *node)
{
    struct meaning *own = annotate(checker, node);

    checker->inferred_reads++;
    if (!own->map)
        own->map = find_map(checker, node->text, user_span(node));
    return own->map;
}

static void note_access(struct checker *checker, struct map_use *map, bool has_key)
{
    checker->has_changed |= !map->is_accessed || has_key > map->has_key;
    map->is_accessed = true;
    map->has_key |= has_key;
    map->is_used_bare |= !has_key;
}

void check_key(struct checker *checker, struct map_use *map, struct node *key)
{
    const struct type *type = check_value(checker, key);
    const struct type *held = map->map.key;

    note_access(checker, map, true);
    if (!type)
        return;
    /* Old scripts mix addresses and pointers freely, and their bits are the same. */
    if (held && held->size == 8 && type->size == 8 && is_number(held) && is_number(type) &&
        (held->kind == TYPE_POINTER || type->kind == TYPE_POINTER))
        return;
    if (!note_store(checker, &map->keys, &map->map.key, stored_type(checker, type, STORAGE_KEY)))
        reject(checker, key,
               "Argument mismatch for %s: trying to access with arguments: '%s' when map expects "
               "arguments: '%s'",
               map->map.name, NAME_OF(type), NAME_OF(held));
}

struct map_use *access_map(struct checker *checker, struct node *node)
{
    struct map_use *map = use_map(checker, node);

    if (node->count)
        check_key(checker, map, node->children[0]);
    else if (map->has_key)
        reject(checker, node,
               "%s used as a map without an explicit key (scalar map), but elsewhere with an "
               "explicit key (non-scalar map)",
               map->map.name);
    else
        note_access(checker, map, false);
    return map;
}

const struct type *map_entry_type(struct checker *checker, const struct node *node,
                                  struct map_use *map)
{
    const struct type *type = map->map.value;

    map->is_read = true;
    if (!type || !type_is_aggregation(type))
        return type;
    if (type->kind > TYPE_AVG)
        return reject_with(checker, node,
                           error_hint(error_new("The entries of %s are of type %s, which can only "
                                                "be printed",
                                                map->map.name, NAME_OF(type)),
                                      "print(%s) prints the whole map", map->map.name));
    return type_integer(8, type->is_signed);
}

const struct type *check_map(struct checker *checker, struct node *node)
{
    return map_entry_type(checker, node, access_map(checker, node));
}

void store_in_map(struct checker *checker, const struct node *node, struct map_use *map,
                  const struct type *type)
{
    if (!type)
        return;
    if (type->kind == TYPE_VOID)
        reject(checker, node, "Value 'void' cannot be assigned to a map.");
    else if (!note_store(checker, &map->values, &map->map.value,
                         stored_type(checker, type, STORAGE_MEMORY)))
        reject(checker, node,
               "Type mismatch for %s: trying to assign value of type '%s' when map already has a "
               "type '%s'",
               map->map.name, NAME_OF(type), NAME_OF(map->map.value));
    else if (type_is_aggregation(type))
        shape_map(checker, final_value(node), map);
}

static bool mentions(const struct node *node, const struct map_use *map)
{
    node = resolved(node);
    if (node->kind == NODE_MAP && !strcmp(node->text, map->map.name))
        return true;
    for (size_t i = 0; i < node->count; i++)
        if (mentions(node->children[i], map))
            return true;
    return false;
}

static bool may_jump(const struct node *node)
{
    node = resolved(node);
    if (node->kind == NODE_BREAK || node->kind == NODE_CONTINUE || node->kind == NODE_RETURN ||
        is_call_of(node, "exit"))
        return true;
    for (size_t i = 0; i < node->count; i++)
        if (may_jump(node->children[i]))
            return true;
    return false;
}

static struct map_use *map_argument(const struct node *call, const char *name)
{
    const struct node *argument = is_call_of(call, name) && call->count ? call->children[0] : NULL;

    return argument && argument->kind == NODE_MAP && !argument->count && argument->meaning
               ? meaning(argument)->map
               : NULL;
}

/* Done as two steps, they would lose what is counted in between. */
void pair_prints_with_clears(struct node *block)
{
    for (size_t i = 0; i < block->count; i++) {
        const struct node *print = resolved(block->children[i]);
        struct map_use *map = map_argument(print, "print");

        for (size_t j = i + 1; map && j < block->count; j++) {
            const struct node *next = resolved(block->children[j]);

            if (map_argument(next, "clear") == map)
                map->is_drained = meaning(print)->also_clears = meaning(next)->is_done_by_print =
                    true;
            if (mentions(next, map) || may_jump(next))
                break;
        }
    }
}
