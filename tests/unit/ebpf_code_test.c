/* The back end's output, run by an interpreter that is as strict as the verifier about unreachable
 * code, unset registers and forbidden immediates. */
#include "ebpf_random.h"
#include "ebpf_support.h"

struct machine {
    uint64_t registers[MAX_BPF_REG];
    unsigned set_registers;
    uint8_t stack[2 * EBPF_STACK_LIMIT];
};

static uint64_t get(const struct machine *machine, int number)
{
    assert_true(machine->set_registers >> number & 1);
    return machine->registers[number];
}

static void set(struct machine *machine, int number, uint64_t value)
{
    machine->set_registers |= 1 << number;
    machine->registers[number] = value;
}

static uint64_t source_of(const struct machine *machine, const struct bpf_insn *instruction)
{
    return BPF_SRC(instruction->code) == BPF_X ? get(machine, instruction->src_reg)
                                               : (uint64_t)(int64_t)instruction->imm;
}

static uint64_t run_arithmetic(const struct machine *machine, const struct bpf_insn *instruction)
{
    static const enum ir_operation operations[] = {[BPF_ADD] = IR_ADD,
                                                   [BPF_SUB] = IR_SUBTRACT,
                                                   [BPF_MUL] = IR_MULTIPLY,
                                                   [BPF_DIV] = IR_DIVIDE,
                                                   [BPF_MOD] = IR_REMAINDER,
                                                   [BPF_AND] = IR_AND,
                                                   [BPF_OR] = IR_OR,
                                                   [BPF_XOR] = IR_XOR,
                                                   [BPF_LSH] = IR_SHIFT_LEFT,
                                                   [BPF_RSH] = IR_SHIFT_RIGHT,
                                                   [BPF_ARSH] = IR_SIGNED_SHIFT_RIGHT};
    int code = BPF_OP(instruction->code);
    bool is_immediate = BPF_SRC(instruction->code) == BPF_K;

    assert_int_equal(instruction->off, 0);
    if (code == BPF_MOV)
        return source_of(machine, instruction) &
               (BPF_CLASS(instruction->code) == BPF_ALU ? UINT32_MAX : UINT64_MAX);

    uint64_t value = get(machine, instruction->dst_reg);

    if (code == BPF_NEG)
        return -value;
    if (code == BPF_END)
        return is_immediate ? value : __builtin_bswap64(value << (64 - instruction->imm));
    if (is_immediate && (code == BPF_DIV || code == BPF_MOD))
        assert_int_not_equal(instruction->imm, 0);
    if (is_immediate && operations[code] >= IR_SHIFT_LEFT)
        assert_in_range(instruction->imm, 0, 63);
    return expected_result(operations[code], value, source_of(machine, instruction));
}

static bool is_taken(const struct machine *machine, const struct bpf_insn *jump)
{
    static const enum ir_condition conditions[] = {
        [BPF_JEQ] = IR_EQUAL,    [BPF_JNE] = IR_NOT_EQUAL,
        [BPF_JLT] = IR_BELOW,    [BPF_JLE] = IR_BELOW_OR_EQUAL,
        [BPF_JGT] = IR_ABOVE,    [BPF_JGE] = IR_ABOVE_OR_EQUAL,
        [BPF_JSLT] = IR_LESS,    [BPF_JSLE] = IR_LESS_OR_EQUAL,
        [BPF_JSGT] = IR_GREATER, [BPF_JSGE] = IR_GREATER_OR_EQUAL};

    return BPF_OP(jump->code) == BPF_JA ||
           expected_truth(conditions[BPF_OP(jump->code)], get(machine, jump->dst_reg),
                          source_of(machine, jump));
}

static void run_access(struct machine *machine, const struct bpf_insn *access, uint32_t stack_size)
{
    static const unsigned sizes[] = {[BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8};
    unsigned size = sizes[BPF_SIZE(access->code)];
    int class = BPF_CLASS(access->code);
    int base = class == BPF_LDX ? access->src_reg : access->dst_reg;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): registers hold real addresses. */
    void *place = (void *)(get(machine, base) + access->off);
    uint64_t old = read_bytes(place, size);

    if (base == BPF_REG_10)
        assert_in_range(-access->off, size, stack_size);
    if (class == BPF_LDX) {
        set(machine, access->dst_reg, old);
        return;
    }

    uint64_t value = class == BPF_ST ? (uint64_t)access->imm : get(machine, access->src_reg);

    if (BPF_MODE(access->code) == BPF_ATOMIC && access->imm == BPF_XCHG)
        set(machine, access->src_reg, old);
    else if (BPF_MODE(access->code) == BPF_ATOMIC)
        value += old;
    memcpy(place, &value, size);
}

static void run_call(struct machine *machine)
{
    uint64_t arguments[5];

    for (int i = 0; i < 5; i++)
        arguments[i] = get(machine, BPF_REG_1 + i);
    machine->set_registers &= ~0U << BPF_REG_6;
    set(machine, BPF_REG_0, mix(arguments));
}

