/* Code that reads and writes the script's maps. plan.h has their layout. */
#include "compile/builtin/builtin.h"

const struct node *key_of(const struct node *access)
{
    return access->count ? access->children[0] : NULL;
}

struct value emit_key(struct emitter *emitter, const struct script_map *map, const struct node *key)
{
    if (!key && map->type == BPF_MAP_TYPE_ARRAY)
        return (struct value){0};

    struct value place = allocate(emitter, key ? map->key : type_integer(4, false), map->key_size);

    if (key)
        emit_into(emitter, key, place);
    zero_bytes(emitter, place, key ? map->key->size : 0,
               map->key_size - (map->bucket_count && key ? 8 : 0));
    return place;
}

void set_bucket(struct emitter *emitter, const struct script_map *map, struct value key,
                ir_value bucket)
{
    store_word(emitter, map->key ? part_of(key, map->key_size - 8, uint64_type()) : key, bucket);
}

static struct value entry_at(const struct script_map *map, ir_value pointer)
{
    return (struct value){.kind = VALUE_MAPPED, .type = map->value, .word = pointer};
}

static struct value presence_of(const struct script_map *map, struct value entry)
{
    return part_of(entry, map->value_size - 8, uint64_type());
}

static ir_value refer_to(struct emitter *emitter, const struct script_map *map, uint32_t half)
{
    if (map->type == BPF_MAP_TYPE_ARRAY)
        return ir_map_value(emitter->function, map->number + half, 0);
    return ir_map(emitter->function, map->number + half);
}

ir_value current_half(struct emitter *emitter, const struct script_map *map)
{
    struct ir_function *function = emitter->function;

    if (!map->half_offset)
        return refer_to(emitter, map, 0);

    ir_value half = ir_variable(function);
    ir_label chosen = ir_label_new(function);

    ir_assign(function, half, refer_to(emitter, map, 0));
    BRANCH(EQUAL, load_word(emitter, state_at(emitter, map->half_offset)), NUMBER(0), chosen);
    ir_assign(function, half, refer_to(emitter, map, 1));
    ir_place(function, chosen);
    return half;
}

struct value find_entry(struct emitter *emitter, const struct script_map *map, struct value key,
                        ir_label missing)
{
    if (map->type == BPF_MAP_TYPE_ARRAY)
        return entry_at(map, current_half(emitter, map));

    ir_value pointer =
        HELPER(map_lookup_elem, current_half(emitter, map), pointer_to(emitter, key));

    BRANCH(EQUAL, pointer, NUMBER(0), missing);
    return entry_at(map, pointer);
}

/* `current_half`, for writing; see `writer_gate`. */
static ir_value enter_gate(struct emitter *emitter, struct map_write *write)
{
    if (write->map->half_offset) {
        ir_value cpu = at_most(emitter, HELPER(get_smp_processor_id, 0),
                               emitter->checker->target->possible_cpus - 1);

        write->gate = state_at(emitter, emitter->parts->plan->gates_offset);
        write->gate.word = COMPUTE(ADD, write->gate.word,
                                   COMPUTE(MULTIPLY, cpu, NUMBER(sizeof(struct writer_gate))));
        add_atomically(emitter, part_of(write->gate, offsetof(struct writer_gate, entered), NULL),
                       NUMBER(1));
    }
    return current_half(emitter, write->map);
}

static struct map_write begin_write(struct emitter *emitter, const struct script_map *map,
                                    struct value key)
{
    return (struct map_write){.map = map, .key = key, .failed = ir_label_new(emitter->function)};
}

static void end_write(struct emitter *emitter, const struct map_write *write)
{
    ir_label done = ir_label_new(emitter->function);

    ir_jump(emitter->function, done);
    ir_place(emitter->function, write->failed);
    add_atomically(emitter, state_at(emitter, write->map->drops_offset), NUMBER(1));
    ir_place(emitter->function, done);
    if (write->gate.kind != VALUE_NONE)
        add_atomically(emitter, part_of(write->gate, offsetof(struct writer_gate, left), NULL),
                       NUMBER(1));
}

