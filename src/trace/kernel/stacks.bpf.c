/* The functions of compile/stack_id.h. SPDX-License-Identifier: MIT OR GPL-2.0-only
 *
 * Those that take a program's context must be static, and so are verified at each call. They leave
 * all they can to the others, which are verified once. */
#include "trace/kernel/handover.h"
#include "trace/kernel/python.h"
#include "trace/kernel/quick_step.h"

enum {
    /* The walk is over, for want of anything better than the kernel's own, by frame pointer. */
    WALK_IS_FOREIGN = WALK_NEEDS_HELP + 1
};

/* Takes `size` bytes of frames that bpf_get_stack has left in the scratch. */
__noinline int take_frames(__u32 slot, __s64 size)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;
    job_of(scratch)->message.count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
    bpf_loop(job_of(scratch)->message.count, hash_frame, &slot, 0);
    return 0;
}

/* Gives the message its id. Returns whether user space has yet to hear of that. */
SHARED_INLINE int is_news(struct job *job, __u32 kind, __u64 depth)
{
    job->message.kind = kind;
    job->message.id = depth ? make_id(job->hash, depth) : 0;
    return depth && !is_seen(job->message.id);
}

/* Returns the stack's id, which user space will know by the time that it sees it. */
__noinline __u64 finish_stack(__u32 slot, __u32 kind)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    struct job *job = job_of(scratch);

    if (is_news(job, kind, job->message.count))
        announce(slot);
    return release_slot(job, job->message.id);
}

/* The same for a walk that user space is to finish. */
__noinline __u64 hand_over(__u32 slot, __u64 depth)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    struct job *job = job_of(scratch);

    if (is_news(job, MESSAGE_UNFINISHED_STACK, depth)) {
        send_remainder(scratch, slot);
        announce(slot);
    }
    return release_slot(job, job->message.id);
}

SHARED_INLINE long get_stack(void *context, struct scratch *scratch, __u64 flags)
{
    __u64 limit = job_of(scratch)->message.limit;

    OPAQUE(limit);
    if (limit > STACK_DEPTH_LIMIT)
        return 0;
    return bpf_get_stack(context, &scratch->frames[JOB_WORDS], limit * sizeof(__u64), flags);
}

ENTRY_POINT __u64 trace_kernel_stack(void *context, __u64 limit)
{
    __u32 slot = claim_slot(limit % (1 << STACK_SKIP_SHIFT));
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;
    take_frames(slot,
                get_stack(context, scratch, limit >> STACK_SKIP_SHIFT & BPF_F_SKIP_FIELD_MASK));
    return finish_stack(slot, MESSAGE_KERNEL_STACK);
}

/* Returns whether there is a stack that our tables could walk. */
__noinline int begin_user_stack(__u32 slot)
{
    const struct unwind_tables *tables = entry_of(&tables_map, 0);
    struct scratch *scratch = entry_of(&scratch_map, slot);
    struct task_struct *task = bpf_get_current_task_btf();

    if (!tables || !scratch)
        return 0;

    struct job *job = job_of(scratch);

    scratch->sample.user_count = job->page.end = 0;
    scratch->outcome = STEP_AT_ROOT;
    scratch->epoch = *(const volatile __u64 *)&tables->epoch;
    if (!job->message.limit || !FIELD(task, task_struct, mm, void *) ||
        FIELD(task, task_struct, flags, __u32) & (PF_KTHREAD | PF_IO_WORKER))
        return 0;
    job->hash = job->message.process = scratch->sample.exec_id = process_word(task);
    scratch->sample.pid = job->message.process % (1 << PROCESS_PID_BITS);
    bpf_probe_read_kernel(scratch->task_registers, sizeof(scratch->task_registers),
                          (const void *)bpf_task_pt_regs(task));
    begin_walk(scratch);
    if (scratch->sample.pid && arch_task_is_native(scratch->task_registers))
        return 1;
    scratch->outcome = WALK_IS_FOREIGN;
    job->message.cut = scratch->sample.pid ? CUT_FOREIGN_ABI : CUT_OTHER_NAMESPACE;
    return 0;
}

struct walk_loop {
    struct scratch *scratch;
    struct unwind_tables *tables;
};

SHARED_INLINE int is_in_mapping(const struct scratch *scratch)
{
    __u64 address = unwind_address(&scratch->state);

    return address >= scratch->mapping.start && address < scratch->mapping.end;
}

