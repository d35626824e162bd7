/* What the BPF sampler's two halves say to each other. */
#pragma once

#include "runtime/python/shared.h"
#include "sample/kernel/wait_shared.h"
#include "unwind/tables.h"

enum {
    SAMPLED_EVENT_LIMIT = 16,
    KERNEL_DEPTH_LIMIT = 127,
    MAPPING_BITS = 7,
    MAPPING_LIMIT = 1 << MAPPING_BITS,
    PID_LIMIT = 4 * 1024 * 1024,
    PIECE_SIZE = 4096,
    /* Newer kernels let a tracepoint's program be interrupted by a timer's, or preempted. Each
     * sample in the making takes one of its CPU's slots. */
    SCRATCH_SLOT_LIMIT = 8,
};

enum sampled_tasks {
    SAMPLE_EVERYONE,
    SAMPLE_MEMBERS,
    SAMPLE_CGROUP
};

/* Fixed at load time, so that the verifier drops what is not needed. */
struct bpf_settings {
    __u32 tasks;         /* an `enum sampled_tasks` */
    __u32 pid_namespace; /* its inode, or 0 for the machine's own */
    __u32 row_mask;
    __u32 copy_budget; /* bytes of stack copies that may wait in one CPU's ring */
    __u64 tracepoint_period;
    __u64 slot_count;
    __u64 signature_bits;
    __u64 weighs_running; /* a timer's sample stands for the time run since the last */
};

struct bpf_shared {
    __u64 is_sampling;
    __u64 takes_late_stacks; /* of waits, as their threads resume */
    __u64 has_python;
    __u64 padding[5];
    __u64 thinned_ns; /* when short waits were last sampled; 0 for never */
    __u64 lost[SAMPLED_EVENT_LIMIT];
    __u64 members[PID_LIMIT / 64]; /* a bit for each process of the target's family */
};

struct bpf_cpu {
    __u64 copied;  /* bytes of stack, ever */
    __u64 drained; /* how many of those user space has taken */
    __u64 busy_slots;
    __u64 padding[5];
    __u64 tracepoint_hits[SAMPLED_EVENT_LIMIT];
};

struct bpf_mapping {
    __u64 start;
    __u64 end;
    __u64 bias;
    /* Where its build id is in memory, or 0, and how that starts. It shows at once when another
     * library has taken the same address. */
    __u64 proof_address;
    __u32 proof;
    __u32 object; /* 0 for generated code */
};

struct bpf_process {
    __u64 exec_id;
    __u64 version;
    __u64 count;
    struct bpf_mapping mappings[MAPPING_LIMIT]; /* sorted */
};

enum sampler_message {
    MESSAGE_SAMPLE,
    MESSAGE_FIRST_PIECE,
    MESSAGE_PIECE,
    MESSAGE_WAIT
};

/* Part of a stack. A sample's pieces come before it, and have its slot. */
struct bpf_piece {
    __u16 kind;
    __u16 slot;
    __u32 size;
    __u64 address;
    __u8 data[PIECE_SIZE];
};

enum sample_flag {
    SAMPLE_HAS_USER = 1,
    SAMPLE_IN_EXEC = 2,
    SAMPLE_HANDED_OVER = 4, /* an `unwind_state` follows the frames, and user space walks on */
    SAMPLE_HAS_PIECES = 8,
};

/* Kernel frames follow, and then user frames, each innermost first. Python's come last of all. */
struct bpf_sample {
    __u16 kind;
    __u16 slot;
    __u8 event;
    __u8 flags;
    __u8 cut; /* when handed over: the reason if the pieces prove too few */
    __u8 kernel_count;
    __u32 user_count;
    __u32 pid;
    __u32 tid; /* only in the machine's own PID namespace; else the pid */
    __u32 python_count;
    __u64 period;
    __u64 exec_id;
    __u64 version;
    __u64 copied;
    char name[16];
};

enum {
    WINDOW_SIZE = 512,
    FRAME_CAPACITY = KERNEL_DEPTH_LIMIT + UNWIND_DEPTH_LIMIT,
    /* Python's frames have what the native ones leave of this. */
    MESSAGE_WORDS = FRAME_CAPACITY + sizeof(struct unwind_state) / sizeof(__u64) + 512,
};

struct go_stacks {
    __u64 thread;
    __u64 own; /* the `g` that stands for the thread's own stack */
    __u64 goroutine;
    __u64 other_start; /* what to copy of the stack that the walk is not on */
    __u64 other_end;
};

/* One sample in the making. */
struct scratch {
    struct python_walk python;
    __u64 python_asker;
    __u64 python_parent; /* its pid, if the process may still run the same program; else 0 */
    struct unwind_state state;
    struct bpf_mapping mapping; /* of the latest frame */
    struct bpf_mapping previous_mapping;
    __u64 epoch; /* of the tables, when the walk began */
    __u64 task_registers[ARCH_TASK_WORDS];
    int outcome;
    /* Some of the stack. One read of this much costs about what one of a word does. */
    __u64 window_address;
    __u64 window_size;
    __u64 window[WINDOW_SIZE / sizeof(__u64)];
    __u64 cursor; /* of a loop; the verifier would follow each value of one on the stack */
    /* The message. What every sample touches is together, up to here. */
    struct bpf_sample sample;
    __u64 frames[MESSAGE_WORDS];
    struct bpf_piece piece;
    struct go_stacks go;
};
