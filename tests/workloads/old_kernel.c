/* old_kernel [--no-stacks] COMMAND...: runs the command on what seems Linux 3.10, by refusing the
 * calls and the parts of perf events that came later, with the errors of that version. With the
 * option it cannot copy stacks either, as was so on Arm. */
#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    LAST_CALL = SYS_finit_module,
    FLAG_BITS = 23,        /* up to exclude_callchain_user */
    SAMPLE_TYPE_BITS = 16, /* up to PERF_SAMPLE_DATA_SRC */
    READ_FORMAT_BITS = 4,
    OPEN_FLAG_BITS = 3,
};

#define ASK_ABOUT(call)                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static int install_filter(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        ASK_ABOUT(SYS_perf_event_open),
        ASK_ABOUT(SYS_fstatfs),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PERF_EVENT_IOC_ID, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(steps) / sizeof(*steps), steps};

    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &program);
}

static int judge_event(const struct seccomp_notif *call, bool copies_stacks)
{
    struct perf_event_attr event = {0};
    struct iovec ours = {&event, PERF_ATTR_SIZE_VER5};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec theirs = {(void *)call->data.args[0], PERF_ATTR_SIZE_VER5};
    uint64_t flags;

    CHECK(process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0) > 0);
    memcpy(&flags, &event.read_format + 1, sizeof(flags));
    if (call->data.args[4] >> OPEN_FLAG_BITS)
        return EINVAL;
    if (event.sample_regs_intr || event.aux_watermark || event.sample_max_stack)
        return E2BIG;
    if (flags >> FLAG_BITS || event.sample_type >> SAMPLE_TYPE_BITS ||
        event.read_format >> READ_FORMAT_BITS)
        return EINVAL;
    if (!copies_stacks && event.sample_type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        return ENOSYS;
    return event.type == PERF_TYPE_SOFTWARE && event.config >= PERF_COUNT_SW_DUMMY ? ENOENT : 0;
}

static int judge_descriptor(const struct seccomp_notif *call)
{
    char text[256] = "";

    snprintf(text, sizeof(text), "/proc/%u/fdinfo/%d", call->pid, (int)call->data.args[0]);

    int fd = open(text, O_RDONLY);
    const char *flags = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "flags:") : NULL;

    close(fd);
    return flags && strtoul(flags + strlen("flags:"), NULL, 8) & O_PATH ? EBADF : 0;
}

static _Noreturn void answer_calls(int listener, bool copies_stacks)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        struct seccomp_notif call = {0};

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;

        int number = call.data.nr == SYS_fstatfs ? judge_descriptor(&call)
                                                 : judge_event(&call, copies_stacks);
        struct seccomp_notif_resp answer = {.id = call.id,
                                            .error = -number,
                                            .flags = number ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};

        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    bool copies_stacks = strcmp(argv[1], "--no-stacks") != 0;
    char **command = argv + (copies_stacks ? 1 : 2);
    int listener = install_filter();

    CHECK(listener >= 0);
    if (fork() == 0)
        answer_calls(listener, copies_stacks);
    CHECK(execv(command[0], command) == 0);
}
