/* Times every wait from the scheduler's tracepoints. It is a part of sampler.bpf.c.
 *
 * A stack costs several switches' worth of time, so threads and CPUs have an allowance of them.
 * Past that, short waits are sampled. Where the kernel has `sched_exit_tp`, which runs in a thread
 * as it resumes, that is by time, once the wait's length is known. Elsewhere it is by lot. */
#pragma once

enum {
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_NOLOAD = 0x400,
    PF_EXITING = 0x4,

    /* An allowance is one stack in so long, and a burst's worth may be spent ahead. */
    THREAD_STACK_NS = 100000000,
    THREAD_BURST_NS = 1000000000,
    CPU_STACK_NS = 1000000,
    CPU_BURST_NS = 500000000,

    SHORTEST_QUANTUM_NS = 1 << 18,
    TOP_LEVEL = 9, /* at which half a quantum is LONG_WAIT_NS */
    WINDOW_NS = 50000000,
    /* Sampling by time keeps totals exact, so it can do with fewer stacks. */
    WINDOW_STACKS_BY_LOT = 200,
    WINDOW_STACKS_BY_TIME = 50,
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct bpf_thread));
} threads_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct bpf_cpu_waits));
} cpu_waits_map SEC(".maps");

SHARED_INLINE __u32 visible_tid(__u64 task_address)
{
    const struct task_struct *task = (const void *)task_address;

    return settings.pid_namespace ? visible_id((__u64)BPF_CORE_READ(task, thread_pid))
                                  : BPF_CORE_READ(task, pid);
}

SHARED_INLINE __u32 current_tid(void)
{
    return settings.pid_namespace ? visible_tid(bpf_get_current_task())
                                  : (__u32)bpf_get_current_pid_tgid();
}

/* The current task's pid if it is the target's, or else 0. */
SHARED_INLINE __u32 target_pid(void)
{
    int pid = pid_to_sample();

    if (pid == NOT_SAMPLED ||
        (settings.tasks == SAMPLE_CGROUP && bpf_current_task_under_cgroup(&cgroup_map, 0) != 1))
        return 0;
    return pid;
}

__noinline int add_thread(__u32 pid, __u32 tid, __u32 state)
{
    struct bpf_thread thread = {.since_ns = bpf_ktime_get_ns(),
                                .credit_ns = bpf_get_prandom_u32() % SHORTEST_QUANTUM_NS,
                                .pid = pid,
                                .state = state};

    if (bpf_map_update_elem(&threads_map, &tid, &thread, BPF_ANY) != 0)
        count_lost(WAIT_EVENT);
    return 0;
}

SHARED_INLINE __u64 running_time(const struct bpf_thread *thread, __u64 now)
{
    int is_running = thread->state == WAIT_NONE || thread->state == WAIT_UNKNOWN;

    return thread->ran_ns + (is_running && now > thread->since_ns ? now - thread->since_ns : 0);
}

/* For the current thread. If it still seems to wait, the end of that was never reported. */
SHARED_INLINE void check_is_running(const struct bpf_thread *thread)
{
    if (thread->state != WAIT_NONE && thread->state != WAIT_UNKNOWN)
        count_lost(WAIT_EVENT);
}

/* A timer's sample stands for all that its thread has run since the last, so that none is missed.
 */
SHARED_INLINE __u64 take_running_time(__u64 period)
{
    struct bpf_thread *thread = entry_of(&threads_map, current_tid());

    if (!thread)
        return period;

    __u64 now = bpf_ktime_get_ns();

    check_is_running(thread);
    period = running_time(thread, now);
    thread->since_ns = now;
    thread->ran_ns = 0;
    thread->state = WAIT_NONE;
    return period;
}

SHARED_INLINE int spend(__u64 *allowed_ns, __u64 now, __u64 cost_ns, __u64 burst_ns)
{
    if (*allowed_ns > now + burst_ns)
        return 0;
    *allowed_ns = (*allowed_ns > now ? *allowed_ns : now) + cost_ns;
    return 1;
}

