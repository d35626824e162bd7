/* Seeded random programs, as a list of steps that can be run directly or built as IR.
 *
 * A program works on the bytes of map 0, and calls the library function `mix`. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"
#include "ebpf/ir.h"

enum {
    MEMORY_SIZE = 1024,
    RESULTS_OFFSET = 512,
    FRAME_BYTES = 32,
};

enum step_kind {
    STEP_CONSTANT,
    STEP_VARIABLE,
    STEP_ASSIGN,
    STEP_COPY,
    STEP_BINARY,
    STEP_EXTEND,
    STEP_SWAP,
    STEP_AS_NUMBER,
    STEP_LOAD,
    STEP_STORE,
    STEP_ATOMIC_ADD,
    STEP_EXCHANGE,
    STEP_CALL,
    STEP_LABEL,
    STEP_JUMP,
    STEP_BRANCH,
};

/* Values and labels are named by the step that declares them. */
struct step {
    enum step_kind kind;
    uint32_t inputs[5];
    uint64_t number; /* a constant, an operation, a condition, an offset or a sign */
    unsigned size;
    bool is_in_frame;
    uint32_t label;
};

struct random_program {
    uint64_t state;
    VECTOR(struct step) steps;
    VECTOR(uint32_t) usable; /* the variables, then the results that every path has computed */
    uint32_t variable_count, label_count;
};

static inline uint64_t pick(struct random_program *program, uint64_t limit)
{
    return hash_u64(program->state += 0x9e3779b97f4a7c15) % limit;
}

static inline uint32_t add_step(struct random_program *program, struct step step)
{
    VECTOR_PUSH(&program->steps, step);
    return program->steps.count - 1;
}

static inline uint32_t add_constant(struct random_program *program, uint64_t number)
{
    return add_step(program, (struct step){STEP_CONSTANT, .number = number});
}

static inline uint32_t any_value(struct random_program *program)
{
    uint64_t power = 1ULL << pick(program, 64);
    const uint64_t numbers[] = {0, 1, -1, 64, power, power - 1, -power, pick(program, UINT64_MAX)};

    if (pick(program, 5) == 0)
        return add_constant(program, numbers[pick(program, COUNT_OF(numbers))]);
    if (pick(program, 3) == 0)
        return VECTOR_LAST(&program->usable);
    return program->usable.items[pick(program, program->usable.count)];
}

static inline void add_assignment(struct random_program *program, uint32_t variable, uint32_t value)
{
    add_step(program, (struct step){STEP_ASSIGN, .inputs = {value, variable}});
}

static inline void add_plain_step(struct random_program *program)
{
    static const enum step_kind kinds[] = {
        STEP_COPY,      STEP_BINARY, STEP_BINARY, STEP_BINARY,     STEP_BINARY,
        STEP_EXTEND,    STEP_SWAP,   STEP_LOAD,   STEP_ATOMIC_ADD, STEP_EXCHANGE,
        STEP_AS_NUMBER, STEP_STORE,  STEP_CALL};
    struct step step = {.kind = kinds[pick(program, COUNT_OF(kinds))]};

    step.size = step.kind >= STEP_ATOMIC_ADD ? 8 : 1 << pick(program, 4);
    for (size_t i = 0; i < COUNT_OF(step.inputs); i++)
        step.inputs[i] = any_value(program);
    step.is_in_frame = step.kind <= STEP_STORE && pick(program, 2);
    step.number = pick(program, step.kind == STEP_BINARY ? IR_SIGNED_SHIFT_RIGHT + 1 : 2);
    if (step.kind >= STEP_LOAD)
        step.number = pick(program, FRAME_BYTES / step.size) * step.size;

    uint32_t result = add_step(program, step);

    if (step.kind == STEP_STORE || step.kind == STEP_ATOMIC_ADD)
        return;
    if (pick(program, 2))
        add_assignment(program, program->usable.items[pick(program, program->variable_count)],
                       result);
    else
        VECTOR_PUSH(&program->usable, result);
}

