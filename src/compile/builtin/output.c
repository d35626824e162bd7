/* Builtins that ask user space to print or do something. */
#include "compile/builtin/builtin.h"
#include "lang/format_string.h"

enum {
    DEBUG_ARGUMENT_LIMIT = 3,
    SEQUENCE_ARGUMENT_LIMIT = 12,
    JOIN_COUNT = 16,
    JOIN_SIZE = 1024
};

static bool suits(enum conversion conversion, const struct type *type)
{
    if (conversion == CONVERSION_INTEGER)
        return is_number(type);
    return conversion == CONVERSION_STRING || type->kind == TYPE_BUFFER;
}

const struct type *check_format(struct checker *checker, struct node *call)
{
    SCOPED_ARENA(arena);
    struct format_string format;
    struct error *error = format_string_parse(&arena, text_argument(call, 0), &format);

    if (error)
        return reject_with(checker, call->children[0], error);
    if (format.argument_count != call->count - 1)
        return reject(checker, call, "%s arguments for format string (%zu supplied, %zu expected)",
                      format.argument_count < call->count ? "too many" : "not enough",
                      call->count - 1, format.argument_count);
    for (size_t i = 0; i < format.argument_count; i++) {
        struct node *argument = call->children[i + 1];
        const char *parameter = parameter_text(checker, argument);

        if (parameter && format.pieces[i].conversion == CONVERSION_STRING)
            argument->type = fold_string(checker, argument, parameter);
        if (!suits(format.pieces[i].conversion, argument->type))
            return reject(checker, argument, "unsupported format specifier for type '%s': %s",
                          NAME_OF(argument->type), format.pieces[i].specifier);
    }
    return type_simple(TYPE_VOID);
}

void emit_formatted(struct emitter *emitter, const struct node *call, enum action_kind kind)
{
    emit_event(emitter, (struct action){.kind = kind, .text = text_argument(call, 0)},
               call->children + 1, call->count - 1);
}

/* A pinned iterator outlives us, so the kernel formats what its readers get. */
static const struct type *check_printf(struct checker *checker, struct node *call)
{
    for (size_t i = 1; current_point(checker)->is_pinned && i < call->count; i++)
        if (i > SEQUENCE_ARGUMENT_LIMIT ||
            (!is_number(call->children[i]->type) && call->children[i]->type->kind != TYPE_STRING))
            return reject(
                checker, call->children[i],
                "A pinned iterator can print only integers and strings, up to %d at a time",
                SEQUENCE_ARGUMENT_LIMIT);
    return check_format(checker, call);
}

/* For the kernel's own formatting: a number, or the address of a string. */
static ir_value emit_format_argument(struct emitter *emitter, const struct node *node)
{
    struct value value = emit(emitter, node);

    if (is_word(value.type))
        return load_word(emitter, value);
    return address_of(emitter,
                      in_memory(emitter, value, type_string(emitter->arena, value.type->size + 1)));
}

static void print_to_sequence(struct emitter *emitter, const struct node *call)
{
    struct value format =
        in_memory(emitter, emit(emitter, call->children[0]), call->children[0]->type);
    uint32_t size = 8 * ((uint32_t)call->count - 1);
    struct value words = allocate(emitter, uint64_type(), size);

    for (uint32_t i = 1; i < call->count; i++)
        store_word(emitter, part_of(words, 8 * (i - 1), words.type),
                   emit_format_argument(emitter, call->children[i]));

    /* Every iterator's context starts with its `meta`, and that with its file. */
    ir_value meta = ir_load(emitter->function, 8, emitter->frame->context, 0);

    HELPER(seq_printf, ir_load(emitter->function, 8, meta, 0), pointer_to(emitter, format),
           NUMBER(format.type->size), size ? pointer_to(emitter, words) : NUMBER(0), NUMBER(size));
}

static void perform_printf(struct emitter *emitter, const struct node *call)
{
    if (emitter->instance->points.items->is_pinned)
        print_to_sequence(emitter, call);
    else
        emit_formatted(emitter, call, ACTION_PRINTF);
}