/* Adds an entry of zeros. Another CPU may have been first, so only the look-up after it counts. */
static void insert_zeros(struct emitter *emitter, const struct map_write *write, ir_value map)
{
    struct value zeros = allocate(emitter, NULL, write->map->value_size);

    zero_bytes(emitter, zeros, 0, write->map->value_size);
    HELPER(map_update_elem, map, pointer_to(emitter, write->key), pointer_to(emitter, zeros),
           NUMBER(BPF_NOEXIST));
}

static ir_value look_up_or_insert(struct emitter *emitter, struct map_write *write)
{
    struct ir_function *function = emitter->function;
    ir_value map = enter_gate(emitter, write), pointer = ir_variable(function);
    ir_label found = ir_label_new(function);

    ir_assign(function, pointer, HELPER(map_lookup_elem, map, pointer_to(emitter, write->key)));
    if (write->map->key) {
        BRANCH(NOT_EQUAL, pointer, NUMBER(0), found);
        insert_zeros(emitter, write, map);
        ir_assign(function, pointer, HELPER(map_lookup_elem, map, pointer_to(emitter, write->key)));
    }
    BRANCH(EQUAL, pointer, NUMBER(0), write->failed);
    ir_place(function, found);
    return pointer;
}

struct value open_entry(struct emitter *emitter, struct map_write *write, ir_value bucket)
{
    const struct script_map *map = write->map;

    if (bucket)
        set_bucket(emitter, map, write->key, bucket);

    struct value entry =
        entry_at(map, map->type == BPF_MAP_TYPE_ARRAY ? enter_gate(emitter, write)
                                                      : look_up_or_insert(emitter, write));

    if (!map->key)
        store_word(emitter, presence_of(map, entry), NUMBER(1));
    return entry;
}

/* The kernel runs these one at a time on a CPU, so their own CPU's copy needs no lock. */
static bool runs_alone(enum probe_kind kind)
{
    return (kind >= PROBE_INTERVAL && kind <= PROBE_TRACEPOINT) || kind == PROBE_KPROBE ||
           kind == PROBE_KRETPROBE || kind == PROBE_BENCH;
}

void add_to_entry(struct emitter *emitter, const struct map_write *write, struct value word,
                  ir_value amount)
{
    word.type = uint64_type();
    if (type_is_aggregation(write->map->value) && runs_alone(emitter->kind))
        store_word(emitter, word, COMPUTE(ADD, load_word(emitter, word), amount));
    else
        add_atomically(emitter, word, amount);
}

void add_to_map(struct emitter *emitter, const struct script_map *map, struct value key,
                ir_value amount)
{
    struct map_write write = begin_write(emitter, map, key);

    add_to_entry(emitter, &write, open_entry(emitter, &write, 0), amount);
    end_write(emitter, &write);
}

void emit_aggregation(struct emitter *emitter, const struct node *target, const struct node *call)
{
    const struct script_map *map = &meaning(target)->map->map;
    struct map_write write = begin_write(emitter, map, emit_key(emitter, map, key_of(target)));

    meaning(call)->builtin->aggregate(emitter, call, &write);
    end_write(emitter, &write);
}

void write_entry(struct emitter *emitter, const struct script_map *map, struct value key,
                 struct value value)
{
    struct map_write write = begin_write(emitter, map, key);

    if (!map->key) {
        value = is_word(map->value) ? value : in_memory(emitter, value, map->value);
        store_value(emitter, open_entry(emitter, &write, 0), value);
    } else {
        struct value place = allocate(emitter, map->value, map->value_size);

        store_value(emitter, place, value);
        zero_bytes(emitter, place, map->value->size, map->value_size);

        ir_value half = enter_gate(emitter, &write);
        ir_value result = HELPER(map_update_elem, half, pointer_to(emitter, key),
                                 pointer_to(emitter, place), NUMBER(BPF_ANY));

        /* Older kernels return an int here. */
        BRANCH(NOT_EQUAL, ir_extend(emitter->function, result, 4, false), NUMBER(0), write.failed);
    }
    end_write(emitter, &write);
}

