/* Taking memory, and moving bytes between its kinds. */
#include "compile/emitter.h"

enum {
    STACK_BUDGET = 256, /* of 512; spills and callbacks take the rest */
    STACK_VALUE_LIMIT = 128,
    INLINE_LIMIT = 128, /* more bytes than this are moved by a helper */
};

struct memory_mark mark_memory(const struct emitter *emitter)
{
    return (struct memory_mark){emitter->frame->stack_used, emitter->scratch_used};
}

void release_memory(struct emitter *emitter, struct memory_mark mark)
{
    emitter->frame->stack_used = mark.stack;
    emitter->scratch_used = mark.scratch;
}

struct value allocate_scratch(struct emitter *emitter, const struct type *type, uint32_t size)
{
    struct value place = {
        .kind = VALUE_SCRATCH, .type = type, .offset = (int32_t)emitter->scratch_used};

    emitter->needs.scratch = true;
    if ((uint64_t)emitter->scratch_used + size > VALUE_SIZE_LIMIT) {
        emitter_fail(emitter, error_hint(error_new("A probe's values may take at most %d bytes",
                                                   VALUE_SIZE_LIMIT),
                                         "lower max_strlen, or copy smaller values"));
        return place;
    }
    emitter->scratch_used += padded(size ? size : 1);
    if (emitter->scratch_used > emitter->scratch_peak)
        emitter->scratch_peak = emitter->scratch_used;
    return place;
}

struct value allocate(struct emitter *emitter, const struct type *type, uint32_t size)
{
    struct frame *frame = emitter->frame;

    if (emitter->is_thrifty || size > STACK_VALUE_LIMIT ||
        frame->stack_base + frame->stack_used + size > STACK_BUDGET)
        return allocate_scratch(emitter, type, size);
    frame->stack_used += padded(size ? size : 1);
    ir_reserve_frame(emitter->function, frame->stack_used);
    return (struct value){.kind = VALUE_STACK, .type = type, .offset = -(int32_t)frame->stack_used};
}

struct value result_place(struct emitter *emitter, const struct node *node)
{
    if (emitter->destination.node == node &&
        type_equal(emitter->destination.place.type, node->type))
        return emitter->destination.place;
    return allocate(emitter, node->type, node->type->size);
}

static ir_value base_of(struct emitter *emitter, struct value place)
{
    switch (place.kind) {
    case VALUE_STACK:
        return ir_frame(emitter->function);
    case VALUE_SCRATCH:
        return emitter->frame->scratch;
    case VALUE_CONTEXT:
        return emitter->frame->context;
    default:
        return place.word;
    }
}

ir_value pointer_to(struct emitter *emitter, struct value place)
{
    return COMPUTE(ADD, base_of(emitter, place), NUMBER((int64_t)place.offset));
}

struct value remote_at(const struct type *type, ir_value address, enum address_space space)
{
    return (struct value){.kind = VALUE_REMOTE, .type = type, .word = address, .space = space};
}

struct value as_remote(struct emitter *emitter, struct value place)
{
    if (place.kind == VALUE_TEXT || place.kind == VALUE_WORD)
        place = in_memory(emitter, place, place.type);
    if (place.kind == VALUE_REMOTE && !place.is_trusted)
        return place;

    ir_value base = ir_as_number(emitter->function, base_of(emitter, place));

    return part_of(remote_at(NULL, base, SPACE_KERNEL), (uint32_t)place.offset, place.type);
}

ir_value address_of(struct emitter *emitter, struct value place)
{
    return pointer_to(emitter, as_remote(emitter, place));
}

struct value state_at(struct emitter *emitter, uint32_t offset)
{
    return (struct value){.kind = VALUE_MAPPED,
                          .type = uint64_type(),
                          .word = ir_map_value(emitter->function, MAP_STATE, offset)};
}