/* `memory` is both the value of map 0 and the first argument. */
static uint64_t run_code(const struct ebpf_code *code, uint8_t *memory)
{
    struct machine machine = {0};

    memset(machine.stack, 0xa5, sizeof(machine.stack));
    set(&machine, BPF_REG_1, (uintptr_t)memory);
    set(&machine, BPF_REG_10, (uintptr_t)machine.stack + sizeof(machine.stack));
    for (const struct bpf_insn *at = code->instructions;; at++) {
        int class = BPF_CLASS(at->code);

        if (at->code == (BPF_JMP | BPF_EXIT))
            return get(&machine, BPF_REG_0);
        if (at->code == (BPF_JMP | BPF_CALL)) {
            run_call(&machine);
        } else if (class == BPF_JMP) {
            at += is_taken(&machine, at) ? at->off : 0;
        } else if (class == BPF_ALU || class == BPF_ALU64) {
            set(&machine, at->dst_reg, run_arithmetic(&machine, at));
        } else if (class == BPF_LD) {
            set(&machine, at->dst_reg,
                at->src_reg ? (uintptr_t)memory + at[1].imm
                            : (uint64_t)at[1].imm << 32 | (uint32_t)at->imm);
            at++;
        } else {
            run_access(&machine, at, code->stack_size);
        }
    }
}

static void assert_all_reachable(const struct ebpf_code *code)
{
    SCOPED_FREE bool *is_reached = xcalloc(code->count, sizeof(*is_reached));
    SCOPED_VECTOR(size_t) pending = {0};
    size_t reached = 0;

    VECTOR_PUSH(&pending, 0);
    while (pending.count) {
        size_t at = pending.items[--pending.count];

        assert_true(at < code->count);
        if (is_reached[at])
            continue;
        is_reached[at] = true;
        reached++;

        const struct bpf_insn *instruction = &code->instructions[at];

        if (instruction->code == (BPF_JMP | BPF_EXIT))
            continue;
        if (BPF_CLASS(instruction->code) == BPF_JMP)
            VECTOR_PUSH(&pending, at + 1 + instruction->off);
        if (instruction->code != (BPF_JMP | BPF_JA))
            VECTOR_PUSH(&pending, at + 1);
    }
    assert_int_equal(reached, code->count);
}

/* Returns the number of instructions. */
static size_t check_random_program(uint64_t seed, unsigned length, unsigned depth)
{
    CLEANUP(random_program_deinit) struct random_program program;
    SCOPED_BUILD(build);
    uint8_t expected[MEMORY_SIZE], actual[MEMORY_SIZE];

    generate_program(&program, seed, length, depth);
    build_steps(&program, build.entry);
    assemble(&build);
    assert_all_reachable(&build.code);
    assert_true(build.code.stack_size <= EBPF_STACK_LIMIT);
    fill_memory(seed, expected);
    fill_memory(seed, actual);
    run_steps(&program, expected);
    run_code(&build.code, actual);
    if (memcmp(expected, actual, MEMORY_SIZE) != 0)
        fail_msg("seed %llu gives a wrong result", (unsigned long long)seed);
    return build.code.count;
}

static void random_programs_compute_what_their_steps_say(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(2000); seed++)
        check_random_program(seed, 1 + seed % 60, 3);
}

static void jumps_span_more_than_16_bits_both_ways(void **state)
{
    (void)state;
    assert_true(check_random_program(1, 40000, 0) > INT16_MAX);
}

static void many_long_jumps_reach_their_own_labels(void **state)
{
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    ir_label exits[100];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(exits); i++)
        exits[i] = ir_label_new(f);
    for (size_t i = 0; i < 50000; i++)
        ir_branch(f, IR_EQUAL, ir_load(f, 8, ir_parameter(f, 0), 0), ir_constant(f, i),
                  exits[i % COUNT_OF(exits)]);
    for (size_t i = 0; i < COUNT_OF(exits); i++) {
        ir_place(f, exits[i]);
        ir_return(f, ir_constant(f, i));
    }
    assemble(&build);
    assert_all_reachable(&build.code);
    for (uint64_t input = 1; input < 50000; input += 4999)
        assert_int_equal(run_code(&build.code, (uint8_t *)&input), input % COUNT_OF(exits));
}

static void assert_code(struct build *build, const char *expected)
{
    SCOPED_BUFFER(text);

    assemble(build);
    ebpf_disassemble(&build->code, &text);
    assert_string_equal(buffer_string(&text), expected);
}

