/* Leaves the rest of a walk to user space, for want of rules.
 *
 * The script needs an id now, and the same one each time until the rules arrive, or else a hot
 * probe would fill its map and the ring within a millisecond. So the id is a hash of every word on
 * the stack that could be a return address. One stack may get several, but two do not share one. */
#pragma once

#include "sample/kernel/go_copy.h"
#include "trace/kernel/quick_step.h"
#include "trace/kernel/task.h"

enum {
    HANDOVER_LIMIT = 256 * 1024,
    /* Below this, only the program itself is mapped. */
    LOWEST_MAPPING = 1 << 30,
};

static long find_interrupted_sp(__u32 try, const __u32 *slot)
{
    struct scratch *scratch = entry_of(&scratch_map, *slot);
    const struct task_struct *task = bpf_get_current_task_btf();

    return !scratch ||
           try_signal_frame(FIELD(task, task_struct, sas_ss_sp, __u64),
                            FIELD(task, task_struct, sas_ss_size, __u64), try, &scratch->cursor);
}

SHARED_INLINE void set_part(struct job *job, int index, __u64 sp, __u64 top)
{
    if (top - sp > HANDOVER_LIMIT) {
        top = sp + HANDOVER_LIMIT;
        job->message.cut = CUT_COPY_LIMIT;
    }
    job->parts[index] = (struct address_range){sp, top};
}

__noinline int survey_memory(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);
    const struct task_struct *task = bpf_get_current_task_btf();
    const void *memory = FIELD(task, task_struct, mm, void *);

    if (!scratch || !memory)
        return 0;

    struct job *job = job_of(scratch);
    __u64 base = FIELD(task, task_struct, sas_ss_sp, __u64);
    __u64 size = FIELD(task, task_struct, sas_ss_size, __u64);
    __u64 storage = FIELD(FIELD_ADDRESS(task, task_struct, thread), thread_struct,
                          ARCH_THREAD_POINTER_MEMBER, __u64);

    job->program.start = FIELD(memory, mm_struct, start_code, __u64);
    job->program.end = FIELD(memory, mm_struct, end_code, __u64);
    job->heap.start = FIELD(memory, mm_struct, start_brk, __u64);
    job->heap.end = FIELD(memory, mm_struct, brk, __u64);
    job->message.cut = CUT_STACK_UNREADABLE;
    job->parts[1] = (struct address_range){0};
    scratch->go.own = 0;
    scratch->cursor = scratch->state.registers[ARCH_SP];
    if (scratch->cursor - base < size) {
        set_part(job, 1, scratch->cursor, base + size);
        bpf_loop(SIGNAL_FRAME_TRIES, find_interrupted_sp, &slot, 0);
    } else if (!ARCH_HAS_LINK_REGISTER && find_go_stacks(slot, storage)) {
        job->parts[1] = (struct address_range){scratch->go.other_start, scratch->go.other_end};
    }
    set_part(job, 0, scratch->cursor,
             find_top(scratch->cursor, FIELD(memory, mm_struct, start_stack, __u64), storage));
    return 0;
}

SHARED_INLINE int is_within(const struct address_range *range, __u64 address)
{
    return address - range->start < range->end - range->start;
}

SHARED_INLINE int may_be_code(const struct job *job, __u64 word)
{
    return is_within(&job->program, word) ||
           (word >= LOWEST_MAPPING && word >> ARCH_USER_ADDRESS_BITS == 0 &&
            !is_within(&job->heap, word) && !is_within(&job->parts[0], word));
}

struct part_loop {
    __u32 slot;
    __u32 part;
};

static long hash_word(__u32 index, const struct part_loop *loop)
{
    struct scratch *scratch = entry_of(&scratch_map, loop->slot);
    __u64 word;

    (void)index;
    if (!scratch || scratch->cursor >= job_of(scratch)->parts[loop->part & 1].end)
        return 1;
    if (!read_through_page(scratch, scratch->cursor, &word)) {
        scratch->cursor = (scratch->cursor | (PIECE_SIZE - 1)) + 1;
        return 0;
    }
    if (may_be_code(job_of(scratch), word & ~UNWIND_SIGNATURE_BITS))
        job_of(scratch)->hash = mix(job_of(scratch)->hash + scratch->cursor, word);
    scratch->cursor += sizeof(word);
    return 0;
}

static long hash_return_address(__u32 index, const struct part_loop *loop)
{
    struct scratch *scratch = entry_of(&scratch_map, loop->slot);

    (void)index;
    if (!scratch || !scratch->cursor)
        return 1;

    __u64 original = READ_FIELD(scratch->cursor, return_instance, orig_ret_vaddr);

    job_of(scratch)->hash = mix(job_of(scratch)->hash, original);
    scratch->cursor = READ_FIELD(scratch->cursor, return_instance, next);
    return 0;
}