static ir_value call_reader(struct emitter *emitter, struct value to, struct value from,
                            ir_value size, bool is_string)
{
    /* Where address spaces do not overlap, the first pair tells them apart by the address. */
    static const struct {
        uint32_t helper;
        const char *name;
    } readers[][2] = {
        [SPACE_ANY] = {{BPF_FUNC_probe_read, "probe_read"},
                       {BPF_FUNC_probe_read_str, "probe_read_str"}},
        [SPACE_KERNEL] = {{BPF_FUNC_probe_read_kernel, "probe_read_kernel"},
                          {BPF_FUNC_probe_read_kernel_str, "probe_read_kernel_str"}},
        [SPACE_USER] = {{BPF_FUNC_probe_read_user, "probe_read_user"},
                        {BPF_FUNC_probe_read_user_str, "probe_read_user_str"}},
    };
    bool may_fail = from.kind == VALUE_REMOTE;

    from = as_remote(emitter, from);

    ir_value result = ir_call_helper(
        emitter->function, readers[from.space][is_string].helper,
        (struct ir_arguments){{pointer_to(emitter, to), size, pointer_to(emitter, from)}});

    if (may_fail && emitter->checker->options->reports_failed_reads)
        report_failure(emitter, readers[from.space][is_string].name, result);
    return result;
}

void read_bytes(struct emitter *emitter, struct value to, struct value from, ir_value size)
{
    call_reader(emitter, to, from, size, false);
}

ir_value read_string(struct emitter *emitter, struct value to, struct value from, ir_value size)
{
    return call_reader(emitter, to, from, size, true);
}

static bool has_typed_context(const struct emitter *emitter)
{
    return emitter->kind == PROBE_FENTRY || emitter->kind == PROBE_FEXIT ||
           emitter->kind == PROBE_ITERATOR ||
           (emitter->kind == PROBE_RAW_TRACEPOINT && emitter->instance->needs_trusted_pointers);
}

/* The verifier lets a program load from its context only what the kernel can vouch for. */
static bool is_loadable(const struct emitter *emitter, struct value place)
{
    const struct type *type = place.type;

    if (emitter->kind == PROBE_TRACEPOINT)
        return place.offset >= 8 && place.offset % (int32_t)type->size == 0;
    if (has_typed_context(emitter))
        return place.offset % 8 == 0 &&
               (type->kind != TYPE_POINTER ||
                (type->element->kind == TYPE_STRUCT && type->element->members));
    return true;
}

static ir_value load_from_context(struct emitter *emitter, struct value place)
{
    struct ir_function *function = emitter->function;

    if (emitter->kind == PROBE_TRACEPOINT)
        return ir_load(function, place.type->size, emitter->frame->context, place.offset);

    ir_value word = ir_load(function, 8, emitter->frame->context, place.offset & ~7);

    if (has_typed_context(emitter))
        word = ir_as_number(function, word);
    return COMPUTE(SHIFT_RIGHT, word, NUMBER(place.offset % 8 * 8));
}

static ir_value load_bits(struct emitter *emitter, struct value value)
{
    uint32_t size = value.type->size;

    if (value.kind == VALUE_TEXT) {
        uint64_t bits = 0;

        memcpy(&bits, value.text + value.offset, size);
        return NUMBER(bits);
    }
    if (value.kind == VALUE_CONTEXT && is_loadable(emitter, value))
        return load_from_context(emitter, value);
    if (value.kind != VALUE_REMOTE && value.kind != VALUE_CONTEXT &&
        (value.kind != VALUE_STACK || value.offset % (int32_t)size == 0))
        return ir_load(emitter->function, size, base_of(emitter, value), value.offset);

    struct memory_mark mark = mark_memory(emitter);
    struct value copy = allocate(emitter, value.type, size);

    read_bytes(emitter, copy, value, NUMBER(size));
    release_memory(emitter, mark);
    return load_bits(emitter, copy);
}

ir_value load_word(struct emitter *emitter, struct value value)
{
    if (value.kind == VALUE_WORD)
        return value.is_trusted ? ir_as_number(emitter->function, value.word) : value.word;
    return ir_extend(emitter->function, load_bits(emitter, value), value.type->size,
                     value.type->is_signed);
}

void store_word(struct emitter *emitter, struct value place, ir_value word)
{
    ir_store(emitter->function, place.type->size, base_of(emitter, place), place.offset, word);
}

