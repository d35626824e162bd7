/* The kernel half of the BPF sampler. SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "sample/kernel/copy.h"
#include "sample/kernel/walk.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    PID_LEVEL_LIMIT = 33
};

/* The number of a `struct pid` in hotline's PID namespace, or 0 if it is outside. */
__noinline int visible_id(__u64 pid_address)
{
    const struct pid *pid = (const void *)pid_address;

    if (!settings.pid_namespace)
        return 0;

    const char *numbers = __builtin_preserve_access_index((const char *)&pid->numbers);
    __u32 deepest = BPF_CORE_READ(pid, level);

    for (__u32 level = 1; level < PID_LEVEL_LIMIT && level <= deepest; level++) {
        const struct upid *id =
            (const void *)(numbers + (__u64)level * bpf_core_type_size(struct upid));

        if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(id, nr);
    }
    return 0;
}

/* The same for a task's process. */
SHARED_INLINE int visible_pid(__u64 task_address)
{
    const struct task_struct *task = (const void *)task_address;

    return settings.pid_namespace ? visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
                                  : BPF_CORE_READ(task, tgid);
}

SHARED_INLINE __u64 *member_word(struct bpf_shared *shared, __u32 pid)
{
    return &shared->members[pid / 64 & (PID_LIMIT / 64 - 1)];
}

SHARED_INLINE int is_member(struct bpf_shared *shared, __u32 pid)
{
    return *member_word(shared, pid) >> pid % 64 & 1;
}

/* Every new process overwrites the bit of its pid, so an exit need not clear it. */
SEC("raw_tp/sched_process_fork")
int hotline_fork(struct bpf_raw_tracepoint_args *context)
{
    struct bpf_shared *shared = entry_of(&shared_map, 0);
    __u32 parent = visible_pid(context->args[0]);
    __u32 child = visible_pid(context->args[1]);

    if (!shared || !child)
        return 0;
    if (is_member(shared, parent))
        __sync_fetch_and_or(member_word(shared, child), 1ULL << child % 64);
    else
        __sync_fetch_and_and(member_word(shared, child), ~(1ULL << child % 64));
    return 0;
}

enum {
    NOT_SAMPLED = -1
};

/* Returns the current task's pid, or NOT_SAMPLED. */
__noinline int pid_to_sample(void)
{
    struct bpf_shared *shared = entry_of(&shared_map, 0);

    if (!shared || !shared->is_sampling)
        return NOT_SAMPLED;

    __u32 pid = settings.pid_namespace ? (__u32)visible_pid(bpf_get_current_task())
                                       : bpf_get_current_pid_tgid() >> 32;

    return settings.tasks != SAMPLE_MEMBERS || is_member(shared, pid) ? (int)pid : NOT_SAMPLED;
}

/* Takes a slot and starts a sample in it. Returns the slot, or one that has no scratch. */
__noinline int begin_sample(__u32 pid, __u32 event, __u64 period)
{
    struct bpf_cpu *cpu = entry_of(&cpus_map, bpf_get_smp_processor_id());
    __u32 slot = 0;

    if (!cpu)
        return SCRATCH_SLOT_LIMIT;
    while (slot < settings.slot_count &&
           __sync_fetch_and_or(&cpu->busy_slots, 1ULL << slot) >> slot & 1)
        slot++;

    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return SCRATCH_SLOT_LIMIT;
    scratch->sample =
        (struct bpf_sample){.slot = slot, .event = event, .period = period, .pid = pid};
    scratch->sample.tid = settings.pid_namespace ? pid : (__u32)bpf_get_current_pid_tgid();
    bpf_get_current_comm(scratch->sample.name, sizeof(scratch->sample.name));
    return (int)slot;
}

/* Returns whether user space has to finish the walk. */
__noinline int add_user_frames(__u32 slot)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch || !task->mm || task->flags & (PF_KTHREAD | PF_IO_WORKER))
        return 0;

    struct bpf_sample *sample = &scratch->sample;

    sample->flags = SAMPLE_HAS_USER;
    if (BPF_CORE_READ_BITFIELD(task, in_execve))
        sample->flags |= SAMPLE_IN_EXEC;
    sample->exec_id = task->self_exec_id;
    bpf_probe_read_kernel(scratch->task_registers, sizeof(scratch->task_registers),
                          (const void *)bpf_task_pt_regs(task));
    if (!sample->pid) {
        sample->cut = CUT_OTHER_NAMESPACE;
        return 0;
    }

    int outcome = walk_user_stack(slot);

    if (outcome != WALK_NEEDS_HELP) {
        sample->cut = outcome;
        return 0;
    }
    sample->flags |= SAMPLE_HANDED_OVER;
    sample->cut = CUT_FOREIGN_ABI;
    return arch_task_is_native(scratch->task_registers);
}