static void perform_formatted(struct emitter *emitter, const struct node *call)
{
    emit_formatted(emitter, call,
                   is_call_of(call, "errorf")  ? ACTION_ERRORF
                   : is_call_of(call, "warnf") ? ACTION_WARNF
                                               : ACTION_CAT);
}

static const struct type *check_debugf(struct checker *checker, struct node *call)
{
    if (call->count > 1 + DEBUG_ARGUMENT_LIMIT)
        return reject(checker, call, "debugf() cannot use more than %d conversion specifiers",
                      DEBUG_ARGUMENT_LIMIT);
    return check_format(checker, call);
}

static void perform_debugf(struct emitter *emitter, const struct node *call)
{
    struct value format =
        in_memory(emitter, emit(emitter, call->children[0]), call->children[0]->type);
    ir_value words[DEBUG_ARGUMENT_LIMIT] = {NUMBER(0), NUMBER(0), NUMBER(0)};

    for (size_t i = 1; i < call->count; i++)
        words[i - 1] = emit_format_argument(emitter, call->children[i]);
    HELPER(trace_printk, pointer_to(emitter, format), NUMBER(format.type->size), words[0], words[1],
           words[2]);
}

static bool is_whole_map(const struct node *node)
{
    return node->kind == NODE_MAP && !node->count;
}

static const struct type *check_print(struct checker *checker, struct node *call)
{
    if (is_whole_map(call->children[0]))
        use_map(checker, call->children[0]);
    else if (call->count > 1)
        return reject(checker, call, "print() takes more arguments only after a whole map");
    else
        check_value(checker, call->children[0]);
    return type_simple(TYPE_VOID);
}

static void perform_print(struct emitter *emitter, const struct node *call)
{
    if (!is_whole_map(call->children[0])) {
        emit_event(emitter, (struct action){.kind = ACTION_PRINT}, call->children, 1);
        return;
    }
    emit_event(emitter,
               (struct action){.kind = ACTION_PRINT_MAP,
                               .map = meaning(call->children[0])->map->planned,
                               .top = number_argument(call, 1, 0),
                               .divisor = number_argument(call, 2, 0),
                               .also_clears = meaning(call)->also_clears},
               NULL, 0);
}

static void perform_time(struct emitter *emitter, const struct node *call)
{
    const char *format = call->count ? text_argument(call, 0) : "%H:%M:%S\n";

    emit_event(emitter, (struct action){.kind = ACTION_TIME, .text = format}, NULL, 0);
}

static void perform_join(struct emitter *emitter, const struct node *call)
{
    struct arena *arena = emitter->arena;
    const struct type *word = uint64_type(), *string = type_string(arena, JOIN_SIZE);
    const struct field fields[] = {{.type = word}, {.type = type_array(arena, string, JOIN_COUNT)}};
    struct value pointers = emit_target(emitter, call->children[0]);
    struct value payload = begin_event(
        emitter,
        (struct action){.kind = ACTION_JOIN,
                        .text = call->count > 1 ? text_argument(call, 1) : " ",
                        .payload = type_compound(arena, TYPE_TUPLE, fields, COUNT_OF(fields))});
    ir_label done = ir_label_new(emitter->function);

    store_word(emitter, part_of(payload, 0, word), NUMBER(0));
    for (uint32_t i = 0; i < JOIN_COUNT; i++) {
        ir_value address = load_word(emitter, part_of(pointers, i * 8, word));
        struct value place = part_of(payload, 8 + i * JOIN_SIZE, string);

        BRANCH(EQUAL, address, NUMBER(0), done);
        read_string(emitter, place, remote_at(string, address, pointers.space), NUMBER(JOIN_SIZE));
        store_word(emitter, part_of(payload, 0, word), NUMBER(i + 1));
    }
    ir_place(emitter->function, done);

    ir_value count = at_most(emitter, load_word(emitter, part_of(payload, 0, word)), JOIN_COUNT);

    send_event(emitter, payload, ACTION_JOIN,
               COMPUTE(ADD, COMPUTE(MULTIPLY, count, NUMBER(JOIN_SIZE)), NUMBER(8)));
}

