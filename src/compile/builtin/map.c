/* Builtins that take a map. */
#include "compile/builtin/builtin.h"
#include "compile/stack_id.h"

struct map_use *check_whole_map(struct checker *checker, struct node *argument, const char *user)
{
    if (argument->kind == NODE_MAP && !argument->count)
        return use_map(checker, argument);
    reject(checker, argument, "%s expects a map, with no key after it", user);
    return NULL;
}

struct map_use *check_keyed_map(struct checker *checker, struct node *argument, const char *user)
{
    struct map_use *map = check_whole_map(checker, argument, user);

    if (map && map->has_key) {
        map->is_read = true;
        return map;
    }
    if (map && !map->is_accessed)
        reject(checker, argument, "Undefined map: %s", map->map.name);
    else if (map)
        reject(checker, argument, "%s expects a map with explicit keys (non-scalar map)", user);
    return NULL;
}

static const char *user_of(struct checker *checker, const struct node *call)
{
    return arena_printf(checker->arena, "call to %s()", call->text);
}

static const struct script_map *map_of(const struct node *call)
{
    return meaning(call->children[0])->map->planned;
}

static const struct type *check_reset(struct checker *checker, struct node *call)
{
    check_whole_map(checker, call->children[0], user_of(checker, call));
    return type_simple(TYPE_VOID);
}

static void perform_reset(struct emitter *emitter, const struct node *call)
{
    enum action_kind kind = is_call_of(call, "zero") ? ACTION_ZERO : ACTION_CLEAR;

    if (!meaning(call)->is_done_by_print)
        emit_event(emitter, (struct action){.kind = kind, .map = map_of(call)}, NULL, 0);
}

static struct map_use *check_map_and_key(struct checker *checker, struct node *call)
{
    struct map_use *map = check_whole_map(checker, call->children[0], user_of(checker, call));

    if (!map)
        return NULL;
    if (map->is_used_bare) {
        reject(checker, call, "%s expects a map with explicit keys (non-scalar map)",
               user_of(checker, call));
        return NULL;
    }
    map->is_read = true;
    check_key(checker, map, call->children[1]);
    return map;
}

static const struct type *check_has_key(struct checker *checker, struct node *call)
{
    check_map_and_key(checker, call);
    return type_simple(TYPE_BOOL);
}

static ir_value try_key(struct emitter *emitter, const struct script_map *map, struct value key,
                        bool deletes)
{
    ir_label missing = ir_label_new(emitter->function);

    if (deletes) {
        ir_value result =
            HELPER(map_delete_elem, current_half(emitter, map), pointer_to(emitter, key));

        BRANCH(NOT_EQUAL, ir_extend(emitter->function, result, 4, false), NUMBER(0), missing);
    } else {
        find_entry(emitter, map, key, missing);
    }
    return unless_jumped(emitter, missing);
}

/* Whether there is an entry for the key, in any bucket. */
static ir_value try_buckets(struct emitter *emitter, const struct script_map *map,
                            const struct node *node, bool deletes)
{
    struct value key = emit_key(emitter, map, node);

    if (!map->bucket_count)
        return try_key(emitter, map, key, deletes);

    struct value shared_key = allocate_scratch(emitter, NULL, map->key_size);
    struct value found = allocate_scratch(emitter, uint64_type(), 8);
    struct frame body;

    copy_bytes(emitter, shared_key, key, map->key_size - 8);
    store_word(emitter, found, NUMBER(0));
    set_bucket(emitter, map, shared_key,
               begin_counted_loop(emitter, &body, NUMBER(map->bucket_count)));
    BRANCH(EQUAL, try_key(emitter, map, shared_key, deletes), NUMBER(0), body.next);
    store_word(emitter, found, NUMBER(1));
    end_counted_loop(emitter);
    return load_word(emitter, found);
}

static ir_value compute_has_key(struct emitter *emitter, const struct node *call)
{
    return try_buckets(emitter, map_of(call), call->children[1], false);
}

static bool has_keys_inline(const struct node *call)
{
    return call->children[0]->kind == NODE_MAP && call->children[0]->count;
}

/* delete(@m, key), delete(@scalar), and the older delete(@m[key], ...). */
static const struct type *check_delete(struct checker *checker, struct node *call)
{
    if (call->count == 2 && !has_keys_inline(call)) {
        check_map_and_key(checker, call);
        return type_simple(TYPE_BOOL);
    }
    for (size_t i = 0; i < call->count; i++) {
        if (call->children[i]->kind != NODE_MAP)
            return reject(checker, call->children[i], "delete() expects a map and a key");
        access_map(checker, call->children[i])->is_read = true;
    }
    return type_simple(TYPE_BOOL);
}

static void erase_copy(struct emitter *emitter, struct value copy, void *context)
{
    zero_bytes(emitter, copy, 0, *(const uint32_t *)context);
}

static ir_value delete_scalar(struct emitter *emitter, const struct script_map *map)
{
    struct value key = emit_key(emitter, map, NULL);
    uint32_t size = map->value_size;

    if (map->bucket_count) {
        emit_event(emitter, (struct action){.kind = ACTION_CLEAR, .map = map}, NULL, 0);
        return NUMBER(1);
    }
    if (type_is_aggregation(map->value)) {
        each_cpu_copy(emitter, map, key, erase_copy, &size);
        return NUMBER(1);
    }

    struct value entry = find_entry(emitter, map, key, 0);
    ir_value existed = load_word(emitter, part_of(entry, size - 8, uint64_type()));

    zero_bytes(emitter, entry, 0, size);
    return existed;
}

