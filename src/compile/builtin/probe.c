/* Builtins about the probe that fired: its name, arguments, result and registers. */
#include "compile/builtin/builtin.h"

#define NAMED_ARGUMENT_PROBES                                                       \
    (PROBES(TRACEPOINT) | PROBES(RAW_TRACEPOINT) | PROBES(FENTRY) | PROBES(FEXIT) | \
     PROBES(UPROBE) | PROBES(ITERATOR))

static struct value context_word(int32_t offset)
{
    return (struct value){.kind = VALUE_CONTEXT, .type = uint64_type(), .offset = offset};
}

ir_value emit_register(struct emitter *emitter, const char *name)
{
    const struct target *target = emitter->checker->target;
    int32_t offset = 0;

    target->find_register(target->self, name, &offset);
    return load_word(emitter, context_word(offset));
}

static const struct type *check_reg(struct checker *checker, struct node *call)
{
    int32_t offset;

    if (!checker->target->find_register(checker->target->self, text_argument(call, 0), &offset))
        return reject(checker, call, "'%s' is not a valid register on this architecture",
                      text_argument(call, 0));
    return uint64_type();
}

static ir_value compute_reg(struct emitter *emitter, const struct node *call)
{
    return emit_register(emitter, text_argument(call, 0));
}

static const struct type *check_args(struct checker *checker, struct node *call)
{
    struct arguments *arguments = &meaning(call)->arguments;
    struct error *error = arguments->items
                              ? NULL
                              : checker->target->named_arguments(checker->target->self,
                                                                 current_point(checker), arguments);

    checker->instance->needs_own_point = true;
    if (error)
        return reject_with(checker, call, error);

    SCOPED_FREE struct field *fields = xcalloc(arguments->count + 1, sizeof(*fields));

    for (size_t i = 0; i < arguments->count; i++)
        fields[i] =
            (struct field){.name = arguments->items[i].name,
                           .type = stored_type(checker, arguments->items[i].type, STORAGE_MEMORY)};

    struct type *type = type_variant(
        checker->arena, type_compound(checker->arena, TYPE_STRUCT, fields, arguments->count));

    type->name = arena_printf(checker->arena, "struct %s_args", current_point(checker)->name);
    return type;
}

static struct value emit_args(struct emitter *emitter, const struct node *call)
{
    const struct arguments *arguments = &meaning(call)->arguments;
    const struct field *fields = type_members(call->type)->fields;
    struct value place = result_place(emitter, call);

    zero_bytes(emitter, place, 0, call->type->size);
    for (size_t i = 0; i < arguments->count; i++)
        store_value(emitter, part_of(place, fields[i].offset, fields[i].type),
                    emit_argument(emitter, &arguments->items[i]));
    return place;
}

static const struct type *check_ctx(struct checker *checker, struct node *call)
{
    unsigned kind = 1U << current_point(checker)->kind;
    const struct type *layout = NULL;

    if (kind & PROBES(ITERATOR))
        return check_args(checker, call);
    if (kind & REGISTER_PROBES)
        layout = find_type(checker, kind & SAMPLING_PROBES ? "struct bpf_perf_event_data"
                                                           : "struct pt_regs");
    meaning(call)->is_context = true;
    return type_pointer(checker->arena, layout ? layout : type_simple(TYPE_VOID));
}

static struct value emit_ctx(struct emitter *emitter, const struct node *call)
{
    if (!meaning(call)->is_context)
        return emit_args(emitter, call);
    return word_value(call->type, address_of(emitter, context_word(0)));
}

static const struct type *check_numbered(struct checker *checker, struct node *call)
{
    bool is_on_stack = is_call_of(call, "sarg"),
         is_usdt = current_point(checker)->kind == PROBE_USDT;
    unsigned long number = strtoul(call->text + strlen(meaning(call)->builtin->name), NULL, 10);
    struct argument argument;

    if (number > UINT8_MAX)
        return reject(checker, call, "No probe has so many arguments");
    if (is_on_stack) {
        number += checker->target->register_arguments;
        warn(checker, call, "%s is an old spelling: write arg%lu", call->text, number);
    }
    checker->instance->needs_own_point |= is_usdt;

    struct error *error = checker->target->numbered_argument(
        checker->target->self, current_point(checker), (unsigned)number, &argument);

    if (error)
        return reject_with(checker, call, error);
    meaning(call)->argument = arena_copy(checker->arena, &argument, sizeof(argument));
    return type_integer(8, is_usdt);
}

static ir_value compute_numbered(struct emitter *emitter, const struct node *call)
{
    struct value argument = emit_argument(emitter, meaning(call)->argument);

    if (!is_word(argument.type))
        argument.type = uint64_type();
    return load_word(emitter, argument);
}

static const struct type *check_retval(struct checker *checker, struct node *call)
{
    struct argument result;
    struct error *error =
        checker->target->result(checker->target->self, current_point(checker), &result);

    checker->instance->needs_own_point |= current_point(checker)->kind == PROBE_FEXIT;
    if (error)
        return reject_with(checker, call, error);
    meaning(call)->argument = arena_copy(checker->arena, &result, sizeof(result));
    return result.type;
}

static struct value emit_retval(struct emitter *emitter, const struct node *call)
{
    return fetch(emitter, emit_argument(emitter, meaning(call)->argument));
}

