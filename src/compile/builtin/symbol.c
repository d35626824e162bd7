/* Builtins for stacks, and for going between addresses and symbols. */
#include "compile/builtin/builtin.h"
#include "compile/stack_id.h"

enum {
    DEFAULT_STACK_LIMIT = 127
};

static const struct type *check_stack(struct checker *checker, struct node *call)
{
    bool is_kernel = is_call_of(call, "kstack");
    struct type *type =
        type_variant(checker->arena, type_simple(is_kernel ? TYPE_KSTACK : TYPE_USTACK));
    size_t next = 0;

    if (is_call_of(call, "dw_ustack") &&
        !check_unstable(checker, call, checker->config->unstable_dw_ustack))
        return NULL;
    type->stack_mode = checker->config->stack_mode;
    type->stack_limit = is_kernel ? DEFAULT_STACK_LIMIT : STACK_DEPTH_LIMIT;
    if (call->count && call->children[0]->kind == NODE_NAME &&
        stack_mode_find(call->children[0]->text, &type->stack_mode))
        next++;
    else if (call->count == 2)
        return reject(checker, call->children[0],
                      "Expected a stack mode: bpftrace, perf, raw or build_id");
    if (next < call->count) {
        if (!check_value(checker, call->children[next]))
            return NULL;

        const struct node *limit = literal_of(call->children[next], NODE_INTEGER);

        if (!limit || limit->number > STACK_DEPTH_LIMIT)
            return reject(checker, call,
                          "%s([int limit]): the limit must be a literal of at most %d", call->text,
                          STACK_DEPTH_LIMIT);
        type->stack_limit = limit->number ? (uint32_t)limit->number : type->stack_limit;
    }
    if (is_kernel && type->stack_mode == STACK_BUILD_ID) {
        warn(checker, call,
             "'build_id' stack mode can only be used for ustack. Falling back to 'raw' mode.");
        type->stack_mode = STACK_RAW;
    }
    return type;
}

static ir_value compute_stack(struct emitter *emitter, const struct node *call)
{
    struct plan *plan = emitter->parts->plan;
    bool is_kernel = call->type->kind == TYPE_KSTACK;
    bool has_registers = (REGISTER_PROBES | PROBES(TRACEPOINT)) & 1U << emitter->kind;
    uint64_t limit = call->type->stack_limit | (is_kernel && !has_registers) << STACK_SKIP_SHIFT;

    *(is_kernel ? &plan->uses_kernel_stacks : &plan->uses_user_stacks) = true;
    return call_library(emitter, is_kernel ? "trace_kernel_stack" : "trace_user_stack",
                        (struct ir_arguments){{emitter->frame->context, NUMBER(limit)}});
}

static const struct type *check_symbol(struct checker *checker, struct node *call)
{
    (void)checker;
    return type_simple(is_call_of(call, "usym") ? TYPE_USYM : TYPE_KSYM);
}

struct value emit_symbol(struct emitter *emitter, const struct node *call, ir_value address)
{
    if (call->type->kind == TYPE_KSYM)
        return word_value(call->type, address);

    struct value place = result_place(emitter, call);

    emitter->parts->plan->uses_user_symbols = true;
    store_word(emitter, part_of(place, offsetof(struct usym_value, address), uint64_type()),
               address);
    store_word(emitter, part_of(place, offsetof(struct usym_value, process), uint64_type()),
               call_library(emitter, "trace_process", (struct ir_arguments){{0}}));
    return place;
}

static struct value emit_symbol_of(struct emitter *emitter, const struct node *call)
{
    return emit_symbol(emitter, call, emit_word(emitter, call->children[0]));
}

static const struct type *check_kaddr(struct checker *checker, struct node *call)
{
    uint64_t address;
    struct error *error = checker->target->find_kernel_symbol(checker->target->self,
                                                              text_argument(call, 0), &address);

    return error ? reject_with(checker, call, error)
                 : fold_typed(checker, call, address, uint64_type());
}

static const struct type *check_uaddr(struct checker *checker, struct node *call)
{
    const struct target *target = checker->target;
    struct user_symbol symbol;
    struct error *error = target->find_user_symbol(target->self, current_point(checker),
                                                   text_argument(call, 0), &symbol);

    if (error)
        return reject_with(checker, call, error);

    bool is_narrow = symbol.size == 1 || symbol.size == 2 || symbol.size == 4;
    const struct type *type =
        type_pointer(checker->arena, type_integer(is_narrow ? (unsigned)symbol.size : 8, false));

    if (!symbol.is_relocated) {
        meaning(call)->number = symbol.address;
        return type;
    }
    if (current_point(checker)->kind == PROBE_URETPROBE &&
        !target->has_feature(target->self, FEATURE_UPROBE_FUNCTION))
        return reject(checker, call,
                      "In a uretprobe, this kernel cannot tell where the file was loaded");
    checker->instance->needs_own_point = true;
    meaning(call)->number = symbol.address - symbol.probe_address;
    meaning(call)->is_relative = true;
    return type;
}