void add_atomically(struct emitter *emitter, struct value place, ir_value amount)
{
    ir_atomic_add(emitter->function, base_of(emitter, place), place.offset, amount);
}

struct value piece_at(struct value place, struct value other, uint32_t at, uint32_t size)
{
    uint32_t width = 8;

    while (width > size || (place.kind == VALUE_STACK && (place.offset + at) % width) ||
           (other.kind == VALUE_STACK && (other.offset + at) % width))
        width /= 2;
    return part_of(place, at, type_integer(width, false));
}

void zero_bytes(struct emitter *emitter, struct value place, uint32_t from, uint32_t to)
{
    if (to > from + INLINE_LIMIT) {
        /* A read that fails clears its destination, and one from address 0 fails at once. */
        HELPER(probe_read_kernel, pointer_to(emitter, part_of(place, from, NULL)),
               NUMBER(to - from), NUMBER(0));
        return;
    }
    while (from < to) {
        struct value piece = piece_at(place, place, from, to - from);

        store_word(emitter, piece, NUMBER(0));
        from += piece.type->size;
    }
}

static bool is_copied_inline(const struct emitter *emitter, struct value from, uint32_t size)
{
    /* A perf event's context is made up by the verifier, and has no address. */
    if (from.kind == VALUE_CONTEXT)
        return emitter->kind >= PROBE_INTERVAL && emitter->kind <= PROBE_WATCHPOINT;
    return from.kind != VALUE_REMOTE && size <= INLINE_LIMIT;
}

static void fill_text(const void *owner, uint8_t *table)
{
    const struct value *text = owner;

    memcpy(table, text->text, text->type->size);
}

void copy_bytes(struct emitter *emitter, struct value to, struct value from, uint32_t size)
{
    if (from.kind == VALUE_TEXT && size > INLINE_LIMIT)
        from = constant_table(emitter, arena_copy(emitter->arena, &from, sizeof(from)),
                              from.type->size, fill_text);
    if (size && !is_copied_inline(emitter, from, size)) {
        read_bytes(emitter, to, from, NUMBER(size));
        return;
    }
    for (uint32_t at = 0; at < size;) {
        struct value piece = piece_at(to, from, at, size - at);

        store_word(emitter, piece, load_word(emitter, part_of(from, at, piece.type)));
        at += piece.type->size;
    }
}

ir_value at_most(struct emitter *emitter, ir_value number, uint64_t limit)
{
    struct ir_function *function = emitter->function;
    uint64_t known;

    if (ir_is_constant(function, number, &known))
        return NUMBER(known < limit ? known : limit);

    ir_value bounded = ir_variable(function);
    ir_label done = ir_label_new(function);

    ir_assign(function, bounded, ir_as_number(function, number));
    BRANCH(BELOW_OR_EQUAL, bounded, NUMBER(limit), done);
    ir_assign(function, bounded, NUMBER(limit));
    ir_place(function, done);
    return bounded;
}

struct value constant_table(struct emitter *emitter, const void *owner, size_t size,
                            void (*fill)(const void *owner, uint8_t *table))
{
    struct plan_parts *parts = emitter->parts;
    size_t index = 0;

    while (index < parts->tables.count && parts->tables.items[index].owner != owner)
        index++;
    if (index == parts->tables.count) {
        size_t room = padded((uint32_t)size);

        VECTOR_PUSH(&parts->tables,
                    (struct constant_table){owner, (uint32_t)parts->constants.size});
        fill(owner, memset(buffer_reserve(&parts->constants, room), 0, room));
        parts->constants.size += room;
    }
    return (struct value){
        .kind = VALUE_MAPPED,
        .word = ir_map_value(emitter->function, MAP_CONSTANTS, parts->tables.items[index].offset)};
}

struct value table_entry(struct emitter *emitter, struct value table, const struct type *type,
                         ir_value index)
{
    return (struct value){.kind = VALUE_MAPPED,
                          .type = type,
                          .word = COMPUTE(ADD, pointer_to(emitter, table),
                                          COMPUTE(MULTIPLY, index, NUMBER(type->size)))};
}
