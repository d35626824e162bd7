/* Builtins about the running task and its CPU. */
#include "compile/builtin/builtin.h"

enum {
    COMM_SIZE = 16
};

ir_value emit_task_id(struct emitter *emitter, bool of_process, bool is_global)
{
    const struct target *target = emitter->checker->target;

    if (is_global || !target->pid_namespace_inode) {
        ir_value both = HELPER(get_current_pid_tgid, 0);

        return of_process ? COMPUTE(SHIFT_RIGHT, both, NUMBER(32))
                          : ir_extend(emitter->function, both, 4, false);
    }

    struct value ids = allocate(emitter, NULL, sizeof(struct bpf_pidns_info));

    HELPER(get_ns_current_pid_tgid, NUMBER(target->pid_namespace_device),
           NUMBER(target->pid_namespace_inode), pointer_to(emitter, ids),
           NUMBER(sizeof(struct bpf_pidns_info)));
    return load_word(emitter, part_of(ids, of_process ? offsetof(struct bpf_pidns_info, tgid) : 0,
                                      type_integer(4, false)));
}

static const struct type *check_id(struct checker *checker, struct node *call)
{
    static const char *const namespaces[] = {"curr_ns", "init", NULL};

    meaning(call)->number =
        call->count && check_keyword(checker, call->children[0], namespaces) == 1;
    return type_integer(4, false);
}

static ir_value compute_id(struct emitter *emitter, const struct node *call)
{
    return emit_task_id(emitter, is_call_of(call, "pid"), meaning(call)->number);
}

static ir_value compute_uid(struct emitter *emitter, const struct node *call)
{
    ir_value both = HELPER(get_current_uid_gid, 0);

    return is_call_of(call, "gid") ? COMPUTE(SHIFT_RIGHT, both, NUMBER(32))
                                   : ir_extend(emitter->function, both, 4, false);
}

static const struct type *check_username(struct checker *checker, struct node *call)
{
    (void)checker, (void)call;
    return type_simple(TYPE_USERNAME);
}

static uint32_t kernel_function_id(const struct target *target, const char *name)
{
    struct kernel_function function;

    return kernel_types_find_function(target->kernel, "vmlinux", name, &function) ? function.btf_id
                                                                                  : 0;
}

static const struct type *check_comm(struct checker *checker, struct node *call)
{
    const struct target *target = checker->target;
    uint32_t finder = call->count ? kernel_function_id(target, "bpf_task_from_pid") : 0;

    if (call->count &&
        (!finder || !target->allows_kernel_function(target->self, current_point(checker), finder)))
        return reject(checker, call, "This kernel does not support comm(PID) in %s probes",
                      probe_kind_name(current_point(checker)->kind));
    return type_string(checker->arena, COMM_SIZE);
}

/* NULL without BTF. */
static const struct field *comm_field(const struct target *target)
{
    const struct type *task = kernel_types_find(target->kernel, "struct task_struct");

    return task ? type_find_field(task, "comm") : NULL;
}

/* Two loads take a fraction of the time that the helper takes to copy byte by byte. */
static void load_own_comm(struct emitter *emitter, const struct field *comm, struct value place)
{
    const uint64_t low_bits = UINT64_MAX / 0xff;
    struct value name = allocate(emitter, uint64_type(), COMM_SIZE);
    ir_value task = HELPER(get_current_task_btf, 0), is_open = NUMBER(-1);

    for (uint32_t at = 0; at < COMM_SIZE; at += 8) {
        ir_value word = COMPUTE(
            AND, ir_load(emitter->function, 8, task, (int32_t)(comm->offset + at)), is_open);
        ir_value zeros =
            COMPUTE(AND, COMPUTE(SUBTRACT, word, NUMBER(low_bits)), COMPUTE(XOR, word, NUMBER(-1)));

        /* The lowest bit of `zeros` is the top one of the terminator. All above that goes. */
        zeros = COMPUTE(AND, zeros, NUMBER(low_bits << 7));

        ir_value kept = COMPUTE(XOR, zeros, COMPUTE(SUBTRACT, zeros, NUMBER(1)));

        word = COMPUTE(AND, word, kept);
        store_word(emitter, part_of(name, at, name.type), word);
        /* All ones if the word's last byte is still there. */
        is_open = COMPUTE(SIGNED_SHIFT_RIGHT,
                          COMPUTE(SUBTRACT, NUMBER(0), COMPUTE(SHIFT_RIGHT, word, NUMBER(56))),
                          NUMBER(63));
    }
    copy_bytes(emitter, place, name, COMM_SIZE);
}

