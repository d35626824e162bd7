/* The few kernel fields that the sampler reads. Their offsets come from the kernel's BTF. */
#pragma once

#include "arch/registers.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct thread_struct {
    ARCH_THREAD_FIELDS;
};

struct return_instance {
    unsigned long stack;
    unsigned long orig_ret_vaddr;
    struct return_instance *next;
};

struct uprobe_task {
    struct return_instance *return_instances;
};

struct task_struct {
    unsigned int flags;
    int pid;
    int tgid;
    unsigned int in_iowait : 1;
    unsigned int in_execve : 1;
    struct mm_struct *mm;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 self_exec_id;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct uprobe_task *utask;
    struct thread_struct thread;
};

#pragma clang attribute pop

/* Kernel threads, and io_uring's workers, which have memory but never run in it. */
enum {
    PF_IO_WORKER = 0x10,
    PF_KTHREAD = 0x200000
};