/* With the tables' epoch in the hash, the stack is handed over again after they are emptied. */
__noinline int hash_remainder(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);
    struct part_loop loop = {slot, 0};

    if (!scratch)
        return 0;

    struct job *job = job_of(scratch);

    job->hash = mix(mix(job->hash, scratch->state.pc), scratch->epoch);
    job->hash = mix(mix(job->hash, scratch->state.registers[ARCH_SP]), job->message.limit);
    if (ARCH_HAS_LINK_REGISTER && scratch->state.known >> ARCH_LINK & 1)
        job->hash = mix(job->hash, scratch->state.registers[ARCH_LINK]);
    scratch->cursor = first_return_instance();
    bpf_loop(URETPROBE_LIMIT, hash_return_address, &loop, 0);
    scratch->cursor = job->parts[0].start & ~(__u64)(ARCH_WORD - 1);
    bpf_loop(HANDOVER_LIMIT / ARCH_WORD, hash_word, &loop, 0);
    loop.part = 1;
    scratch->cursor = job->parts[1].start & ~(__u64)(ARCH_WORD - 1);
    bpf_loop(HANDOVER_LIMIT / ARCH_WORD, hash_word, &loop, 0);
    return 0;
}

/* Sends the scratch's piece. Returns 0 if there is no room, which is kept for whole stacks. */
__noinline int send_piece(__u32 slot, __u64 address, __u64 size)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch || size > PIECE_SIZE)
        return 0;

    struct stack_message *message = &job_of(scratch)->message;
    struct bpf_piece *piece = &scratch->piece;

    piece->kind = message->has_pieces ? MESSAGE_PIECE : MESSAGE_FIRST_PIECE;
    piece->slot = shared_slot(scratch);
    piece->address = address;
    piece->size = size;
    if (bpf_ringbuf_query(&ring_map, BPF_RB_AVAIL_DATA) >= stack_settings.copy_budget ||
        bpf_ringbuf_output(&ring_map, piece, sizeof(*piece) - PIECE_SIZE + size, 0) != 0) {
        message->cut = CUT_NO_ROOM;
        return 0;
    }
    message->has_pieces = 1;
    return 1;
}

struct link_loop {
    __u64 address; /* of the piece */
    __u64 trampoline;
    __u32 slot;
};

static long restore_saved_link(__u32 index, const struct link_loop *loop)
{
    struct scratch *scratch = entry_of(&scratch_map, loop->slot);

    if (!scratch)
        return 1;

    __u64 *word = (__u64 *)scratch->piece.data + index % (PIECE_SIZE / ARCH_WORD);

    if ((*word & ~UNWIND_SIGNATURE_BITS) == loop->trampoline)
        *word = find_replaced_link(loop->address + ((__u64)index + 1) * ARCH_WORD);
    return 0;
}

/* Undoes, in the scratch's copy of a page, what uretprobes did to link registers. */
__noinline int restore_saved_links(__u32 slot, __u64 address)
{
    if (first_return_instance())
        bpf_loop(PIECE_SIZE / ARCH_WORD, restore_saved_link,
                 &(struct link_loop){address, trampoline_address(), slot}, 0);
    return 0;
}

static long send_page(__u32 index, const struct part_loop *loop)
{
    struct scratch *scratch = entry_of(&scratch_map, loop->slot);

    if (!scratch)
        return 1;

    const struct address_range *part = &job_of(scratch)->parts[loop->part & 1];
    __u64 address =
        ((part->start - RED_ZONE) & ~(__u64)(PIECE_SIZE - 1)) + (__u64)index * PIECE_SIZE;

    if (address >= part->end)
        return 1;
    if (!read_user(scratch->piece.data, PIECE_SIZE, address))
        return 0;
    if (ARCH_HAS_LINK_REGISTER)
        restore_saved_links(loop->slot, address);
    return !send_piece(loop->slot, address, PIECE_SIZE);
}

static long send_return_address(__u32 index, const struct part_loop *loop)
{
    struct scratch *scratch = entry_of(&scratch_map, loop->slot);

    (void)index;
    if (!scratch || !scratch->cursor)
        return 1;

    __u64 instance = scratch->cursor;

    *(__u64 *)scratch->piece.data = READ_FIELD(instance, return_instance, orig_ret_vaddr);
    scratch->cursor = READ_FIELD(instance, return_instance, next);
    return !send_piece(loop->slot, READ_FIELD(instance, return_instance, stack), sizeof(__u64));
}

static long send_go_record(__u32 index, const struct part_loop *loop)
{
    struct scratch *scratch = entry_of(&scratch_map, loop->slot);

    if (!scratch || !scratch->go.own)
        return 1;

    __u64 address = go_record(&scratch->go, index);

    return read_user(scratch->piece.data, GO_RECORD_SIZE, address) &&
           !send_piece(loop->slot, address, GO_RECORD_SIZE);
}

SHARED_INLINE void send_remainder(struct scratch *scratch, __u32 slot)
{
    struct part_loop loop = {slot, 0};
    struct unwind_state *state = &job_of(scratch)->message.state;

    load_saved_registers(slot);
    *state = scratch->state;
    scratch->cursor = first_return_instance();
    if (!ARCH_HAS_LINK_REGISTER)
        bpf_loop(URETPROBE_LIMIT, send_return_address, &loop, 0);
    else if (scratch->cursor &&
             (state->registers[ARCH_LINK] & ~UNWIND_SIGNATURE_BITS) == trampoline_address())
        state->registers[ARCH_LINK] = find_replaced_link(state->registers[ARCH_SP]);
    if (!ARCH_HAS_LINK_REGISTER)
        bpf_loop(GO_RECORD_COUNT, send_go_record, &loop, 0);
    bpf_loop(HANDOVER_LIMIT / PIECE_SIZE + 2, send_page, &loop, 0);
    loop.part = 1;
    bpf_loop(HANDOVER_LIMIT / PIECE_SIZE + 2, send_page, &loop, 0);
}
