/* One program: its prologue, its body, and the attempts that make it fit the kernel's stack. */
#include "compile/builtin/builtin.h"
#include "compile/stack_id.h"

void emitter_fail(struct emitter *emitter, struct error *error)
{
    if (emitter->error)
        error_free(error);
    else
        emitter->error = error_locate(error, user_span(emitter->node));
}

/* Probes interrupt and preempt each other, so a run takes a slot that no other on its CPU has. */
static void claim_scratch(struct emitter *emitter, ir_label skip)
{
    struct ir_function *function = emitter->function;
    ir_value first = COMPUTE(MULTIPLY, HELPER(get_smp_processor_id, 0), NUMBER(SCRATCH_SLOTS));
    ir_value slot = ir_variable(function), frame = ir_frame(function);
    ir_label again = ir_label_new(function), full = ir_label_new(function);
    ir_label claimed = ir_label_new(function);

    ir_reserve_frame(function, 8);
    ir_assign(function, slot, NUMBER(0));
    ir_place(function, again);
    ir_store(function, 4, frame, -8, COMPUTE(ADD, first, slot));

    ir_value scratch =
        HELPER(map_lookup_elem, ir_map(function, MAP_SCRATCH), COMPUTE(ADD, frame, NUMBER(-8)));

    BRANCH(EQUAL, scratch, NUMBER(0), full);
    BRANCH(EQUAL, ir_exchange(function, scratch, SCRATCH_BUSY, NUMBER(1)), NUMBER(0), claimed);
    ir_assign(function, slot, COMPUTE(ADD, slot, NUMBER(1)));
    BRANCH(BELOW, slot, NUMBER(SCRATCH_SLOTS), again);
    ir_place(function, full);
    add_atomically(emitter, STATE(skipped_runs), NUMBER(1));
    ir_jump(function, skip);
    ir_place(function, claimed);
    emitter->frame->scratch = scratch;
}

static void share_environment(struct emitter *emitter)
{
    struct ir_function *function = emitter->function;
    struct frame *frame = emitter->frame;

    frame->stack_used = ENVIRONMENT_SIZE;
    ir_reserve_frame(function, ENVIRONMENT_SIZE);
    ir_store(function, 8, ir_frame(function), -ENVIRONMENT_SIZE, frame->context);
    ir_store(function, 8, ir_frame(function), -ENVIRONMENT_SIZE + 8, frame->scratch);
    frame->environment = COMPUTE(ADD, ir_frame(function), NUMBER(-ENVIRONMENT_SIZE));
}

/* An iterator is called once more at its end, with no object. */
static void skip_end_of_iteration(struct emitter *emitter)
{
    const struct target *target = emitter->checker->target;
    struct arguments fields;

    if (failed(target->named_arguments(target->self, emitter->instance->points.items, &fields)))
        return;
    for (const struct argument *field = fields.items; field < fields.items + fields.count;
         field++) {
        if (field->type->kind == TYPE_POINTER && strcmp(field->name, "meta") != 0) {
            BRANCH(EQUAL, load_word(emitter, emit_argument(emitter, field)), NUMBER(0),
                   emitter->frame->next);
            return;
        }
    }
}

/* Returning 1 makes the kernel offer the same object again, once user space has made room. */
static void pause_for_room(struct emitter *emitter)
{
    ir_value waiting =
        HELPER(ringbuf_query, ir_map(emitter->function, MAP_EVENTS), NUMBER(BPF_RB_AVAIL_DATA));
    ir_label has_room = ir_label_new(emitter->function);

    BRANCH(BELOW, COMPUTE(MULTIPLY, waiting, NUMBER(2)), load_word(emitter, STATE(ring_limit)),
           has_room);
    ir_return(emitter->function, NUMBER(1));
    ir_place(emitter->function, has_room);
}

static void emit_clause(struct emitter *emitter)
{
    const struct instance *instance = emitter->instance;
    uint32_t only_pid = emitter->checker->options->only_pid;

    emitter->probe_frame = emitter->frame;
    if (only_pid && emitter->kind >= PROBE_TRACEPOINT && emitter->kind <= PROBE_FEXIT)
        BRANCH(NOT_EQUAL, emit_task_id(emitter, true, false), NUMBER(only_pid),
               emitter->frame->next);
    if (emitter->kind == PROBE_ITERATOR)
        skip_end_of_iteration(emitter);
    allocate_variables(emitter, instance->hoisted);
    for (const struct variable *variable = instance->hoisted; variable; variable = variable->next)
        zero_variable(emitter, variable);
    if (instance->predicate)
        emit_branch(emitter, instance->predicate, false, emitter->frame->next);
    emit(emitter, instance->body);
}