/* One program can serve many points by looking up its name, where the kernel says which fired. */
static bool can_look_up_name(struct checker *checker)
{
    const struct instance *instance = checker->instance;
    unsigned with_cookies = PROBES(TRACEPOINT) | PROBES(KPROBE) | PROBES(KRETPROBE) | USER_PROBES;

    return instance->points.count > 1 && !instance->needs_own_point && !checker->comptime_depth &&
           with_cookies & 1U << instance->points.items->kind &&
           checker->target->has_feature(checker->target->self, FEATURE_ATTACH_COOKIE);
}

static uint32_t name_size(const struct attach_points *points)
{
    size_t longest = 0;

    for (size_t i = 0; i < points->count; i++)
        if (strlen(points->items[i].name) > longest)
            longest = strlen(points->items[i].name);
    return padded((uint32_t)longest + 1);
}

static const struct type *check_probe(struct checker *checker, struct node *call)
{
    if (can_look_up_name(checker))
        return type_string(checker->arena, name_size(&checker->instance->points));
    checker->instance->needs_own_point = true;
    return fold_string(checker, call, current_point(checker)->name);
}

static void fill_names(const void *owner, uint8_t *table)
{
    const struct attach_points *points = owner;
    size_t size = name_size(points);

    for (size_t i = 0; i < points->count; i++)
        memcpy(table + i * size, points->items[i].name, strlen(points->items[i].name) + 1);
}

static struct value emit_probe(struct emitter *emitter, const struct node *call)
{
    const struct attach_points *points = &emitter->instance->points;
    ir_value index = HELPER(get_attach_cookie, emitter->frame->context);

    return table_entry(
        emitter, constant_table(emitter, points, points->count * call->type->size, fill_names),
        call->type, at_most(emitter, index, points->count - 1));
}

static const struct type *check_probetype(struct checker *checker, struct node *call)
{
    enum probe_kind kind = current_point(checker)->kind;

    return fold_string(checker, call, kind <= PROBE_SELF ? "special" : probe_kind_name(kind));
}

static const struct type *check_func(struct checker *checker, struct node *call)
{
    const struct attach_point *point = current_point(checker);

    if (point->kind == PROBE_URETPROBE && point->function &&
        !checker->target->has_feature(checker->target->self, FEATURE_UPROBE_FUNCTION)) {
        checker->instance->needs_own_point = true;
        return fold_string(checker, call, point->function);
    }
    return type_simple(USER_PROBES & 1U << point->kind ? TYPE_USYM : TYPE_KSYM);
}

ir_value emit_probe_address(struct emitter *emitter)
{
    unsigned elsewhere = PROBES(KRETPROBE) | PROBES(URETPROBE) | PROBES(FENTRY) | PROBES(FEXIT);

    if (elsewhere & 1U << emitter->kind)
        return HELPER(get_func_ip, emitter->frame->context);
    return emit_register(emitter, "ip");
}

static struct value emit_func(struct emitter *emitter, const struct node *call)
{
    return emit_symbol(emitter, call, emit_probe_address(emitter));
}

static const struct builtin builtins[] = {
    {.name = "probe",
     .usage = "probe",
     .help = "The probe's full name",
     .check = check_probe,
     .emit = emit_probe},
    {.name = "probetype",
     .usage = "probetype",
     .help = "Its provider's name, or `special` for begin, end and self",
     .check = check_probetype},
    {.name = "func",
     .usage = "func",
     .help = "The function that is probed",
     .probes = REGISTER_PROBES | PROBES(FENTRY) | PROBES(FEXIT),
     .check = check_func,
     .emit = emit_func},
    {.name = "args",
     .usage = "args",
     .help = "The arguments by name, as `-lv` lists them",
     .probes = NAMED_ARGUMENT_PROBES,
     .check = check_args,
     .emit = emit_args},
    {.name = "arg",
     .usage = "arg0, arg1, ...",
     .help = "The arguments by position, as integers",
     .is_numbered = true,
     .probes = PROBES(KPROBE) | PROBES(UPROBE) | PROBES(USDT) | PROBES(RAW_TRACEPOINT),
     .check = check_numbered,
     .compute = compute_numbered},
    {.name = "sarg",
     .usage = "sarg0, sarg1, ...",
     .help = "An old spelling of `arg6` and on",
     .is_numbered = true,
     .probes = PROBES(KPROBE) | PROBES(UPROBE),
     .check = check_numbered,
     .compute = compute_numbered},
    {.name = "retval",
     .usage = "retval",
     .help = "What the function returned",
     .probes = PROBES(KRETPROBE) | PROBES(URETPROBE) | PROBES(FEXIT),
     .check = check_retval,
     .emit = emit_retval},
    {.name = "reg",
     .usage = "reg(\"name\")",
     .help = "A register's value",
     .parameters = {PARAMETER_TEXT},
     .probes = REGISTER_PROBES,
     .check = check_reg,
     .compute = compute_reg},
    {.name = "ctx",
     .usage = "ctx",
     .help = "What the kernel hands the program; an iterator's object",
     .check = check_ctx,
     .emit = emit_ctx},
    {0},
};

const struct builtin_group probe_builtins = {"The probe", builtins};
