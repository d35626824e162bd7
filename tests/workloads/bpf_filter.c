/* bpf_filter MILLISECONDS: after the checkpoint "ready", loads a BPF program called busy_filter and
 * runs it, attached to nothing. It stays loaded through the checkpoint "done". */
#include "workload.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

enum {
    LENGTH = 2000
};

static int load(void)
{
    static struct bpf_insn code[LENGTH];
    static union bpf_attr request = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
        .insn_cnt = LENGTH,
        .prog_name = "busy_filter",
    };

    code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345};
    code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    request.insns = (unsigned long)code;
    request.license = (unsigned long)"MIT";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

static FRAME void run_filter(int program, double milliseconds)
{
    static char packet[64];
    static union bpf_attr request;

    request.test.prog_fd = program;
    request.test.data_in = (unsigned long)packet;
    request.test.data_size_in = sizeof packet;
    request.test.repeat = 500;
    REPEAT_FOR(milliseconds, 1,
               CHECK(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) == 0));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    checkpoint("ready");
    int program = load();
    CHECK(program >= 0);
    run_filter(program, number(argv[1]));
    checkpoint("done");
    return 0;
}