static void emit_benchmark(struct emitter *emitter)
{
    ir_value count = ir_load(emitter->function, 8, emitter->frame->context, 0);
    struct frame body;

    begin_counted_loop(emitter, &body, count);
    emit_clause(emitter);
    end_counted_loop(emitter);
}

static void emit_entry(struct emitter *emitter, struct needs needs)
{
    struct ir_function *function =
        ir_function_new(emitter->program, probe_kind_name(emitter->kind));
    struct frame frame = {
        .function = function,
        .context = ir_parameter(function, 0),
        .scratch = ir_variable(function),
        .environment = ir_frame(function),
        .next = ir_label_new(function),
        .stop = ir_label_new(function),
        .depth = 1,
    };

    emitter->function = function;
    emitter->frame = &frame;
    /* A tracepoint that returned 0 would hide the event from perf and other tracers. */
    emitter->result = NUMBER(emitter->kind == PROBE_TRACEPOINT);
    if (emitter->kind == PROBE_TEST || emitter->kind == PROBE_BENCH)
        ir_assign(function, emitter->result = ir_variable(function), NUMBER(0));
    if (emitter->kind == PROBE_ITERATOR && !emitter->instance->points.items->is_pinned)
        pause_for_room(emitter);
    if (needs.exit_check)
        BRANCH(NOT_EQUAL, load_word(emitter, STATE(has_exited)), NUMBER(0), frame.stop);
    if (needs.scratch)
        claim_scratch(emitter, frame.stop);
    if (needs.environment)
        share_environment(emitter);
    (emitter->kind == PROBE_BENCH ? emit_benchmark : emit_clause)(emitter);
    ir_place(function, frame.next);
    if (needs.scratch)
        ir_store(function, 8, frame.scratch, SCRATCH_BUSY, NUMBER(0));
    ir_place(function, frame.stop);
    ir_return(function, emitter->result);
    emitter->frame = emitter->probe_frame = NULL;
}

static void free_program(struct ir_program **program)
{
    ir_program_free(*program);
}

/* Builds the program from the start. Without the prologue that it needs, it gives no code. */
static struct error *attempt(struct emitter *emitter, struct ebpf_code *code)
{
    CLEANUP(free_program) struct ir_program *program = ir_program_new();
    const struct compile_dumps *dumps = &emitter->checker->options->dumps;
    struct needs needs = emitter->needs;

    emitter->program = program;
    emitter->scratch_peak = emitter->scratch_used = SCRATCH_HEADER_SIZE;
    emit_entry(emitter, needs);
    *code = (struct ebpf_code){0};
    if (emitter->error || memcmp(&needs, &emitter->needs, sizeof(needs)) != 0)
        return TAKE(emitter->error);
    if (dumps->ir)
        ir_program_dump(program, dumps->ir);

    struct error *error = ebpf_assemble(program, emitter->arena, dumps->passes, code);

    return error ? error_locate(error, emitter->instance->points.items->span) : NULL;
}

static bool fits_stack(const struct emitter *emitter, const struct ebpf_code *code)
{
    return code->stack_size + (emitter->calls_library ? STACK_LIBRARY_BYTES : 0) <=
           EBPF_STACK_LIMIT;
}

struct error *emit_program(const struct checker *checker, struct plan_parts *parts,
                           const struct instance *instance, struct program *program)
{
    struct emitter emitter = {
        .checker = checker,
        .arena = checker->arena,
        .parts = parts,
        .instance = instance,
        .kind = instance->points.items->kind,
        .node = instance->body,
    };
    size_t action_count = parts->actions.count;
    uint32_t state_size = parts->plan->state_size;

    *program = (struct program){.points = instance->points,
                                .clause = instance->clause,
                                .has_typed_pointers = instance->needs_trusted_pointers};
    for (;;) {
        parts->actions.count = action_count;
        parts->plan->state_size = state_size;
        TRY(attempt(&emitter, &program->code));
        if (program->code.count && fits_stack(&emitter, &program->code))
            break;
        if (program->code.count && emitter.is_thrifty)
            return error_hint(error_at(instance->points.items->span,
                                       "This probe needs more than the kernel's %d bytes of stack",
                                       EBPF_STACK_LIMIT),
                              "nest fewer loops, or move part of an expression to a variable");
        emitter.is_thrifty |= program->code.count != 0;
    }
    if (emitter.needs.scratch && emitter.scratch_peak > parts->plan->scratch_size)
        parts->plan->scratch_size = (uint32_t)emitter.scratch_peak;
    return NULL;
}
