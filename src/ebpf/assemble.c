/* Runs the passes over each function that is referred to, and joins the results. */
#include "ebpf/code.h"
#include "ebpf/machine.h"

enum {
    FRAME_ROUNDING = 32
};

struct unit {
    struct machine_function machine;
    bool is_used;
    uint32_t start;
    /* Of the deepest chain of calls that starts here. 0 until measured. */
    uint32_t stack_size, call_depth;
};

struct assembly {
    struct ir_program *program;
    struct unit *units;     /* by function */
    VECTOR(uint32_t) order; /* the used ones */
    size_t count;
};

static void assembly_deinit(struct assembly *assembly)
{
    for (size_t i = 0; i < assembly->program->functions.count; i++) {
        VECTOR_FREE(&assembly->units[i].machine.instructions);
        VECTOR_FREE(&assembly->units[i].machine.labels);
    }
    free(assembly->units);
    VECTOR_FREE(&assembly->order);
}

static void use_function(struct assembly *assembly, uint32_t index)
{
    if (!assembly->units[index].is_used)
        VECTOR_PUSH(&assembly->order, index);
    assembly->units[index].is_used = true;
}

static struct error *check_labels(const struct ir_function *function)
{
    VECTOR_EACH (block, &function->blocks)
        if (!block_at(function, block->next)->is_placed ||
            !block_at(function, block->taken)->is_placed)
            return error_new("internal error: %s jumps to a label that is nowhere", function->name);
    return NULL;
}

static struct error *translate(struct assembly *assembly, uint32_t index, struct buffer *dump)
{
    struct ir_function *function = assembly->program->functions.items[index];
    struct unit *unit = &assembly->units[index];

    ir_function_finish(function);
    TRY(check_labels(function));
    if (dump) {
        buffer_append_string(dump, "\n; as built\n");
        ir_function_dump(function, dump);
    }
    ir_optimise(function, dump);
    machine_select(function, &unit->machine);
    TRY(machine_resolve_jumps(&unit->machine));
    unit->start = assembly->count;
    assembly->count += unit->machine.instructions.count;
    VECTOR_EACH (instruction, &unit->machine.instructions)
        if (instruction->reference == REFERS_TO_FUNCTION)
            use_function(assembly, instruction->target);
    return NULL;
}

static void measure_stack(struct assembly *assembly, struct unit *unit)
{
    uint32_t frame = unit->machine.frame_size ? unit->machine.frame_size : 1;
    uint32_t deepest_size = 0, deepest_count = 0;

    if (unit->call_depth)
        return;
    unit->call_depth = 1;
    VECTOR_EACH (instruction, &unit->machine.instructions) {
        if (instruction->reference != REFERS_TO_FUNCTION)
            continue;

        struct unit *callee = &assembly->units[instruction->target];

        measure_stack(assembly, callee);
        if (callee->stack_size > deepest_size)
            deepest_size = callee->stack_size;
        if (callee->call_depth > deepest_count)
            deepest_count = callee->call_depth;
    }
    unit->stack_size =
        deepest_size + (frame + FRAME_ROUNDING - 1) / FRAME_ROUNDING * FRAME_ROUNDING;
    unit->call_depth += deepest_count;
}

static void join(const struct assembly *assembly, struct arena *arena, struct ebpf_code *code)
{
    const struct ir_program *program = assembly->program;
    struct bpf_insn *instructions = arena_alloc(arena, assembly->count * sizeof(*instructions));
    uint32_t *origins = arena_alloc(arena, assembly->count * sizeof(*origins));
    SCOPED_VECTOR(struct ebpf_function) functions = {0};
    SCOPED_VECTOR(struct ebpf_library_call) calls = {0};
    uint32_t at = 0;

    VECTOR_EACH (index, &assembly->order) {
        const char *name = program->functions.items[*index]->name;

        VECTOR_PUSH(&functions, (struct ebpf_function){arena_strdup(arena, name), at});
        VECTOR_EACH (instruction, &assembly->units[*index].machine.instructions) {
            instructions[at] = instruction->encoded;
            origins[at] = instruction->origin;
            if (instruction->reference == REFERS_TO_FUNCTION)
                instructions[at].imm =
                    (int32_t)(assembly->units[instruction->target].start - at - 1);
            if (instruction->reference == REFERS_TO_LIBRARY) {
                name = program->library_names.items[instruction->target];
                VECTOR_PUSH(&calls, (struct ebpf_library_call){arena_strdup(arena, name), at});
            }
            at++;
        }
    }
    *code = (struct ebpf_code){
        .instructions = instructions,
        .origins = origins,
        .count = assembly->count,
        .functions = ARENA_ITEMS(arena, &functions),
        .function_count = functions.count,
        .library_calls = calls.count ? ARENA_ITEMS(arena, &calls) : NULL,
        .library_call_count = calls.count,
        .stack_size = assembly->units[0].stack_size,
        .call_depth = assembly->units[0].call_depth,
    };
}

struct error *ebpf_assemble(struct ir_program *program, struct arena *arena, struct buffer *dump,
                            struct ebpf_code *code)
{
    CLEANUP(assembly_deinit)
    struct assembly assembly = {program,
                                .units = xcalloc(program->functions.count, sizeof(struct unit))};

    use_function(&assembly, 0);
    for (size_t i = 0; i < assembly.order.count; i++)
        TRY(translate(&assembly, assembly.order.items[i], dump));
    measure_stack(&assembly, &assembly.units[0]);
    join(&assembly, arena, code);
    if (dump) {
        buffer_append_string(dump, "\n; after allocating registers\n");
        ebpf_disassemble(code, dump);
    }
    return NULL;
}
