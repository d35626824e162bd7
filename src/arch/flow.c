#include "arch/flow.h"

enum {
    INSTRUCTION_LIMIT = 8192,
    OFFSET_LIMIT = 1 << 28,
};

static const struct flow_value UNKNOWN = {.base = BASE_UNKNOWN};

struct exploration {
    struct flow_code *code;
    flow_visitor *visit;
    void *context;
    bool is_over;
    VECTOR(struct flow_path) paths;
    VECTOR(struct flow_path) after_calls;
    struct map visited;
    struct map literals;
};

void flow_code_deinit(struct flow_code *code)
{
    map_deinit(&code->starts);
}

static void find_function_starts(struct flow_code *code)
{
    const struct instruction_set *set = code->set;
    const struct code *bytes = code->code;
    struct instruction call;

    code->has_starts = true;
    for (size_t at = -bytes->address % set->alignment; at + 4 <= bytes->size; at += set->alignment)
        if ((bytes->bytes[at + 3] & set->call_mask >> 24) == set->call_bits >> 24 &&
            (code_word_at(bytes, bytes->address + at) & set->call_mask) == set->call_bits &&
            instruction_decode(set, bytes, bytes->address + at, &call) &&
            call.target - bytes->address < bytes->size)
            map_insert(&code->starts, call.target);
}

bool flow_is_function_start(struct flow_code *code, uint64_t address)
{
    if (!code->has_starts)
        find_function_starts(code);
    return map_find(&code->starts, address) != NULL;
}

static struct flow_value plus(struct flow_value value, int64_t amount)
{
    int64_t offset = value.offset + amount;

    if (!amount)
        return value;
    if (value.is_loaded || value.base == BASE_UNKNOWN || offset > OFFSET_LIMIT ||
        offset < -OFFSET_LIMIT)
        return UNKNOWN;
    return (struct flow_value){(int32_t)offset, value.base, false};
}

static struct flow_value sum_of(const struct flow_path *path, const struct register_sum *sum)
{
    struct flow_value value = {.base = BASE_CONSTANT};

    if (sum->from != NO_REGISTER)
        value = path->registers[sum->from];
    if (sum->other == NO_REGISTER)
        return plus(value, sum->constant);

    struct flow_value other = path->registers[sum->other];

    if (other.base != BASE_CONSTANT)
        return UNKNOWN;
    return plus(value, sum->subtracts_other ? -other.offset : other.offset);
}

static struct flow_value load(const struct instruction_set *set, const struct flow_path *path,
                              struct flow_value address)
{
    if (address.is_loaded || address.base >= FLOW_REGISTER_LIMIT)
        return UNKNOWN;
    for (size_t i = 0; i < path->store_count; i++) {
        const struct flow_store *stored = &path->stores[i];

        if (stored->address.base == address.base && stored->address.offset == address.offset)
            return (struct flow_value){.base = (uint8_t)stored->number};
    }
    if (address.base == set->sp && address.offset < 0)
        return UNKNOWN;
    address.is_loaded = true;
    return address;
}

static void store(const struct instruction_set *set, struct flow_path *path,
                  struct flow_value address, struct flow_value value)
{
    int number = value.base;

    if (address.base != set->sp || address.is_loaded || !flow_is_first_value(value, number) ||
        (number != set->link && number != set->fp && number != set->spare))
        return;
    for (size_t i = 0; i < path->store_count; i++)
        if (path->stores[i].number == number)
            return;
    path->stores[path->store_count++] = (struct flow_store){address, number};
}

static void apply_transfer(const struct instruction_set *set, struct flow_path *path,
                           const struct register_transfer *transfer)
{
    struct flow_value base = path->registers[transfer->base];

    path->registers[transfer->base] = plus(base, transfer->base_step);
    for (unsigned i = 0; i < transfer->count; i++) {
        struct flow_value address = plus(base, transfer->offset + (int64_t)i * set->word_size);
        int number = (int)transfer->registers[i];

        if (number != NO_REGISTER && transfer->is_load)
            path->registers[number] = load(set, path, address);
        else if (number != NO_REGISTER)
            store(set, path, address, path->registers[number]);
    }
}

static void apply(const struct instruction_set *set, struct flow_path *path,
                  const struct instruction *in)
{
    if (in->transfer.base != NO_REGISTER)
        apply_transfer(set, path, &in->transfer);
    if (in->sum.to != NO_REGISTER)
        path->registers[in->sum.to] = sum_of(path, &in->sum);
    if (in->overwritten != NO_REGISTER)
        path->registers[in->overwritten] = UNKNOWN;
}

static void return_from_call(const struct instruction_set *set, struct flow_path *path)
{
    for (unsigned number = 0; number < FLOW_REGISTER_LIMIT; number++)
        if (bit_of(set->scratch_registers, number))
            path->registers[number] = UNKNOWN;
    path->has_called = true;
}

static bool report(struct exploration *run, enum flow_event event, const struct flow_path *path,
                   int via)
{
    run->is_over = run->is_over || !run->visit(run->context, event, path, via);
    return !run->is_over;
}

