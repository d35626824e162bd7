/* Sends user space the rest of a stack that the kernel has no tables for yet. Unlike perf's own
 * copy, this one is only as long as the stack, steps over untouched pages, and can exceed 64 KB. */
#pragma once

#include "profile/cut_reason.h"
#include "sample/kernel/extent.h"
#include "sample/kernel/go_copy.h"

enum {
    COPY_LIMIT = 1024 * 1024
};

struct copy {
    void *context;
    struct scratch *scratch;
    struct bpf_cpu *cpu;
};

/* Sends the scratch's piece. Returns 0 if there is no room, which is kept for samples. */
SHARED_INLINE int send_piece(struct copy *copy, __u64 address, __u32 size)
{
    struct bpf_sample *sample = &copy->scratch->sample;
    struct bpf_piece *piece = &copy->scratch->piece;

    piece->kind = sample->flags & SAMPLE_HAS_PIECES ? MESSAGE_PIECE : MESSAGE_FIRST_PIECE;
    piece->slot = sample->slot;
    piece->address = address;
    piece->size = size;
    if (copy->cpu->copied - copy->cpu->drained >= settings.copy_budget ||
        bpf_perf_event_output(copy->context, &output_map, BPF_F_CURRENT_CPU, piece,
                              sizeof(*piece) - PIECE_SIZE + size) != 0) {
        sample->cut = CUT_NO_ROOM;
        return 0;
    }
    __sync_fetch_and_add(&copy->cpu->copied, size);
    sample->flags |= SAMPLE_HAS_PIECES;
    return 1;
}

static long send_page(__u32 index, void *data)
{
    struct copy *copy = data;
    __u64 address = copy->scratch->cursor + (__u64)index * PIECE_SIZE;

    return read_user(copy->scratch->piece.data, PIECE_SIZE, address) &&
           !send_piece(copy, address, PIECE_SIZE);
}

SHARED_INLINE void send_range(struct copy *copy, __u64 sp, __u64 top)
{
    __u64 start = (sp - RED_ZONE) & ~(__u64)(PIECE_SIZE - 1);
    __u64 size = top - start;

    if (size > COPY_LIMIT) {
        size = COPY_LIMIT;
        copy->scratch->sample.cut = CUT_COPY_LIMIT;
    }
    copy->scratch->cursor = start;
    bpf_loop((size + PIECE_SIZE - 1) / PIECE_SIZE, send_page, copy, 0);
}

/* The kernel keeps the return addresses that its uretprobes replaced. */
static long send_return_address(__u32 index, void *data)
{
    struct copy *copy = data;
    const struct return_instance *instance = (const void *)copy->scratch->cursor;

    (void)index;
    if (!instance)
        return 1;
    *(__u64 *)copy->scratch->piece.data = BPF_CORE_READ(instance, orig_ret_vaddr);
    copy->scratch->cursor = (__u64)BPF_CORE_READ(instance, next);
    return !send_piece(copy, BPF_CORE_READ(instance, stack), sizeof(__u64));
}

static long find_interrupted_sp(__u32 index, void *data)
{
    struct copy *copy = data;
    const struct task_struct *task = bpf_get_current_task_btf();

    return try_signal_frame(task->sas_ss_sp, task->sas_ss_size, index, &copy->scratch->cursor);
}

static long send_go_record(__u32 index, void *data)
{
    struct copy *copy = data;
    __u64 address = go_record(&copy->scratch->go, index);

    return read_user(copy->scratch->piece.data, GO_RECORD_SIZE, address) &&
           !send_piece(copy, address, GO_RECORD_SIZE);
}

SHARED_INLINE void send_other_go_stack(struct copy *copy, __u64 storage)
{
    const struct go_stacks *go = &copy->scratch->go;

    if (ARCH_HAS_LINK_REGISTER || !find_go_stacks(copy->scratch->sample.slot, storage))
        return;
    bpf_loop(GO_RECORD_COUNT, send_go_record, copy, 0);
    if (go->other_start < go->other_end)
        send_range(copy, go->other_start, go->other_end);
}

SHARED_INLINE void send_stack(struct copy *copy)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = copy->scratch;
    __u64 sp = scratch->state.registers[ARCH_SP];

    scratch->sample.cut = CUT_STACK_UNREADABLE;
    load_saved_registers(scratch->sample.slot);
    if (bpf_core_field_exists(task->utask)) {
        scratch->cursor = (__u64)BPF_CORE_READ(task, utask, return_instances);
        bpf_loop(URETPROBE_LIMIT, send_return_address, copy, 0);
    }
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        send_range(copy, sp, task->sas_ss_sp + task->sas_ss_size);
        bpf_loop(SIGNAL_FRAME_TRIES, find_interrupted_sp, copy, 0);
        sp = scratch->cursor;
    }
    send_range(copy, sp, find_top(sp, task->mm->start_stack, task->thread.ARCH_THREAD_POINTER));
    send_other_go_stack(copy, task->thread.ARCH_THREAD_POINTER);
}
