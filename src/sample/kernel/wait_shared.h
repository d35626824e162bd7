/* What the BPF sampler's two halves say to each other about waits. Times are the kernel's. */
#pragma once

#include "profile/wait_state.h"

#include <linux/types.h>

enum {
    FOLLOWED_THREAD_LIMIT = 32768,
    /* The event of a sample that only gives a wait its stack. */
    WAIT_EVENT = 1,
    /* No wait of this length is ever left to chance. */
    LONG_WAIT_NS = 1 << 26,
};

/* By thread id. User space adds those that exist when sampling begins. */
struct bpf_thread {
    __u64 since_ns;   /* in this state */
    __u64 woken_ns;   /* 0 until then */
    __u64 ran_ns;     /* before `since_ns`, and in no sample yet */
    __u64 allowed_ns; /* how far ahead it has spent its allowance of stacks */
    __s64 credit_ns;  /* of short waits, until the next is sampled */
    __u32 pid;
    __u16 odds; /* its stack was taken with a chance of one in this many; 0 if it was not */
    __u16 state;
};

/* A wait that is over or, with WAIT_NONE, the running time that an exiting thread leaves. */
struct bpf_wait {
    __u16 kind;
    __u16 state;
    __u32 pid;
    __u32 tid;
    __u32 padding;
    __u64 since_ns;
    __u64 woken_ns;
    __u64 until_ns;
    __u64 weight_ns; /* if not 0: the time of all the waits that it stands for */
};

struct bpf_cpu_waits {
    struct bpf_wait owed; /* if it has a tid: to be sent, with a stack, by the thread now running */
    __u64 allowed_ns;
    __u64 window_ns;   /* since when `sampled` counts */
    __u32 running_tid; /* to judge by the last switch that was seen */
    __u32 sampled;
    __u32 level; /* each halves the rate at which short waits are sampled */
};