static void read_other_comm(struct emitter *emitter, const struct node *call, struct value place)
{
    const struct target *target = emitter->checker->target;
    const struct field *comm = comm_field(target);
    struct ir_function *function = emitter->function;
    ir_label missing = ir_label_new(function), done = ir_label_new(function);
    struct ir_arguments pid = {{emit_word(emitter, call->children[0])}};
    ir_value task = ir_call_kernel(function, kernel_function_id(target, "bpf_task_from_pid"), pid);

    zero_bytes(emitter, place, 0, COMM_SIZE);
    BRANCH(EQUAL, task, NUMBER(0), missing);
    read_string(emitter, place,
                part_of(remote_at(NULL, ir_as_number(function, task), SPACE_KERNEL), comm->offset,
                        place.type),
                NUMBER(COMM_SIZE));
    ir_call_kernel(function, kernel_function_id(target, "bpf_task_release"),
                   (struct ir_arguments){{task}});
    ir_jump(function, done);
    ir_place(function, missing);
    emit_warning(emitter, "No such process");
    copy_bytes(emitter, place, (struct value){.kind = VALUE_TEXT, .text = "N/A"}, sizeof("N/A"));
    ir_place(function, done);
}

static struct value emit_comm(struct emitter *emitter, const struct node *call)
{
    struct value place = result_place(emitter, call);

    /* A probe that runs once is not worth reading BTF for. */
    const struct field *comm =
        emitter->kind > PROBE_TEST ? comm_field(emitter->checker->target) : NULL;

    if (call->count) {
        read_other_comm(emitter, call, place);
    } else if (comm && comm->type->size == COMM_SIZE) {
        load_own_comm(emitter, comm, place);
    } else {
        /* Some kernels, 6.1 among them, leave the bytes after the terminator as they were. */
        zero_bytes(emitter, place, 0, COMM_SIZE);
        HELPER(get_current_comm, pointer_to(emitter, place), NUMBER(COMM_SIZE));
    }
    return place;
}

static const struct type *check_curtask(struct checker *checker, struct node *call)
{
    /* Only declared here, so that BTF is not read unless a field is. */
    const struct type *task = ARENA_NEW(checker->arena, struct type, .kind = TYPE_STRUCT,
                                        .name = "struct task_struct", .alignment = 8);
    struct type *pointer = type_variant(checker->arena, type_pointer(checker->arena, task));

    (void)call;
    pointer->is_trusted = true;
    return pointer;
}

static struct value emit_curtask(struct emitter *emitter, const struct node *call)
{
    bool is_trusted = emitter->instance->needs_trusted_pointers;
    struct value task = word_value(call->type, is_trusted ? HELPER(get_current_task_btf, 0)
                                                          : HELPER(get_current_task, 0));

    task.is_trusted = is_trusted;
    return task;
}

static const struct type *check_ncpus(struct checker *checker, struct node *call)
{
    return fold_typed(checker, call, checker->target->possible_cpus, uint64_type());
}

static const struct type *check_has_cpid(struct checker *checker, struct node *call)
{
    return fold_boolean(checker, call, checker->options->has_child);
}

static ir_value compute_cpid(struct emitter *emitter, const struct node *call)
{
    (void)call;
    if (!emitter->checker->options->has_child)
        emit_warning(emitter, "No child command (`-c`); cpid is zero");
    return load_word(emitter, STATE(child_pid));
}

static const struct type *check_usermode(struct checker *checker, struct node *call)
{
    enum probe_kind kind = current_point(checker)->kind;

    if (!(REGISTER_PROBES & 1U << kind))
        return fold_typed(checker, call, kind <= PROBE_BENCH, type_integer(1, false));
    return type_integer(1, false);
}