static long visit_user_frame(__u32 index, const struct walk_loop *loop)
{
    struct scratch *scratch = loop->scratch;
    int id = find_rule(loop->tables, scratch);

    (void)index;
    if (id == RULE_MISSING) {
        scratch->outcome = WALK_NEEDS_HELP;
        if (!is_in_mapping(scratch))
            ask_kernel(scratch->sample.slot);
        return scratch->outcome != STEP_MOVED;
    }

    struct job *job = job_of(scratch);
    __u64 *frame = &scratch->frames[JOB_WORDS + scratch->sample.user_count % STACK_DEPTH_LIMIT];
    __u64 pc = scratch->state.pc;

    *frame = unwind_address(&scratch->state);
    scratch->outcome = STEP_MOVED;
    if (step_quickly(scratch, &loop->tables->rules[id & (RULE_LIMIT - 1)]))
        scratch->sample.user_count++;
    else
        scratch->outcome = apply_rule(scratch->sample.slot, id);
    *frame |= (pc - *frame) * FRAME_RETURN_MARK;
    /* Another library may come to have the same addresses. */
    job->hash = mix(job->hash + scratch->mapping.object, *frame);
    if (scratch->sample.user_count >= job->message.limit)
        scratch->outcome = STEP_AT_ROOT;
    return scratch->outcome != STEP_MOVED;
}

/* Returns the walk's outcome. */
__noinline int walk_frames(__u32 slot)
{
    struct unwind_tables *tables = entry_of(&tables_map, 0);
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!tables || !scratch)
        return STEP_AT_ROOT;
    if (!begin_user_stack(slot))
        return scratch->outcome;

    struct job *job = job_of(scratch);

    /* A frame may take three visits: to a trampoline, to an unlisted mapping, and to itself. */
    bpf_loop(3 * STACK_DEPTH_LIMIT, visit_user_frame, &(struct walk_loop){scratch, tables}, 0);
    if (scratch->epoch & 1 || *(const volatile __u64 *)&tables->epoch != scratch->epoch) {
        begin_walk(scratch);
        scratch->outcome = WALK_NEEDS_HELP;
    }
    /* Only the first address is sure to be code. It is not mapped in the middle of an exec. */
    if (scratch->outcome == CUT_UNMAPPED_CODE && !scratch->sample.user_count) {
        scratch->frames[JOB_WORDS] = scratch->state.pc;
        scratch->sample.user_count = 1;
        job->hash = mix(job->hash, scratch->state.pc);
    }
    job->message.count = scratch->sample.user_count;
    job->message.cut = scratch->outcome < STEP_MOVED ? scratch->outcome : CUT_DEPTH_LIMIT;
    if (scratch->outcome == WALK_NEEDS_HELP) {
        survey_memory(slot);
        hash_remainder(slot);
    }
    return scratch->outcome;
}

/* The script may ask for the depth at once, and frame pointers give the best guess there is. */
SHARED_INLINE __u64 guess_depth(void *context, struct scratch *scratch)
{
    const struct stack_message *message = &job_of(scratch)->message;
    long size = bpf_get_stack(context, scratch->piece.data, PIECE_SIZE, BPF_F_USER_STACK);
    __u64 depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;

    depth = depth > message->count ? depth : message->count + 1;
    return depth < message->limit ? depth : message->limit;
}

ENTRY_POINT __u64 trace_user_stack(void *context, __u64 limit)
{
    __u32 slot = claim_slot(limit);
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    ask_python(context, scratch);

    int outcome = walk_frames(slot);

    if (job_of(scratch)->is_python && outcome != WALK_IS_FOREIGN)
        ask_python(context, scratch);
    if (outcome == WALK_NEEDS_HELP)
        return hand_over(slot, guess_depth(context, scratch));
    if (outcome == WALK_IS_FOREIGN)
        take_frames(slot, get_stack(context, scratch, BPF_F_USER_STACK));
    return finish_stack(slot, MESSAGE_USER_STACK);
}

__noinline __u64 trace_process(void)
{
    __u64 process = process_word(bpf_get_current_task_btf());

    if (is_seen(process))
        return process;

    __u32 slot = claim_slot(0);
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return process;

    struct job *job = job_of(scratch);

    job->message.kind = MESSAGE_PROCESS;
    job->message.id = job->message.process = process;
    announce(slot);
    return release_slot(job, process);
}
