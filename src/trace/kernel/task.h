/* What the kernel knows of the current task: who it is, what it maps, and its uretprobes. */
#pragma once

#include "sample/kernel/extent.h"
#include "sample/kernel/frame.h"
#include "trace/kernel/job.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct file_key));
    __uint(value_size, sizeof(struct known_file));
} files_map SEC(".maps");

enum {
    PID_LEVEL_LIMIT = 33,
    VM_EXEC = 4,
    NO_SUCH_ENTRY = -2,
};

#define FIELD_ADDRESS(base, type, member) \
    ((const char *)(base) + stack_settings.OFFSET_OF(type, member))
/* For a pointer whose type the verifier knows. */
#define FIELD(base, type, member, as) (*(as const *)FIELD_ADDRESS(base, type, member))
/* For any other. */
#define READ_FIELD(base, type, member) read_kernel_word(FIELD_ADDRESS(base, type, member))

SHARED_INLINE __u64 read_kernel_word(const void *address)
{
    __u64 word;

    bpf_probe_read_kernel(&word, sizeof(word), address);
    return word;
}

/* The id of a task's process in hotline's PID namespace, or 0 if it is outside. */
__noinline int find_visible_pid(__u64 task)
{
    __u64 leader = READ_FIELD(task, task_struct, group_leader);
    __u64 pid = READ_FIELD(leader, task_struct, thread_pid);
    __u32 deepest = READ_FIELD(pid, pid, level);

    for (__u32 level = 1; level < PID_LEVEL_LIMIT && level <= deepest; level++) {
        /* Each level has a number and then a namespace. */
        const __u64 *id = (const __u64 *)FIELD_ADDRESS(pid, pid, numbers) + (__u64)level * 2;
        const char *common = FIELD_ADDRESS(read_kernel_word(id + 1), pid_namespace, ns);

        if ((__u32)READ_FIELD(common, ns_common, inum) == stack_settings.pid_namespace)
            return (int)read_kernel_word(id);
    }
    return 0;
}

SHARED_INLINE __u64 process_word(const struct task_struct *task)
{
    const void *leader = FIELD(task, task_struct, group_leader, void *);
    __u64 hash = mix(mix(0, FIELD(leader, task_struct, start_time, __u64)),
                     FIELD(task, task_struct, self_exec_id, __u64));
    __u32 pid = stack_settings.pid_namespace ? (__u32)find_visible_pid(bpf_get_current_task())
                                             : bpf_get_current_pid_tgid() >> 32;

    return (hash >> (PROCESS_PID_BITS + 1) | 1) << PROCESS_PID_BITS | pid;
}

/* The newest of the return addresses that uretprobes have replaced, or 0. */
SHARED_INLINE __u64 first_return_instance(void)
{
    __u64 probes = stack_settings.OFFSET_OF(task_struct, utask)
                       ? READ_FIELD(bpf_get_current_task(), task_struct, utask)
                       : 0;

    return probes ? READ_FIELD(probes, uprobe_task, return_instances) : 0;
}

/* What uretprobes put in place of a return address. */
SHARED_INLINE __u64 trampoline_address(void)
{
    __u64 memory = READ_FIELD(bpf_get_current_task(), task_struct, mm);
    const char *probes = FIELD_ADDRESS(memory, mm_struct, uprobes_state);

    return READ_FIELD(READ_FIELD(probes, uprobes_state, xol_area), xol_area, vaddr);
}

struct return_search {
    __u64 instance;
    __u64 sp;
    __u64 original;
};

static long try_return_instance(__u32 index, struct return_search *search)
{
    (void)index;
    if (!search->instance)
        return 1;
    if (READ_FIELD(search->instance, return_instance, stack) < search->sp) {
        search->instance = READ_FIELD(search->instance, return_instance, next);
        return 0;
    }
    search->original = READ_FIELD(search->instance, return_instance, orig_ret_vaddr);
    return 1;
}

/* Uretprobes change a link register, which the function then saves where it likes. So this is the
 * true return address of the innermost such function that was entered at `sp` or above, or 0. */