static void perform_exit(struct emitter *emitter, const struct node *call)
{
    ir_value code = call->count ? emit_word(emitter, call->children[0]) : NUMBER(0);
    ir_label is_later = ir_label_new(emitter->function);

    emitter->needs.exit_check = emitter->kind > PROBE_BENCH && emitter->kind != PROBE_ITERATOR;
    BRANCH(NOT_EQUAL, load_word(emitter, STATE(has_exited)), NUMBER(0), is_later);
    store_word(emitter, STATE(exit_code), code);
    store_word(emitter, STATE(has_exited), NUMBER(1));
    if (emitter->kind != PROBE_ITERATOR) /* which runs to its end, and is all of its script */
        emit_event(emitter, (struct action){.kind = ACTION_EXIT}, NULL, 0);
    ir_place(emitter->function, is_later);
    emit_return(emitter, 0);
}

static void perform_unwatch(struct emitter *emitter, const struct node *call)
{
    const struct field address = {.type = uint64_type()};
    ir_value word = emit_word(emitter, call->children[0]);
    struct value payload = begin_event(
        emitter,
        (struct action){.kind = ACTION_UNWATCH,
                        .payload = type_compound(emitter->arena, TYPE_TUPLE, &address, 1)});

    store_word(emitter, part_of(payload, 0, address.type), word);
    send_event(emitter, payload, ACTION_UNWATCH, NUMBER(8));
}

#define FORMATTED                                                               \
    .parameters = {PARAMETER_TEXT}, .is_variadic = true, .check = check_format, \
    .perform = perform_formatted

static const struct builtin builtins[] = {
    {.name = "printf",
     .usage = "printf(\"format\", ...)",
     .help = "Prints as C does. `%s` takes any value, `%r`, `%rx` and `%rh` a buffer, and `%gr` "
             "GFP flags",
     .parameters = {PARAMETER_TEXT},
     .is_variadic = true,
     .check = check_printf,
     .perform = perform_printf},
    {.name = "print",
     .usage = "print(value) or print(@map[, top[, divisor]])",
     .help = "Prints a value, or a map's largest entries",
     .parameters = {PARAMETER_OWN, PARAMETER_COUNT, PARAMETER_COUNT},
     .optional = 2,
     .check = check_print,
     .perform = perform_print},
    {.name = "warnf",
     .usage = "warnf(\"format\", ...)",
     .help = "Prints a warning with its place in the script",
     FORMATTED},
    {.name = "errorf",
     .usage = "errorf(\"format\", ...)",
     .help = "Prints an error likewise",
     FORMATTED},
    {.name = "debugf",
     .usage = "debugf(\"format\", ...)",
     .help = "Prints up to three values to the kernel's `trace_pipe`",
     .parameters = {PARAMETER_TEXT},
     .is_variadic = true,
     .check = check_debugf,
     .perform = perform_debugf},
    {.name = "cat",
     .usage = "cat(\"format\", ...)",
     .help = "Prints the file of that name",
     FORMATTED},
    {.name = "time",
     .usage = "time([\"format\"])",
     .help = "Prints the time at which user space gets to it",
     .parameters = {PARAMETER_TEXT},
     .optional = 1,
     .perform = perform_time},
    {.name = "join",
     .usage = "join(strings[, \"separator\"])",
     .help = "Prints the first 16 of an array of `char *`, such as `argv`",
     .parameters = {PARAMETER_ADDRESS, PARAMETER_TEXT},
     .optional = 1,
     .perform = perform_join},
    {.name = "exit",
     .usage = "exit([status])",
     .help = "Leaves the probe, and ends the script",
     .parameters = {PARAMETER_NUMBER},
     .optional = 1,
     .perform = perform_exit},
    {.name = "assert",
     .usage = "assert(condition, message)",
     .help = "Exits with an error unless it holds",
     .script = "macro assert(condition, message) {"
               "  if (!condition) { errorf(\"assert failed: %s\", message); exit(1); }"
               "}"},
    {.name = "unwatch",
     .usage = "unwatch(address)",
     .help = "Removes the watchpoint there",
     .parameters = {PARAMETER_NUMBER},
     .perform = perform_unwatch},
    {0},
};

const struct builtin_group output_builtins = {"Output and control", builtins};
