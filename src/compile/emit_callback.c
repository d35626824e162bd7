/* Loops are callbacks, which the verifier checks once however often they run. */
#include "compile/emitter.h"
#include "compile/stack_id.h"

static void check_depth(struct emitter *emitter, unsigned frames)
{
    if (frames > EBPF_CALL_DEPTH_LIMIT)
        emitter_fail(emitter,
                     error_hint(error_new("This is inside too many loops: the kernel allows %d "
                                          "nested calls, and it would need %u",
                                          EBPF_CALL_DEPTH_LIMIT, frames),
                                "compute it before the loops, or use `unroll` for one of them"));
}

static void begin_callback(struct emitter *emitter, struct frame *body, unsigned parameter)
{
    struct frame *caller = emitter->frame;
    struct ir_function *function = ir_function_new(emitter->program, "loop");
    ir_value environment = ir_parameter(function, parameter);

    *body = (struct frame){
        .caller = caller,
        .function = function,
        .context = ir_load(function, 8, environment, 0),
        .scratch = ir_load(function, 8, environment, 8),
        .environment = environment,
        .next = ir_label_new(function),
        .stop = ir_label_new(function),
        .stack_base = caller->stack_base + caller->stack_used,
        .depth = caller->depth + 1,
    };
    check_depth(emitter, body->depth);
    emitter->needs.environment = emitter->needs.scratch = true;
    emitter->frame = body;
    emitter->function = function;
    ir_set_origin(function, (uint32_t)emitter->parts->spans.count - 1);
}

static ir_value end_callback(struct emitter *emitter)
{
    struct frame *body = emitter->frame;

    ir_place(body->function, body->next);
    ir_return(body->function, NUMBER(0));
    ir_place(body->function, body->stop);
    ir_return(body->function, NUMBER(1));
    emitter->frame = body->caller;
    emitter->function = body->caller->function;
    return ir_callback(emitter->function, body->function);
}

static void pass_on_return(struct emitter *emitter, const struct frame *body)
{
    if (!body->may_return)
        return;

    ir_value pending = ir_load(emitter->function, 8, emitter->frame->scratch, SCRATCH_RETURN);
    ir_label stays = ir_label_new(emitter->function);

    BRANCH(EQUAL, pending, NUMBER(0), stays);
    ir_store(emitter->function, 8, emitter->frame->scratch, SCRATCH_RETURN, NUMBER(0));
    emit_return(emitter, pending);
    ir_place(emitter->function, stays);
}

ir_value begin_counted_loop(struct emitter *emitter, struct frame *body, ir_value count)
{
    begin_callback(emitter, body, 1);
    body->count = count;
    return ir_extend(body->function, ir_parameter(body->function, 0), 4, false);
}

ir_value end_counted_loop(struct emitter *emitter)
{
    const struct frame *body = emitter->frame;
    ir_value callback = end_callback(emitter);
    ir_value result = HELPER(loop, body->count, callback, emitter->frame->environment, NUMBER(0));

    pass_on_return(emitter, body);
    return result;
}

void begin_map_loop(struct emitter *emitter, struct frame *body, struct value *key,
                    struct value *value)
{
    begin_callback(emitter, body, 3);
    *key = (struct value){.kind = VALUE_MAPPED, .word = ir_parameter(body->function, 1)};
    *value = (struct value){.kind = VALUE_MAPPED, .word = ir_parameter(body->function, 2)};
}

ir_value end_map_loop(struct emitter *emitter, const struct script_map *map)
{
    const struct frame *body = emitter->frame;
    ir_value callback = end_callback(emitter);
    struct ir_function *function = emitter->function;
    ir_value result = ir_variable(function);
    ir_label done = ir_label_new(function);

    /* The verifier wants each call that takes a callback to have one map. */
    for (uint32_t half = map->half_offset ? 2 : 1; half--;) {
        ir_label other = ir_label_new(function);

        if (half)
            BRANCH(EQUAL, load_word(emitter, state_at(emitter, map->half_offset)), NUMBER(0),
                   other);
        ir_assign(function, result,
                  HELPER(for_each_map_elem, ir_map(function, map->number + half), callback,
                         emitter->frame->environment, NUMBER(0)));
        ir_jump(function, done);
        ir_place(function, other);
    }
    ir_place(function, done);
    pass_on_return(emitter, body);
    return result;
}

ir_value call_library(struct emitter *emitter, const char *name, struct ir_arguments arguments)
{
    emitter->calls_library = true;
    check_depth(emitter, emitter->frame->depth + STACK_LIBRARY_FRAMES);
    return ir_call_library(emitter->function, name, arguments);
}