__noinline __u64 find_replaced_link(__u64 sp)
{
    struct return_search search = {first_return_instance(), sp, 0};

    bpf_loop(URETPROBE_LIMIT, try_return_instance, &search, 0);
    return search.original;
}

SHARED_INLINE void restore_link(struct scratch *scratch)
{
    if (!first_return_instance() || scratch->state.pc != trampoline_address())
        return;

    __u64 original = find_replaced_link(scratch->state.registers[ARCH_SP]);

    if (original && original != scratch->state.pc) {
        scratch->state.pc = original;
        scratch->outcome = STEP_MOVED;
    }
}

SHARED_INLINE int describe_file(__u64 file, struct bpf_mapping *mapping)
{
    __u64 inode = READ_FIELD(file, file, f_inode);
    struct file_key key;

    key.size = READ_FIELD(inode, inode, i_size);
    key.inode = (__u32)READ_FIELD(inode, inode, i_ino);

    const struct known_file *known = bpf_map_lookup_elem(&files_map, &key);

    if (!known || (known->proof &&
                   read_user(&mapping->proof, sizeof(__u32), mapping->bias + known->proof_offset) &&
                   mapping->proof != known->proof))
        return 0;
    mapping->object = known->object;
    return 1;
}

/* Makes the area the scratch's mapping, if we have its rules. */
static long take_area(void *task, const void *area, const __u32 *slot)
{
    struct scratch *scratch = entry_of(&scratch_map, *slot);

    (void)task;
    if (!scratch)
        return 0;

    struct bpf_mapping *mapping = &scratch->mapping;
    __u64 file = READ_FIELD(area, vm_area_struct, vm_file);

    if (!(READ_FIELD(area, vm_area_struct, vm_flags) & VM_EXEC)) {
        scratch->outcome = CUT_UNMAPPED_CODE;
        return 0;
    }
    mapping->end = mapping->object = 0;
    mapping->start = READ_FIELD(area, vm_area_struct, vm_start);
    mapping->bias =
        mapping->start - READ_FIELD(area, vm_area_struct, vm_pgoff) * stack_settings.page_size;
    /* Plain memory holds generated code. The vDSO has no file either, but has operations. */
    if (file ? describe_file(file, mapping) : !READ_FIELD(area, vm_area_struct, vm_ops)) {
        mapping->end = READ_FIELD(area, vm_area_struct, vm_end);
        scratch->outcome = STEP_MOVED;
    }
    return 0;
}

static long restore_return_address(__u32 index, const __u32 *slot)
{
    struct scratch *scratch = entry_of(&scratch_map, *slot);

    (void)index;
    if (!scratch || !scratch->cursor)
        return 1;
    if (READ_FIELD(scratch->cursor, return_instance, stack) !=
        scratch->state.registers[ARCH_SP] - ARCH_WORD) {
        scratch->cursor = READ_FIELD(scratch->cursor, return_instance, next);
        return 0;
    }

    __u64 original = READ_FIELD(scratch->cursor, return_instance, orig_ret_vaddr);

    if (original != scratch->state.pc)
        scratch->outcome = STEP_MOVED;
    scratch->state.pc = original;
    return 1;
}

/* For a frame in none of the mappings that user space has listed. Sets the scratch's outcome to
 * STEP_MOVED if the frame is worth another visit, and to a reason if it is not in code. */
__noinline int ask_kernel(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;
    /* The uretprobes' trampoline starts a page. */
    if (scratch->state.pc % PIECE_SIZE == 0 && scratch->sample.user_count) {
        if (ARCH_HAS_LINK_REGISTER) {
            restore_link(scratch);
        } else {
            scratch->cursor = first_return_instance();
            bpf_loop(URETPROBE_LIMIT, restore_return_address, &slot, 0);
        }
    }
    if (scratch->outcome != STEP_MOVED &&
        bpf_find_vma(bpf_get_current_task_btf(), unwind_address(&scratch->state), take_area, &slot,
                     0) == NO_SUCH_ENTRY)
        scratch->outcome = CUT_UNMAPPED_CODE;
    return 0;
}