static inline void add_control(struct random_program *program, enum step_kind kind, uint32_t label)
{
    add_step(program, (struct step){kind, .label = label});
}

static inline void add_branch(struct random_program *program, enum ir_condition condition,
                              uint32_t left, uint32_t right, uint32_t label)
{
    add_step(program, (struct step){STEP_BRANCH, {left, right}, condition, .label = label});
}

/* Half of them go by way of a boolean, as a front end's do. */
static inline void add_random_branch(struct random_program *program, uint32_t label)
{
    uint32_t left = any_value(program), right = any_value(program);
    enum ir_condition condition = pick(program, IR_GREATER_OR_EQUAL + 1);

    if (pick(program, 2)) {
        add_branch(program, condition, left, right, label);
        return;
    }

    uint32_t flag = add_step(program, (struct step){.kind = STEP_VARIABLE});
    uint32_t join = program->label_count++;

    add_assignment(program, flag, add_constant(program, 1));
    add_branch(program, condition, left, right, join);
    add_assignment(program, flag, add_constant(program, 0));
    add_control(program, STEP_LABEL, join);
    flag = add_step(program, (struct step){STEP_COPY, .inputs = {flag}});
    add_branch(program, IR_NOT_EQUAL, flag, add_constant(program, 0), label);
}

static inline void add_block(struct random_program *program, unsigned length, unsigned depth,
                             uint32_t way_out);

static inline void add_choice(struct random_program *program, unsigned depth, uint32_t way_out)
{
    uint32_t otherwise = program->label_count++, end = program->label_count++;

    add_random_branch(program, otherwise);
    add_block(program, pick(program, 6), depth, way_out);
    add_control(program, STEP_JUMP, end);
    add_control(program, STEP_LABEL, otherwise);
    add_block(program, pick(program, 4), depth, way_out);
    add_control(program, STEP_LABEL, end);
}

static inline void add_loop(struct random_program *program, unsigned length, unsigned depth)
{
    uint32_t top = program->label_count++, test = program->label_count++;
    uint32_t end = program->label_count++;
    uint32_t counter = add_step(program, (struct step){.kind = STEP_VARIABLE});
    uint32_t limit = add_constant(program, 2), one = add_constant(program, 1);
    bool tests_first = pick(program, 2);

    add_assignment(program, counter, add_constant(program, 0));
    if (!tests_first)
        add_control(program, STEP_JUMP, test);
    add_control(program, STEP_LABEL, top);
    if (tests_first)
        add_branch(program, IR_ABOVE_OR_EQUAL, counter, limit, end);
    add_block(program, length, depth, end);
    add_assignment(program, counter,
                   add_step(program, (struct step){STEP_BINARY, {counter, one}, .number = IR_ADD}));
    add_control(program, STEP_LABEL, test);
    if (tests_first)
        add_control(program, STEP_JUMP, top);
    else
        add_branch(program, IR_BELOW, counter, limit, top);
    add_control(program, STEP_LABEL, end);
}

static inline void add_block(struct random_program *program, unsigned length, unsigned depth,
                             uint32_t way_out)
{
    size_t outer_count = program->usable.count;

    for (unsigned i = 0; i < length; i++) {
        uint64_t choice = depth ? pick(program, 24) : UINT64_MAX;

        if (choice < 2)
            add_choice(program, depth - 1, way_out);
        else if (choice == 2)
            add_loop(program, pick(program, 8), depth - 1);
        else if (choice == 3)
            add_random_branch(program, way_out);
        else
            add_plain_step(program);
        if (program->usable.count > outer_count + 12)
            program->usable.count = outer_count;
    }
    program->usable.count = outer_count;
}

