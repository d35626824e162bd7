#include "compile/compile.h"

#include "compile/emitter.h"
#include "compile/map_layout.h"
#include "compile/printed_types.h"

static void checker_deinit(struct checker *checker)
{
    VECTOR_FREE(&checker->instances);
    VECTOR_FREE(&checker->maps);
    VECTOR_FREE(&checker->variables);
    VECTOR_FREE(&checker->named_parameters);
    VECTOR_FREE(&checker->builtin_scripts);
    VECTOR_FREE(&checker->visible);
    VECTOR_FREE(&checker->ended);
    buffer_deinit(&checker->warnings);
    error_free(checker->error);
}

static void parts_deinit(struct plan_parts *parts)
{
    VECTOR_FREE(&parts->actions);
    VECTOR_FREE(&parts->texts);
    VECTOR_FREE(&parts->spans);
    VECTOR_FREE(&parts->tables);
    buffer_deinit(&parts->constants);
}

static struct error *infer_types(struct checker *checker, struct plan *plan)
{
    struct error *error = check_script(checker);
    struct buffer *dump = checker->options->dumps.types;

    buffer_append(checker->options->warnings, checker->warnings.data, checker->warnings.size);
    plan->named_parameters = ARENA_ITEMS(checker->arena, &checker->named_parameters);
    plan->named_parameter_count = checker->named_parameters.count;
    for (size_t i = 0; dump && i < checker->instances.count; i++) {
        const struct instance *instance = &checker->instances.items[i];

        buffer_printf(dump, "%s\n", instance->points.items->name);
        if (instance->predicate)
            node_dump(instance->predicate, dump);
        node_dump(instance->body, dump);
    }
    return error;
}

static struct error *lower(const struct checker *checker, struct plan *plan)
{
    CLEANUP(parts_deinit) struct plan_parts parts = {.plan = plan};
    struct arena *arena = checker->arena;
    struct program *programs =
        arena_alloc(arena, (checker->instances.count + 1) * sizeof(*programs));

    VECTOR_PUSH(&parts.spans, (struct span){0});
    VECTOR_EACH (instance, &checker->instances)
        TRY(emit_program(checker, &parts, instance, &programs[plan->program_count++]));
    plan->programs = programs;
    plan->actions = ARENA_ITEMS(arena, &parts.actions);
    plan->action_count = parts.actions.count;
    plan->texts = ARENA_ITEMS(arena, &parts.texts);
    plan->text_count = parts.texts.count;
    plan->spans = ARENA_ITEMS(arena, &parts.spans);
    plan->constants = arena_copy(arena, parts.constants.data, parts.constants.size);
    plan->constants_size = parts.constants.size;
    return NULL;
}

struct error *compile(struct arena *arena, const struct script *script,
                      struct c_definitions *definitions, const struct target *target,
                      const struct compile_options *options, struct plan *plan)
{
    CLEANUP(checker_deinit)
    struct checker checker = {
        .arena = arena,
        .script = script,
        .config = &script->config,
        .definitions = definitions,
        .target = target,
        .options = options,
    };

    *plan = (struct plan){.config = script->config,
                          .map_number_count = MAP_FIRST_OF_SCRIPT,
                          .state_size = sizeof(struct trace_state)};
    TRY(expand_clauses(&checker));
    TRY(declare_maps(&checker));
    TRY(infer_types(&checker, plan));
    TRY(lay_out_maps(&checker, plan));
    TRY(lower(&checker, plan));
    return check_printed_types(plan);
}