/* Takes the condition that an IT instruction gave this one, and moves the block on. */
static void advance_it_block(struct flow_path *path, struct instruction *in)
{
    uint8_t state = path->it_state;

    if (state)
        in->condition = state >> 4;
    path->it_state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : in->it_state;
}

/* Whether the instruction runs on this path. If it may or may not, another path skips it. */
static bool settle_condition(struct exploration *run, struct flow_path *path,
                             const struct instruction *in)
{
    int sp = run->code->set->sp;
    bool moves_stack = in->sum.to == sp || (in->transfer.base == sp && in->transfer.base_step);

    if (in->condition >= CONDITION_ALWAYS)
        path->true_condition = CONDITION_ALWAYS;
    if (in->condition == CONDITION_ALWAYS || in->condition == path->true_condition)
        return true;
    if (in->condition < CONDITION_ALWAYS && (in->condition ^ 1) == path->true_condition)
        return false;
    if (in->flow == FLOW_NEXT && !moves_stack)
        return true;

    struct flow_path skips = *path;

    /* An epilogue under one condition runs as a whole or not at all. */
    if (in->flow == FLOW_NEXT) {
        path->true_condition = (uint8_t)in->condition;
        skips.true_condition = (uint8_t)in->condition ^ 1;
    }
    VECTOR_PUSH(&run->paths, skips);
    return true;
}

/* After a call that does not return come the function's constants, or the next function. */
static bool has_run_off_the_end(struct exploration *run, const struct flow_path *path)
{
    return path->has_called && (map_find(&run->literals, path->pc & ~UINT64_C(3)) ||
                                flow_is_function_start(run->code, path->pc));
}

static bool go_on(struct exploration *run, struct flow_path *path, const struct instruction *in)
{
    const struct code *code = run->code->code;

    switch (in->flow) {
    case FLOW_NEXT:
    case FLOW_SYSTEM_CALL:
        return !has_run_off_the_end(run, path);
    case FLOW_CALL:
        return_from_call(run->code->set, path);
        VECTOR_PUSH(&run->after_calls, *path);
        report(run, EVENT_RESUMES, path, NO_REGISTER);
        return false;
    case FLOW_TABLE:
        path->pc = in->target;
        return report(run, EVENT_SWITCHES, path, NO_REGISTER);
    case FLOW_JUMP:
        path->pc = in->target;
        path->true_condition = CONDITION_ALWAYS;
        if (in->target - code->address < code->size)
            return report(run, EVENT_JUMPS, path, NO_REGISTER);
        report(run, EVENT_LEAVES, path, NO_REGISTER);
        return false;
    case FLOW_INDIRECT:
        report(run, EVENT_LEAVES, path, in->via);
        return false;
    default:
        report(run, EVENT_FAILS, path, NO_REGISTER);
        return false;
    }
}

/* Returns whether the path goes on. */
static bool advance(struct exploration *run, struct flow_path *path)
{
    const struct instruction_set *set = run->code->set;
    struct instruction in;

    if (map_insert(&run->visited, path->pc << 4 | path->true_condition)->number++ ||
        !report(run, EVENT_ARRIVES, path, NO_REGISTER))
        return false;
    if (!instruction_decode(set, run->code->code, path->pc, &in)) {
        report(run, EVENT_FAILS, path, NO_REGISTER);
        return false;
    }
    if (in.literal)
        map_insert(&run->literals, in.literal & ~UINT64_C(3));
    path->pc += in.size;
    advance_it_block(path, &in);
    if (!settle_condition(run, path, &in))
        return true;
    if (instruction_saves_link(set, &in)) {
        if (path->registers[set->link].base == BASE_UNKNOWN && path->has_called)
            return false; /* another function's prologue */
        path->has_saved_link = true;
    }
    if (set->pc != NO_REGISTER)
        path->registers[set->pc] = UNKNOWN;
    apply(set, path, &in);
    return go_on(run, path, &in);
}

static void follow_paths(struct exploration *run)
{
    while (run->paths.count && !run->is_over) {
        struct flow_path path = run->paths.items[--run->paths.count];

        while (advance(run, &path))
            ;
        if (run->visited.count > INSTRUCTION_LIMIT) {
            report(run, EVENT_FAILS, &path, NO_REGISTER);
            run->is_over = true;
        }
    }
}

void flow_explore(struct flow_code *code, uint64_t start, bool follows_call, flow_visitor *visit,
                  void *context)
{
    struct exploration run = {.code = code, .visit = visit, .context = context};
    struct flow_path first = {.pc = start, .true_condition = CONDITION_ALWAYS};

    for (unsigned number = 0; number < FLOW_REGISTER_LIMIT; number++)
        first.registers[number].base = (uint8_t)number;
    if (follows_call)
        return_from_call(code->set, &first);
    VECTOR_PUSH(&run.after_calls, first);
    for (size_t i = 0; i < run.after_calls.count && !run.is_over; i++) {
        if (!has_run_off_the_end(&run, &run.after_calls.items[i]))
            VECTOR_PUSH(&run.paths, run.after_calls.items[i]);
        follow_paths(&run);
    }
    VECTOR_FREE(&run.paths);
    VECTOR_FREE(&run.after_calls);
    map_deinit(&run.visited);
    map_deinit(&run.literals);
}