void each_cpu_copy(struct emitter *emitter, const struct script_map *map, struct value key,
                   void (*visit)(struct emitter *emitter, struct value copy, void *context),
                   void *context)
{
    struct value shared_key = allocate_scratch(emitter, NULL, map->key_size);
    struct frame body;

    copy_bytes(emitter, shared_key, key, map->key_size);

    ir_value cpu =
        begin_counted_loop(emitter, &body, NUMBER(emitter->checker->target->possible_cpus));
    ir_value pointer = HELPER(map_lookup_percpu_elem, current_half(emitter, map),
                              pointer_to(emitter, shared_key), cpu);

    BRANCH(EQUAL, pointer, NUMBER(0), body.next);
    visit(emitter, entry_at(map, pointer), context);
    end_counted_loop(emitter);
}

static void merge_copy(struct emitter *emitter, struct value copy, void *context)
{
    const struct type *type = copy.type, *word = uint64_type();
    struct value total = *(struct value *)context, seen = part_of(total, 8, word);
    ir_value value = load_word(emitter, part_of(copy, 0, word));

    if (type->kind == TYPE_MIN || type->kind == TYPE_MAX) {
        ir_label replace = ir_label_new(emitter->function);

        BRANCH(EQUAL, load_word(emitter, part_of(copy, 8, word)), NUMBER(0), emitter->frame->next);
        BRANCH(EQUAL, load_word(emitter, seen), NUMBER(0), replace);
        ir_branch(emitter->function,
                  condition_of(type->kind == TYPE_MIN ? OPERATOR_GREATER : OPERATOR_LESS,
                               type->is_signed),
                  value, load_word(emitter, total), emitter->frame->next);
        ir_place(emitter->function, replace);
        store_word(emitter, seen, NUMBER(1));
        store_word(emitter, total, value);
        return;
    }
    store_word(emitter, total, COMPUTE(ADD, load_word(emitter, total), value));
    if (type->kind == TYPE_AVG)
        store_word(
            emitter, seen,
            COMPUTE(ADD, load_word(emitter, seen), load_word(emitter, part_of(copy, 8, word))));
}

static ir_value read_aggregation(struct emitter *emitter, const struct script_map *map,
                                 struct value key)
{
    struct value total = allocate_scratch(emitter, uint64_type(), 16);

    zero_bytes(emitter, total, 0, 16);
    each_cpu_copy(emitter, map, key, merge_copy, &total);

    ir_value value = load_word(emitter, total);

    if (map->value->kind != TYPE_AVG)
        return value;
    return ir_binary(emitter->function, operation_of(OPERATOR_DIVIDE, map->value->is_signed), value,
                     load_word(emitter, part_of(total, 8, total.type)));
}

struct value read_entry(struct emitter *emitter, const struct script_map *map, struct value key,
                        const struct type *type)
{
    if (type_is_aggregation(map->value))
        return word_value(type, read_aggregation(emitter, map, key));

    struct ir_function *function = emitter->function;
    struct variable result = {.type = type,
                              .home = is_word(type) ? word_value(type, ir_variable(function))
                                                    : allocate(emitter, type, type->size)};
    ir_label missing = ir_label_new(function), done = ir_label_new(function);

    write_variable(emitter, &result, find_entry(emitter, map, key, missing));
    ir_jump(function, done);
    ir_place(function, missing);
    if (map->key && emitter->checker->options->reports_failed_reads)
        report_failure(emitter, "map_lookup_elem", 0);
    zero_variable(emitter, &result);
    ir_place(function, done);
    return result.home;
}
