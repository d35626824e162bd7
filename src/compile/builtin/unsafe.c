/* Builtins that change the system, and need --unsafe. */
#include "compile/builtin/builtin.h"

#include <signal.h>

#define SIGNALLING_PROBES                                                                      \
    (PROBES(KPROBE) | PROBES(KRETPROBE) | USER_PROBES | PROBES(TRACEPOINT) | PROBES(PROFILE) | \
     PROBES(FENTRY) | PROBES(FEXIT) | PROBES(RAW_TRACEPOINT))

static void perform_system(struct emitter *emitter, const struct node *call)
{
    emit_formatted(emitter, call, ACTION_SYSTEM);
}

static uint64_t signal_number(const char *name)
{
    name += strncasecmp(name, "SIG", 3) ? 0 : 3;
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && !strcasecmp(sigabbrev_np(number), name))
            return (uint64_t)number;
    return strcasecmp(name, "IO") ? 0 : SIGIO;
}

static const struct type *check_signal(struct checker *checker, struct node *call)
{
    const struct node *signal = resolved(call->children[0]);

    meaning(call)->number =
        signal->kind == NODE_STRING ? signal_number(signal->text) : signal->number;
    if (signal->kind == NODE_STRING && !meaning(call)->number)
        return reject(checker, call->children[0], "%s is not a valid signal", signal->text);
    if (signal->kind != NODE_STRING && (signal->type->kind != TYPE_INTEGER ||
                                        (is_literal(signal) && signal->number - 1 >= NSIG - 1)))
        return reject(checker, call,
                      "%s() accepts a string literal or an integer between 1 and %d (inclusive)",
                      call->text, NSIG - 1);
    return type_simple(TYPE_VOID);
}

static void perform_signal(struct emitter *emitter, const struct node *call)
{
    ir_value signal = is_literal(call->children[0]) ? NUMBER(meaning(call)->number)
                                                    : emit_word(emitter, call->children[0]);

    if (is_call_of(call, "signal"))
        report_failure(emitter, "send_signal", HELPER(send_signal, signal));
    else
        report_failure(emitter, "send_signal_thread", HELPER(send_signal_thread, signal));
}

static void perform_override(struct emitter *emitter, const struct node *call)
{
    HELPER(override_return, emitter->frame->context, emit_word(emitter, call->children[0]));
}

static ir_value compute_write_user(struct emitter *emitter, const struct node *call)
{
    const struct node *literal = literal_of(call->children[2], NODE_INTEGER);
    uint64_t capacity = literal && literal->number && literal->number < VALUE_SIZE_LIMIT
                            ? literal->number
                            : emitter->checker->config->max_strlen;
    ir_value address = emit_word(emitter, call->children[0]);
    struct value source = emit_target(emitter, call->children[1]);
    ir_value length = emit_word(emitter, call->children[2]);
    struct value bytes = allocate(emitter, NULL, (uint32_t)capacity);
    ir_label refused = ir_label_new(emitter->function);

    /* Writing only a part would be worse than writing nothing. */
    zero_bytes(emitter, bytes, 0, (uint32_t)capacity);
    BRANCH(ABOVE_OR_EQUAL, COMPUTE(SUBTRACT, length, NUMBER(1)), NUMBER(capacity), refused);
    if (source.kind == VALUE_REMOTE)
        BRANCH(NOT_EQUAL,
               HELPER(probe_read, pointer_to(emitter, bytes), at_most(emitter, length, capacity),
                      address_of(emitter, source)),
               NUMBER(0), refused);
    else
        copy_bytes(emitter, bytes, source,
                   source.type->size < capacity ? source.type->size : (uint32_t)capacity);
    length = COMPUTE(ADD, at_most(emitter, COMPUTE(SUBTRACT, length, NUMBER(1)), capacity - 1),
                     NUMBER(1));
    BRANCH(NOT_EQUAL, HELPER(probe_write_user, address, pointer_to(emitter, bytes), length),
           NUMBER(0), refused);
    return unless_jumped(emitter, refused);
}

#define SIGNALS                                                                    \
    .parameters = {PARAMETER_ANY}, .is_unsafe = true, .probes = SIGNALLING_PROBES, \
    .check = check_signal, .perform = perform_signal

static const struct builtin builtins[] = {
    {.name = "system",
     .usage = "system(\"format\", ...)",
     .help = "Runs a shell command, and prints what it wrote",
     .parameters = {PARAMETER_TEXT},
     .is_variadic = true,
     .is_unsafe = true,
     .check = check_format,
     .perform = perform_system},
    {.name = "signal",
     .usage = "signal(number or \"name\")",
     .help = "Signals the running process",
     SIGNALS},
    {.name = "signal_thread",
     .usage = "signal_thread(number or \"name\")",
     .help = "Signals the running thread",
     SIGNALS},
    {.name = "override",
     .usage = "override(result)",
     .help = "Makes a kernel function that allows error injection return at once",
     .parameters = {PARAMETER_NUMBER},
     .is_unsafe = true,
     .probes = PROBES(KPROBE),
     .perform = perform_override},
    {.name = "write_user",
     .usage = "write_user(to, from, length)",
     .help = "Writes to the running process's memory, and says whether it could",
     .parameters = {PARAMETER_NUMBER, PARAMETER_ADDRESS, PARAMETER_NUMBER},
     .is_unsafe = true,
     .acts = true,
     .result = RESULT_BOOL,
     .compute = compute_write_user},
    {0},
};

const struct builtin_group unsafe_builtins = {"With `--unsafe`", builtins};