/* Some variables start unassigned. All are stored at the end, so all stay live. */
static inline void generate_program(struct random_program *program, uint64_t seed, unsigned length,
                                    unsigned depth)
{
    *program = (struct random_program){.state = hash_u64(seed)};
    program->variable_count = 1 + pick(program, 20);
    for (uint32_t i = 0; i < program->variable_count; i++) {
        uint32_t variable = add_step(program, (struct step){.kind = STEP_VARIABLE});
        struct step load = {STEP_LOAD, .number = 8 * (uint64_t)i, .size = 8};

        VECTOR_PUSH(&program->usable, variable);
        if (pick(program, 5))
            add_assignment(program, variable, add_step(program, load));
    }
    add_loop(program, length, depth);
    for (uint32_t i = 0; i < program->variable_count; i++)
        add_step(program,
                 (struct step){
                     STEP_STORE, {program->usable.items[i]}, RESULTS_OFFSET + 8 * i, .size = 8});
}

static inline void random_program_deinit(struct random_program *program)
{
    VECTOR_FREE(&program->steps);
    VECTOR_FREE(&program->usable);
}

static inline void fill_memory(uint64_t seed, uint8_t *memory)
{
    for (size_t i = 0; i < MEMORY_SIZE; i++)
        memory[i] = hash_u64(seed * MEMORY_SIZE + i);
}

static inline uint64_t mix(const uint64_t *values)
{
    return values[0] + 3 * values[1] + 5 * values[2] + 7 * values[3] + 11 * values[4];
}

static inline uint64_t read_bytes(const void *place, unsigned size)
{
    uint64_t value = 0;

    memcpy(&value, place, size);
    return value;
}

/* In C's own terms, so that the compiler's folding is checked too. */
static inline uint64_t expected_result(enum ir_operation operation, uint64_t a, uint64_t b)
{
    __int128 signed_a = (int64_t)a, signed_b = (int64_t)b;
    const uint64_t results[] = {
        a + b,
        a - b,
        a * b,
        b ? a / b : 0,
        b ? a % b : a,
        b ? (uint64_t)(signed_a / signed_b) : 0,
        b ? (uint64_t)(signed_a % signed_b) : a,
        a & b,
        a | b,
        a ^ b,
        a << b % 64,
        a >> b % 64,
        (int64_t)a >> b % 64,
    };

    return results[operation];
}

static inline bool expected_truth(enum ir_condition condition, uint64_t a, uint64_t b)
{
    int64_t x = (int64_t)a, y = (int64_t)b;
    const bool results[] = {a == b, a != b,  (a < b), a <= b,  (a > b),
                            a >= b, (x < y), x <= y,  (x > y), x >= y};

    return results[condition];
}

static inline uint64_t run_plain_step(const struct step *step, const uint64_t *in, uint8_t *place)
{
    unsigned spare = 64 - 8 * step->size;
    uint64_t old = 0;

    switch (step->kind) {
    case STEP_BINARY:
        return expected_result(step->number, in[0], in[1]);
    case STEP_EXTEND:
        return step->number ? (uint64_t)((int64_t)(in[0] << spare) >> spare)
                            : in[0] << spare >> spare;
    case STEP_SWAP:
        return __builtin_bswap64(in[0] << spare);
    case STEP_CALL:
        return mix(in);
    case STEP_LOAD:
        return read_bytes(place + step->number, step->size);
    case STEP_STORE:
    case STEP_ATOMIC_ADD:
    case STEP_EXCHANGE:
        old = read_bytes(place + step->number, step->size);
        memcpy(place + step->number, &(uint64_t){in[0] + (step->kind == STEP_ATOMIC_ADD) * old},
               step->size);
        return old;
    default:
        return in[0];
    }
}