/* Counts a stack beyond the allowances, and keeps those to so many a window. */
SHARED_INLINE void pace(struct bpf_cpu_waits *cpu, struct bpf_shared *shared, __u64 now)
{
    int is_over = now - cpu->window_ns > WINDOW_NS;
    __u32 most = shared->takes_late_stacks ? WINDOW_STACKS_BY_TIME : WINDOW_STACKS_BY_LOT;

    shared->thinned_ns = now;
    if (++cpu->sampled < most && !is_over)
        return;
    if (!is_over && cpu->level < TOP_LEVEL)
        cpu->level++;
    else if (cpu->sampled < most / 3 && cpu->level > 0)
        cpu->level--;
    cpu->window_ns = now;
    cpu->sampled = 0;
}

SHARED_INLINE __u16 state_after_switch(const struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    __u32 state = context->args[3];

    if ((__u8)context->args[0] || !state)
        return WAIT_CPU;
    if (BPF_CORE_READ_BITFIELD(task, in_iowait) ||
        (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
        return WAIT_IO;
    return WAIT_SLEEP;
}

/* Returns the current task's pid if its stack is to be taken, or else 0. */
__noinline int begin_wait(__u32 state, __u64 now)
{
    struct bpf_cpu_waits *cpu = entry_of(&cpu_waits_map, 0);
    struct bpf_shared *shared = entry_of(&shared_map, 0);
    __u32 tid = current_tid();

    if (!cpu || !shared || !tid)
        return 0;

    __u32 pid = target_pid();

    if (!pid) {
        if (settings.tasks == SAMPLE_CGROUP && entry_of(&threads_map, tid))
            bpf_map_delete_elem(&threads_map, &tid);
        return 0;
    }

    struct bpf_thread *thread = entry_of(&threads_map, tid);

    if (!thread && !(bpf_get_current_task_btf()->flags & PF_EXITING)) {
        add_thread(pid, tid, WAIT_NONE);
        thread = entry_of(&threads_map, tid);
    }
    if (!thread)
        return 0;
    check_is_running(thread);
    thread->ran_ns = running_time(thread, now);
    thread->since_ns = now;
    thread->woken_ns = 0;
    thread->state = state;

    /* In a flood, the CPU's allowance would go to waits that sampling by time covers anyway. */
    int is_flooded =
        shared->takes_late_stacks && cpu->level && now - cpu->window_ns < 2 * WINDOW_NS;

    thread->odds = spend(&thread->allowed_ns, now, THREAD_STACK_NS, THREAD_BURST_NS) ||
                   (!is_flooded && spend(&cpu->allowed_ns, now, CPU_STACK_NS, CPU_BURST_NS));
    if (!thread->odds && !shared->takes_late_stacks) {
        __u32 odds = 2U << (cpu->level & 15);

        if (!(bpf_get_prandom_u32() & (odds - 1))) {
            thread->odds = odds;
            pace(cpu, shared, now);
        }
    }
    return thread->odds ? (int)pid : 0;
}

/* What a short wait stands for, or 0 if it is not sampled. The quantum varies so that it cannot
 * fall into step with the program. */
SHARED_INLINE __u64 weigh_by_time(struct bpf_thread *thread, __u64 length, __u64 quantum)
{
    thread->credit_ns -= (__s64)length;
    if (thread->credit_ns >= 0)
        return 0;

    __u64 weight = quantum / 2 + (bpf_get_prandom_u32() & (quantum - 1));

    thread->credit_ns += (__s64)weight;
    return weight;
}

enum wait_report {
    REPORT_NOTHING,
    REPORT_NOW,
    REPORT_WITH_STACK
};

/* Describes the wait in the CPU's `owed`, unless there is nothing to report. */
__noinline int end_wait(__u32 tid, __u64 now)
{
    struct bpf_thread *thread = entry_of(&threads_map, tid);

    if (!thread || thread->state == WAIT_NONE)
        return REPORT_NOTHING;

    struct bpf_cpu_waits *cpu = entry_of(&cpu_waits_map, 0);
    struct bpf_shared *shared = entry_of(&shared_map, 0);

    if (!cpu || !shared)
        return REPORT_NOTHING;

    __u64 since = thread->since_ns;
    __u64 length = now > since ? now - since : 0;
    __u16 state = thread->state;
    int is_late = !thread->odds && shared->takes_late_stacks;
    __u64 quantum = (__u64)SHORTEST_QUANTUM_NS << (cpu->level & 15);
    __u64 weight = 0;

    thread->since_ns = now;
    thread->state = WAIT_NONE;
    if (thread->odds != 1 && state < WAIT_FIRST_CPU) {
        if (length < (is_late ? quantum / 2 : LONG_WAIT_NS)) {
            weight = is_late ? weigh_by_time(thread, length, quantum) : length * thread->odds;
            if (!weight)
                return REPORT_NOTHING;
        }
        if (is_late)
            pace(cpu, shared, now);
    }
    cpu->owed = (struct bpf_wait){MESSAGE_WAIT,     state, thread->pid, tid, 0, since,
                                  thread->woken_ns, now,   weight};
    return is_late && state != WAIT_FIRST_CPU ? REPORT_WITH_STACK : REPORT_NOW;
}

SHARED_INLINE void send_wait(void *context, struct bpf_wait *wait)
{
    if (bpf_perf_event_output(context, &output_map, BPF_F_CURRENT_CPU, wait, sizeof(*wait)) != 0)
        count_lost(WAIT_EVENT);
    wait->tid = 0;
}

SHARED_INLINE void send_wait_stack(void *context, __u32 pid)
{
    if (!finish_sample(context, &python_wait, begin_sample(pid, WAIT_EVENT, 0), 1))
        count_lost(WAIT_EVENT);
}

SHARED_INLINE int is_sampling(void)
{
    const struct bpf_shared *shared = entry_of(&shared_map, 0);

    return shared && shared->is_sampling;
}

SEC("raw_tp/sched_switch")
int hotline_switch(struct bpf_raw_tracepoint_args *context)
{
    struct bpf_cpu_waits *cpu = entry_of(&cpu_waits_map, 0);

    if (!cpu || !is_sampling())
        return 0;
    if (cpu->owed.tid)
        send_wait(context, &cpu->owed);

    __u64 now = bpf_ktime_get_ns();
    __u32 pid = begin_wait(state_after_switch(context), now);

    if (pid)
        send_wait_stack(context, pid);
    cpu->running_tid = visible_tid(context->args[2]);
    if (end_wait(cpu->running_tid, now) == REPORT_NOW)
        send_wait(context, &cpu->owed);
    return 0;
}

SEC("raw_tp/sched_exit_tp")
int hotline_resume(struct bpf_raw_tracepoint_args *context)
{
    struct bpf_cpu_waits *cpu = entry_of(&cpu_waits_map, 0);

    if (!cpu)
        return 0;

    __u32 tid = current_tid();
    __u8 is_switch = context->args[0];

    /* The kernel does not report every switch. */
    if (is_switch && tid != cpu->running_tid && is_sampling()) {
        cpu->running_tid = tid;
        if (cpu->owed.tid)
            send_wait(context, &cpu->owed);
        if (end_wait(tid, bpf_ktime_get_ns()) == REPORT_NOW)
            send_wait(context, &cpu->owed);
    }
    if (!cpu->owed.tid)
        return 0;
    send_wait_stack(context, cpu->owed.pid);
    send_wait(context, &cpu->owed);
    return 0;
}

SEC("raw_tp/sched_wakeup")
int hotline_wakeup(struct bpf_raw_tracepoint_args *context)
{
    struct bpf_thread *thread = entry_of(&threads_map, visible_tid(context->args[0]));

    if (thread && !thread->woken_ns && is_sampling())
        thread->woken_ns = bpf_ktime_get_ns();
    return 0;
}

/* This runs in the new task's creator. */
SEC("raw_tp/sched_wakeup_new")
int hotline_birth(struct bpf_raw_tracepoint_args *context)
{
    __u32 tid = visible_tid(context->args[0]);

    if (tid && target_pid())
        add_thread(visible_pid(context->args[0]), tid, WAIT_FIRST_CPU);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int hotline_exit(void *context)
{
    __u32 tid = current_tid();
    const struct bpf_thread *thread = entry_of(&threads_map, tid);

    if (!thread)
        return 0;

    __u64 now = bpf_ktime_get_ns();
    struct bpf_wait rest = {
        MESSAGE_WAIT, WAIT_NONE, thread->pid, tid, 0, now, 0, now, running_time(thread, now)};

    bpf_map_delete_elem(&threads_map, &tid);
    if (settings.weighs_running && is_sampling())
        send_wait(context, &rest);
    return 0;
}