static void counting_in_a_map_takes_no_spare_instruction(void **state)
{
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    ir_value zero = ir_constant(f, 0), found = ir_variable(f);
    ir_value key = ir_binary(f, IR_SUBTRACT, ir_frame(f), ir_constant(f, 4));
    ir_label known = ir_label_new(f), end = ir_label_new(f);

    (void)state;
    ir_reserve_frame(f, 4);
    ir_store(f, 4, key, 0, zero);

    ir_value count = IR_HELPER(f, map_lookup_elem, ir_map(f, 3), key);

    ir_assign(f, found, ir_constant(f, 1));
    ir_branch(f, IR_NOT_EQUAL, count, zero, known);
    ir_assign(f, found, zero);
    ir_place(f, known);
    ir_branch(f, IR_EQUAL, ir_copy(f, found), zero, end);
    ir_store(f, 8, count, 0, ir_binary(f, IR_ADD, ir_load(f, 8, count, 0), ir_constant(f, 1)));
    ir_place(f, end);
    assert_code(&build, "entry:\n"
                        "     0: *(u32 *)(r10 -4) = 0\n"
                        "     1: r1 = map3\n"
                        "     3: r2 = r10\n"
                        "     4: r2 += -4\n"
                        "     5: call bpf_map_lookup_elem#1\n"
                        "     6: if r0 == 0 goto 10\n"
                        "     7: r5 = *(u64 *)(r0 +0)\n"
                        "     8: r5 += 1\n"
                        "     9: *(u64 *)(r0 +0) = r5\n"
                        "    10: r0 = 0\n"
                        "    11: exit\n");
}

static void context_is_read_through_the_unmoved_pointer(void **state)
{
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    ir_value field = ir_variable(f);

    (void)state;
    ir_assign(f, field, ir_binary(f, IR_ADD, ir_parameter(f, 0), ir_constant(f, 16)));

    ir_value byte = ir_load(f, 1, ir_binary(f, IR_ADD, field, ir_constant(f, 2)), 1);

    ir_return(f, ir_binary(f, IR_MULTIPLY, ir_constant(f, 8), ir_extend(f, byte, 2, true)));
    assert_code(&build, "entry:\n"
                        "     0: r0 = *(u8 *)(r1 +19)\n"
                        "     1: r0 <<= 3\n"
                        "     2: exit\n");
}

static void offsets_may_exceed_16_bits(void **state)
{
    SCOPED_BUILD(build);
    SCOPED_FREE uint8_t *memory = xcalloc(100000, 1);
    struct ir_function *f = build.entry;

    (void)state;
    memory[70000] = 42;
    ir_store(f, 1, ir_map_value(f, 0, 0), 99999, ir_load(f, 1, ir_parameter(f, 0), 70000));
    assemble(&build);
    run_code(&build.code, memory);
    assert_int_equal(memory[99999], 42);
}

static void stack_size_is_that_of_the_deepest_chain_in_use(void **state)
{
    SCOPED_BUILD(build);
    struct ir_function *unused = ir_function_new(build.program, "unused");
    struct ir_function *outer = ir_function_new(build.program, "outer");
    struct ir_function *inner = ir_function_new(build.program, "inner");

    (void)state;
    ir_reserve_frame(unused, 400);
    ir_reserve_frame(outer, 33);
    ir_reserve_frame(inner, 96);
    IR_HELPER(build.entry, loop, ir_callback(build.entry, inner));
    IR_HELPER(build.entry, loop, ir_callback(build.entry, outer));
    IR_HELPER(outer, loop, ir_callback(outer, inner));
    ir_return(build.entry, ir_constant(build.entry, 0));
    IR_HELPER(build.entry, loop, ir_callback(build.entry, unused));
    assemble(&build);
    assert_int_equal(build.code.function_count, 3);
    assert_int_equal(build.code.call_depth, 3);
    assert_int_equal(build.code.stack_size, 32 + 64 + 96);
}

static void each_pass_is_dumped(void **state)
{
    SCOPED_BUILD(build);
    SCOPED_BUFFER(dump);
    struct ir_function *f = build.entry;

    (void)state;
    ir_return(f, ir_load(f, 4, ir_parameter(f, 0), 8));
    assert_no_error(ebpf_assemble(build.program, &build.arena, &dump, &build.code));
    assert_non_null(strstr(buffer_string(&dump), "; as built\n"));
    assert_non_null(strstr(buffer_string(&dump), " = load.4 parameter1+8\n"));
    assert_non_null(strstr(buffer_string(&dump), "; after coalescing copies\n"));
    assert_non_null(strstr(buffer_string(&dump), "r0 = *(u32 *)(r1 +8)\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_compute_what_their_steps_say),
        cmocka_unit_test(jumps_span_more_than_16_bits_both_ways),
        cmocka_unit_test(many_long_jumps_reach_their_own_labels),
        cmocka_unit_test(counting_in_a_map_takes_no_spare_instruction),
        cmocka_unit_test(context_is_read_through_the_unmoved_pointer),
        cmocka_unit_test(offsets_may_exceed_16_bits),
        cmocka_unit_test(stack_size_is_that_of_the_deepest_chain_in_use),
        cmocka_unit_test(each_pass_is_dumped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