static inline void run_steps(const struct random_program *program, uint8_t *memory)
{
    SCOPED_FREE uint64_t *values = xcalloc(program->steps.count, sizeof(*values));
    SCOPED_FREE size_t *places = xcalloc(program->label_count, sizeof(*places));
    uint8_t frame[FRAME_BYTES] = {0};

    VECTOR_EACH (step, &program->steps)
        if (step->kind == STEP_LABEL)
            places[step->label] = step - program->steps.items;
    for (size_t at = 0; at < program->steps.count; at++) {
        const struct step *step = &program->steps.items[at];
        uint64_t in[COUNT_OF(step->inputs)];

        for (size_t i = 0; i < COUNT_OF(in); i++)
            in[i] = values[step->inputs[i]];
        if (step->kind == STEP_CONSTANT)
            values[at] = step->number;
        else if (step->kind == STEP_ASSIGN)
            values[step->inputs[1]] = in[0];
        else if (step->kind > STEP_ASSIGN && step->kind < STEP_LABEL)
            values[at] = run_plain_step(step, in, step->is_in_frame ? frame : memory);
        else if (step->kind == STEP_JUMP ||
                 (step->kind == STEP_BRANCH && expected_truth(step->number, in[0], in[1])))
            at = places[step->label];
    }
}

static inline ir_value build_step(struct ir_function *function, const struct step *step,
                                  const struct ir_arguments *arguments, const ir_label *labels)
{
    const ir_value *in = arguments->values;
    int32_t offset = (int32_t)step->number;
    ir_value base = step->is_in_frame ? ir_binary(function, IR_SUBTRACT, ir_frame(function),
                                                  ir_constant(function, FRAME_BYTES))
                                      : ir_map_value(function, 0, 0);

    switch (step->kind) {
    case STEP_CONSTANT:
        return ir_constant(function, step->number);
    case STEP_VARIABLE:
        return ir_variable(function);
    case STEP_COPY:
        return ir_copy(function, in[0]);
    case STEP_BINARY:
        return ir_binary(function, step->number, in[0], in[1]);
    case STEP_EXTEND:
        return ir_extend(function, in[0], step->size, step->number);
    case STEP_SWAP:
        return ir_swap_bytes(function, in[0], step->size);
    case STEP_AS_NUMBER:
        return ir_as_number(function, in[0]);
    case STEP_LOAD:
        return ir_load(function, step->size, base, offset);
    case STEP_EXCHANGE:
        return ir_exchange(function, base, offset, in[0]);
    case STEP_CALL:
        return ir_call_library(function, "mix", *arguments);
    case STEP_ASSIGN:
        ir_assign(function, in[1], in[0]);
        break;
    case STEP_STORE:
        ir_store(function, step->size, base, offset, in[0]);
        break;
    case STEP_ATOMIC_ADD:
        ir_atomic_add(function, base, offset, in[0]);
        break;
    case STEP_LABEL:
        ir_place(function, labels[step->label]);
        break;
    case STEP_JUMP:
        ir_jump(function, labels[step->label]);
        break;
    case STEP_BRANCH:
        ir_branch(function, step->number, in[0], in[1], labels[step->label]);
        break;
    }
    return 0;
}

static inline void build_steps(const struct random_program *program, struct ir_function *function)
{
    SCOPED_FREE ir_value *values = xcalloc(program->steps.count, sizeof(*values));
    SCOPED_FREE ir_label *labels = xcalloc(program->label_count, sizeof(*labels));

    for (size_t i = 0; i < program->label_count; i++)
        labels[i] = ir_label_new(function);
    ir_reserve_frame(function, FRAME_BYTES);
    for (int32_t offset = -FRAME_BYTES; offset < 0; offset += 8)
        ir_store(function, 8, ir_frame(function), offset, ir_constant(function, 0));
    for (size_t at = 0; at < program->steps.count; at++) {
        const struct step *step = &program->steps.items[at];
        struct ir_arguments arguments;

        for (size_t i = 0; i < COUNT_OF(step->inputs); i++)
            arguments.values[i] = values[step->inputs[i]];
        values[at] = build_step(function, step, &arguments, labels);
    }
}