static ir_value compute_delete(struct emitter *emitter, const struct node *call)
{
    ir_value result = NUMBER(1);

    if (call->count == 2 && !has_keys_inline(call))
        return try_buckets(emitter, map_of(call), call->children[1], true);
    for (size_t i = 0; i < call->count; i++) {
        const struct node *access = call->children[i];
        const struct script_map *map = meaning(access)->map->planned;

        result = COMPUTE(AND, result,
                         map->key ? try_buckets(emitter, map, key_of(access), true)
                                  : delete_scalar(emitter, map));
    }
    return result;
}

static const struct type *check_find(struct checker *checker, struct node *call)
{
    struct map_use *map = check_map_and_key(checker, call);
    struct node *result = call->children[2];

    if (result->kind != NODE_VARIABLE)
        return reject(checker, result, "find() expects a variable to put the value in");
    check(checker, result);
    meaning(call)->operand_type = map ? map_entry_type(checker, call, map) : NULL;
    store_in_variable(checker, result, meaning(call)->operand_type, NULL);
    return type_simple(TYPE_BOOL);
}

static ir_value compute_find(struct emitter *emitter, const struct node *call)
{
    const struct script_map *map = map_of(call);
    struct value key = emit_key(emitter, map, call->children[1]);
    ir_label missing = ir_label_new(emitter->function);
    struct value entry = find_entry(emitter, map, key, missing);

    if (type_is_aggregation(map->value))
        entry = read_entry(emitter, map, key, meaning(call)->operand_type);
    write_variable(emitter, meaning(call->children[2])->variable, entry);
    return unless_jumped(emitter, missing);
}

static bool is_stack(const struct type *type)
{
    return type && (type->kind == TYPE_KSTACK || type->kind == TYPE_USTACK);
}

static const struct type *check_len(struct checker *checker, struct node *call)
{
    struct node *argument = call->children[0];

    meaning(call)->number =
        argument->kind == NODE_MAP && !argument->count &&
        (use_map(checker, argument)->has_key || !is_stack(meaning(argument)->map->map.value));
    if (meaning(call)->number)
        check_keyed_map(checker, argument, user_of(checker, call));
    else if (check_value(checker, argument) && !is_stack(argument->type))
        return reject(checker, call, "call to len() expects a map, ustack, or kstack");
    return type_integer(8, true);
}

static ir_value compute_len(struct emitter *emitter, const struct node *call)
{
    struct value key, value;
    struct frame body;

    if (!meaning(call)->number)
        return COMPUTE(AND, emit_word(emitter, call->children[0]),
                       NUMBER((1 << STACK_DEPTH_BITS) - 1));
    begin_map_loop(emitter, &body, &key, &value);
    return end_map_loop(emitter, map_of(call));
}

static const struct type *check_is_scalar(struct checker *checker, struct node *call)
{
    const struct map_use *map = check_whole_map(checker, call->children[0], user_of(checker, call));

    return map ? fold_boolean(checker, call, !map->has_key) : NULL;
}

static const struct builtin builtins[] = {
    {.name = "has_key",
     .usage = "has_key(@map, key)",
     .help = "Whether the map has the key",
     .parameters = {PARAMETER_OWN, PARAMETER_OWN},
     .check = check_has_key,
     .compute = compute_has_key},
    {.name = "find",
     .usage = "find(@map, key, $value)",
     .help = "The same, and sets the variable if it has",
     .parameters = {PARAMETER_OWN, PARAMETER_OWN, PARAMETER_OWN},
     .acts = true,
     .check = check_find,
     .compute = compute_find},
    {.name = "delete",
     .usage = "delete(@map[, key])",
     .help = "Removes an entry, and says whether there was one",
     .parameters = {PARAMETER_OWN, PARAMETER_OWN, PARAMETER_OWN, PARAMETER_OWN, PARAMETER_OWN},
     .optional = 4,
     .acts = true,
     .check = check_delete,
     .compute = compute_delete},
    {.name = "len",
     .usage = "len(@map) or len(stack)",
     .help = "How many entries, or frames",
     .parameters = {PARAMETER_OWN},
     .check = check_len,
     .compute = compute_len},
    {.name = "clear",
     .usage = "clear(@map)",
     .help =
         "Removes every entry, from user space. After `print(@map)`, just those that it printed",
     .parameters = {PARAMETER_OWN},
     .check = check_reset,
     .perform = perform_reset},
    {.name = "zero",
     .usage = "zero(@map)",
     .help = "Sets every value to zero, from user space",
     .parameters = {PARAMETER_OWN},
     .check = check_reset,
     .perform = perform_reset},
    {.name = "is_scalar",
     .usage = "is_scalar(@map)",
     .help = "Whether the map is used without a key",
     .parameters = {PARAMETER_OWN},
     .check = check_is_scalar},
    {0},
};

const struct builtin_group map_builtins = {"Maps", builtins};
