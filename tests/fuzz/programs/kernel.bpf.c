/* The types of the made-up kernel that scripts are compiled for, and the seed of BTF. */
#include "../../unit/fixtures/types_sample.h"

struct path {
    void *mnt;
    void *dentry;
};

struct sock {
    unsigned char address[16];
    unsigned short port;
};

struct sk_buff {
    struct sock *sk;
};

struct pt_regs {
    unsigned long ip;
};

struct bpf_perf_event_data {
    struct pt_regs regs;
};

struct task_struct {
    int pid;
    int tgid;
    char comm[16];
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct path path;
    struct sk_buff *skb;
    struct bpf_perf_event_data *event;
    sample_t sample;
};

long vfs_read(struct task_struct *task, struct sock *sk);

struct sample_node sample_head;

long vfs_read(struct task_struct *task, struct sock *sk)
{
    return task->pid + sk->port;
}
