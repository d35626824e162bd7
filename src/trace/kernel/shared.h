/* What the two halves of the tracer's stacks say to each other. */
#pragma once

#include "compile/stack_id.h"
#include "sample/kernel/shared.h"

enum {
    SEEN_BUCKETS = 1 << 13,
    SEEN_WAYS = 4,
    KNOWN_FILE_LIMIT = 4096,
    /* A process word is a pid, below a hash of when the process started and of its execs. */
    PROCESS_PID_BITS = 22,
};

/* Set in a user frame whose address is one byte short of its pc, so as to lie inside the call. */
#define FRAME_RETURN_MARK (1ULL << 63)

/* X(struct, member): what the functions read of the kernel, whose BTF gives the offsets. */
#define KERNEL_FIELDS(X)                         \
    X(task_struct, flags)                        \
    X(task_struct, mm)                           \
    X(task_struct, group_leader)                 \
    X(task_struct, real_parent)                  \
    X(task_struct, tgid)                         \
    X(task_struct, start_time)                   \
    X(task_struct, self_exec_id)                 \
    X(task_struct, thread_pid)                   \
    X(task_struct, sas_ss_sp)                    \
    X(task_struct, sas_ss_size)                  \
    X(task_struct, thread)                       \
    X(thread_struct, ARCH_THREAD_POINTER_MEMBER) \
    X(pid, level)                                \
    X(pid, numbers)                              \
    X(pid_namespace, ns)                         \
    X(ns_common, inum)                           \
    X(mm_struct, start_stack)                    \
    X(mm_struct, start_code)                     \
    X(mm_struct, end_code)                       \
    X(mm_struct, start_brk)                      \
    X(mm_struct, brk)                            \
    X(vm_area_struct, vm_start)                  \
    X(vm_area_struct, vm_end)                    \
    X(vm_area_struct, vm_flags)                  \
    X(vm_area_struct, vm_ops)                    \
    X(vm_area_struct, vm_pgoff)                  \
    X(vm_area_struct, vm_file)                   \
    X(file, f_inode)                             \
    X(inode, i_ino)                              \
    X(inode, i_size)

/* These are 0 in a kernel without uprobes. */
#define UPROBE_FIELDS(X)               \
    X(task_struct, utask)              \
    X(uprobe_task, return_instances)   \
    X(return_instance, stack)          \
    X(return_instance, orig_ret_vaddr) \
    X(return_instance, next)

/* The way to the uretprobes' trampoline, for architectures with a link register. */
#define TRAMPOLINE_FIELDS(X)    \
    X(mm_struct, uprobes_state) \
    X(uprobes_state, xol_area)  \
    X(xol_area, vaddr)

#define OFFSET_OF(type, member) offset_of_##type##_##member

/* Frozen before loading, so that the verifier sees constants. */
struct stack_settings {
#define DECLARE_OFFSET(type, member) __u32 OFFSET_OF(type, member);
    KERNEL_FIELDS(DECLARE_OFFSET)
    UPROBE_FIELDS(DECLARE_OFFSET)
    TRAMPOLINE_FIELDS(DECLARE_OFFSET)
#undef DECLARE_OFFSET
    __u32 pid_namespace; /* its inode, or 0 for the machine's own */
    __u32 page_size;
    __u32 copy_budget; /* stacks are not copied while this many bytes wait in the ring */
};

struct stack_state {
    __u64 skipped;                       /* found no free scratch */
    __u64 seen[SEEN_BUCKETS][SEEN_WAYS]; /* ids and process words that have been sent */
};

SHARED_INLINE __u64 *seen_bucket(struct stack_state *state, __u64 word)
{
    return state->seen[word >> 40 & (SEEN_BUCKETS - 1)];
}

/* A file whose rules are in the tables, so that a process that is new to user space can be walked.
 * Devices are left out, as a stacked file system has several for one file. */
struct file_key {
    __u64 size;
    __u64 inode; /* its low half */
};

struct known_file {
    __u64 proof_offset; /* from a mapping's bias */
    __u32 proof;        /* as in a `bpf_mapping`; 0 for none */
    __u32 object;
};

/* The ring also carries the sampler's `bpf_piece`s. */
enum stack_message_kind {
    MESSAGE_KERNEL_STACK = MESSAGE_PIECE + 1,
    MESSAGE_USER_STACK,
    MESSAGE_UNFINISHED_STACK, /* user space walks on from `state` */
    MESSAGE_PROCESS,
};

/* Frames follow, innermost first: the native ones, and then Python's. */
struct stack_message {
    __u16 kind;
    __u16 slot; /* among those of all CPUs */
    __u8 cut;   /* when unfinished: the reason if the pieces prove too few */
    __u8 has_pieces;
    __u16 count;
    __u16 limit; /* of the native walk */
    __u16 asked_limit;
    __u32 python_count;
    __u64 id;
    __u64 process;
    __u64 time;
    struct unwind_state state;
};