static ir_value compute_uaddr(struct emitter *emitter, const struct node *call)
{
    ir_value number = NUMBER(meaning(call)->number);

    return meaning(call)->is_relative ? COMPUTE(ADD, emit_probe_address(emitter), number) : number;
}

static const struct type *check_cgroupid(struct checker *checker, struct node *call)
{
    uint64_t id;
    struct error *error =
        checker->target->find_cgroup(checker->target->self, text_argument(call, 0), &id);

    return error ? reject_with(checker, call, error) : fold_typed(checker, call, id, uint64_type());
}

static const struct type *check_cgroup_path(struct checker *checker, struct node *call)
{
    (void)checker, (void)call;
    return type_simple(TYPE_CGROUP_PATH);
}

static struct value emit_cgroup_path(struct emitter *emitter, const struct node *call)
{
    ir_value id = emit_word(emitter, call->children[0]);
    struct value place = result_place(emitter, call);

    store_word(emitter, part_of(place, offsetof(struct cgroup_path_value, id), uint64_type()), id);
    store_word(emitter, part_of(place, offsetof(struct cgroup_path_value, filter), uint64_type()),
               NUMBER(add_text(emitter, call->count > 1 ? text_argument(call, 1) : "*")));
    return place;
}

#define STACK                                                                          \
    .parameters = {PARAMETER_OWN, PARAMETER_OWN}, .optional = 2, .check = check_stack, \
    .compute = compute_stack

static const struct builtin builtins[] = {
    {.name = "kstack",
     .usage = "kstack([mode][, limit])",
     .help = "The kernel stack, printed in the mode `bpftrace`, `perf` or `raw`",
     STACK},
    {.name = "ustack",
     .usage = "ustack([mode][, limit])",
     .help = "The user stack, with or without frame pointers; `build_id` is a mode too",
     STACK},
    {.name = "dw_ustack",
     .usage = "dw_ustack([mode][, limit])",
     .help = "The same as `ustack`",
     STACK},
    {.name = "ksym",
     .usage = "ksym(address)",
     .help = "A kernel address, printed as its symbol",
     .parameters = {PARAMETER_NUMBER},
     .check = check_symbol,
     .emit = emit_symbol_of},
    {.name = "sym",
     .usage = "sym(address)",
     .help = "An old spelling of `ksym`",
     .script = "macro sym(address) { ksym(address) }"},
    {.name = "stack",
     .usage = "stack",
     .help = "An old spelling of `kstack`",
     .script = "macro stack() { kstack }"},
    {.name = "usym",
     .usage = "usym(address)",
     .help = "An address in this process, printed as its symbol",
     .parameters = {PARAMETER_NUMBER},
     .check = check_symbol,
     .emit = emit_symbol_of},
    {.name = "kaddr",
     .usage = "kaddr(\"name\")",
     .help = "A kernel symbol's address",
     .parameters = {PARAMETER_TEXT},
     .check = check_kaddr},
    {.name = "percpu_kaddr",
     .usage = "percpu_kaddr(\"name\"[, cpu])",
     .help = "A per-CPU variable's address, or 0 if there is no such CPU",
     .script = "macro percpu_kaddr(name) { percpu_kaddr(name, cpu) }"
               "macro percpu_kaddr(name, number) {"
               "  let $cpu = (uint64)number;"
               "  $cpu < ncpus ? kaddr(name) + *(kaddr(\"__per_cpu_offset\") + 8 * $cpu) : 0"
               "}"},
    {.name = "uaddr",
     .usage = "uaddr(\"name\")",
     .help = "The address of a symbol of the probed file",
     .parameters = {PARAMETER_TEXT},
     .probes = USER_PROBES,
     .check = check_uaddr,
     .compute = compute_uaddr},
    {.name = "cgroupid",
     .usage = "cgroupid(\"path\")",
     .help = "A cgroup's id",
     .parameters = {PARAMETER_TEXT},
     .check = check_cgroupid},
    {.name = "cgroup_path",
     .usage = "cgroup_path(id[, \"filter\"])",
     .help = "A cgroup, printed as its path in the hierarchies that match",
     .parameters = {PARAMETER_NUMBER, PARAMETER_TEXT},
     .optional = 1,
     .check = check_cgroup_path,
     .emit = emit_cgroup_path},
    {0},
};

const struct builtin_group symbol_builtins = {"Stacks and symbols", builtins};