static ir_value compute_usermode(struct emitter *emitter, const struct node *call)
{
    const struct target *target = emitter->checker->target;
    int32_t offset;

    (void)call;
    /* On Arm, bits 2 and 3 of the processor state are the exception level: 0 for user space. */
    if (target->find_register(target->self, "pstate", &offset)) {
        ir_value level = COMPUTE(AND, emit_register(emitter, "pstate"), NUMBER(0xc));

        return COMPUTE(SHIFT_RIGHT, COMPUTE(SUBTRACT, level, NUMBER(1)), NUMBER(63));
    }
    /* The low bits of the code segment are the ring: 3 for user space, and 0 for the kernel. */
    return COMPUTE(AND, emit_register(emitter, "cs"), NUMBER(1));
}

#define TASK_FIELD(name, path) \
    "macro " name "() { curtask." path " } macro " name "(task) { task." path " }"

static const struct builtin builtins[] = {
    {.name = "pid",
     .usage = "pid([curr_ns or init])",
     .help = "The process's id, in our PID namespace or in the machine's first",
     .parameters = {PARAMETER_OWN},
     .optional = 1,
     .check = check_id,
     .compute = compute_id},
    {.name = "tid",
     .usage = "tid([curr_ns or init])",
     .help = "The thread's id, likewise",
     .parameters = {PARAMETER_OWN},
     .optional = 1,
     .check = check_id,
     .compute = compute_id},
    {.name = "comm",
     .usage = "comm([pid])",
     .help = "The thread's name, or that of another",
     .parameters = {PARAMETER_NUMBER},
     .optional = 1,
     .check = check_comm,
     .emit = emit_comm},
    {.name = "ppid",
     .usage = "ppid([task])",
     .help = "The parent's id",
     .script = TASK_FIELD("ppid", "real_parent.pid")},
    {.name = "pcomm",
     .usage = "pcomm([task])",
     .help = "The parent's name",
     .script = TASK_FIELD("pcomm", "real_parent.comm")},
    {.name = "leader_tid",
     .usage = "leader_tid([task])",
     .help = "The main thread's id",
     .script = TASK_FIELD("leader_tid", "group_leader.pid")},
    {.name = "leader_comm",
     .usage = "leader_comm([task])",
     .help = "The main thread's name",
     .script = TASK_FIELD("leader_comm", "group_leader.comm")},
    {.name = "uid",
     .usage = "uid",
     .help = "The user's id",
     .result = RESULT_UINT64,
     .compute = compute_uid},
    {.name = "gid",
     .usage = "gid",
     .help = "The group's id",
     .result = RESULT_UINT64,
     .compute = compute_uid},
    {.name = "username",
     .usage = "username",
     .help = "The user, printed by name",
     .check = check_username,
     .compute = compute_uid},
    {.name = "cgroup",
     .usage = "cgroup",
     .help = "The id of the task's cgroup (version 2)",
     .result = RESULT_UINT64,
     .helper = BPF_FUNC_get_current_cgroup_id},
    {.name = "curtask",
     .usage = "curtask",
     .help = "The running `struct task_struct *`",
     .check = check_curtask,
     .emit = emit_curtask},
    {.name = "cpid",
     .usage = "cpid",
     .help = "The id of the command that `-c` runs",
     .result = RESULT_UINT64,
     .compute = compute_cpid},
    {.name = "has_cpid",
     .usage = "has_cpid",
     .help = "Whether there is such a command",
     .check = check_has_cpid},
    {.name = "cpu",
     .usage = "cpu",
     .help = "The CPU's number",
     .result = RESULT_UINT64,
     .helper = BPF_FUNC_get_smp_processor_id},
    {.name = "numaid",
     .usage = "numaid",
     .help = "The CPU's NUMA node",
     .result = RESULT_UINT64,
     .helper = BPF_FUNC_get_numa_node_id},
    {.name = "ncpus",
     .usage = "ncpus",
     .help = "How many CPUs the machine can have",
     .check = check_ncpus},
    {.name = "usermode",
     .usage = "usermode",
     .help = "1 if the probe fired in user space",
     .check = check_usermode,
     .compute = compute_usermode},
    {.name = "rand",
     .usage = "rand",
     .help = "A pseudo-random number of 32 bits",
     .result = RESULT_UINT64,
     .helper = BPF_FUNC_get_prandom_u32},
    {0},
};

const struct builtin_group task_builtins = {"The task and the CPU", builtins};