SHARED_INLINE void add_kernel_frames(void *context, struct scratch *scratch)
{
    long size = bpf_get_stack(context, scratch->frames, KERNEL_DEPTH_LIMIT * sizeof(__u64), 0);

    scratch->sample.kernel_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
}

/* Returns the size of the message in the scratch. */
__noinline int seal_sample(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    __u64 count = (__u64)scratch->sample.kernel_count + scratch->sample.user_count;

    OPAQUE(count);
    if (count > FRAME_CAPACITY)
        return 0;
    if (scratch->sample.flags & SAMPLE_HANDED_OVER) {
        *(struct unwind_state *)&scratch->frames[count] = scratch->state;
        count += sizeof(struct unwind_state) / sizeof(__u64);
    }
    return (int)(sizeof(struct bpf_sample) + count * sizeof(__u64));
}

#include "sample/kernel/ask_python.h"

/* Returns whether the sample was sent. */
SHARED_INLINE int finish_sample(void *context, struct python_reader *python, __u32 slot,
                                int is_in_kernel)
{
    struct copy copy = {context, entry_of(&scratch_map, slot),
                        entry_of(&cpus_map, bpf_get_smp_processor_id())};
    struct scratch *scratch = copy.scratch;

    if (!scratch || !copy.cpu)
        return 0;
    if (is_in_kernel)
        add_kernel_frames(context, scratch);
    if (add_user_frames(slot))
        send_stack(&copy);
    scratch->sample.copied = copy.cpu->copied;

    __u64 size = ask_python(context, python, scratch, (__u32)seal_sample(slot));

    OPAQUE(size);

    int is_sent =
        size <= sizeof(scratch->sample) + sizeof(scratch->frames) &&
        bpf_perf_event_output(context, &output_map, BPF_F_CURRENT_CPU, &scratch->sample, size) == 0;

    __sync_fetch_and_and(&copy.cpu->busy_slots, ~(1ULL << slot));
    return is_sent;
}

__noinline int count_lost(__u32 event)
{
    struct bpf_shared *shared = entry_of(&shared_map, 0);

    if (shared)
        __sync_fetch_and_add(&shared->lost[event & (SAMPLED_EVENT_LIMIT - 1)], 1);
    return 0;
}

#include "sample/kernel/waits.h"

/* The start of `struct bpf_perf_event_data`, whose own header needs the host's. */
struct overflow {
    __u64 registers[ARCH_TASK_WORDS];
    __u64 period;
};

SEC("perf_event")
int hotline_sample(struct overflow *context)
{
    int is_idle = (__u32)bpf_get_current_pid_tgid() == 0;
    int pid = is_idle ? NOT_SAMPLED : pid_to_sample();

    if (pid == NOT_SAMPLED)
        return 0;

    __u32 event = bpf_get_attach_cookie(context);
    __u64 period = settings.weighs_running ? take_running_time(context->period) : context->period;

    if (!finish_sample(context, &python_sample, begin_sample(pid, event, period),
                       arch_is_kernel_address(context->registers[ARCH_TASK_PC])))
        count_lost(event);
    return 0;
}

/* This runs for every task. It returns 1 so that other users of the tracepoint see it too. */
SEC("tracepoint")
int hotline_tracepoint(void *context)
{
    struct bpf_cpu *cpu = entry_of(&cpus_map, bpf_get_smp_processor_id());
    __u32 event = bpf_get_attach_cookie(context) & (SAMPLED_EVENT_LIMIT - 1);
    __u64 period = settings.tracepoint_period;
    int pid = pid_to_sample();

    if (!cpu || pid == NOT_SAMPLED ||
        (settings.tasks == SAMPLE_CGROUP && bpf_current_task_under_cgroup(&cgroup_map, 0) != 1) ||
        (__sync_fetch_and_add(&cpu->tracepoint_hits[event], 1) + 1) % period != 0)
        return 1;
    if (!finish_sample(context, &python_event, begin_sample(pid, event, period), 1))
        count_lost(event);
    return 1;
}
