/* 32-bit Arm, in either byte order. Include "arch/registers.h" rather than this. */
#pragma once

#define ARCH_NAME "armv7l" /* as uname gives it */

enum {
    ARCH_ELF_MACHINE = 40,
    ARCH_REGISTER_COUNT = 16,
    ARCH_WORD = 4,
    ARCH_USER_ADDRESS_BITS = 32,
    ARCH_SP = 13,
    ARCH_FP = 11,
    ARCH_RESULT = 0,
    ARCH_SPARE = 7, /* Thumb code's frame pointer */
    ARCH_HAS_LINK_REGISTER = 1,
    ARCH_LINK = 14,
    ARCH_HAS_THUMB = 1,
};

#define ARCH_FRAME_RECORD FRAME_RECORD_NONE

/* Each layout calls X(register, index of its word). */

/* clang-format off */
#define REGISTERS_FROM(X, word)                                                \
    X(0, (word)) X(1, (word) + 1) X(2, (word) + 2) X(3, (word) + 3)            \
    X(4, (word) + 4) X(5, (word) + 5) X(6, (word) + 6) X(7, (word) + 7)        \
    X(8, (word) + 8) X(9, (word) + 9) X(10, (word) + 10) X(11, (word) + 11)    \
    X(12, (word) + 12) X(13, (word) + 13) X(14, (word) + 14) X(15, (word) + 15)
/* clang-format on */

/* ucontext_t, which is at the stack pointer of a signal's return trampoline, or after the siginfo_t
 * of a handler that asked for one. */
#define ARCH_SIGNAL_REGISTERS(X) REGISTERS_FROM(X, 8)
/* What perf writes for ARCH_PERF_MASK. It has no status register, so no Thumb bit. */
#define ARCH_PERF_REGISTERS(X) REGISTERS_FROM(X, 0)
/* struct pt_regs. */
#define ARCH_TASK_REGISTERS(X) REGISTERS_FROM(X, 0)

enum {
    ARCH_SIGNAL_OPTIONAL_WORDS = 32,
    ARCH_SIGNAL_STACK_BASE = 2,
    ARCH_SIGNAL_SP = 21,
    ARCH_SIGNAL_PC = 23,
    ARCH_PERF_MASK = 0xffff,
    ARCH_PERF_PC = 15,
    ARCH_PERF_WORDS = 16,
    ARCH_TASK_PC = 15,
    ARCH_TASK_WORDS = 18,
};

/* The BPF sampler is built for this architecture, and never loaded. */
#define ARCH_THREAD_POINTER tp_value
#define ARCH_THREAD_FIELDS unsigned long tp_value

SHARED_INLINE int arch_is_kernel_address(__u64 address)
{
    return address >= 0xbf000000;
}

/* `svc` leaves no trace in the registers. */
SHARED_INLINE int arch_is_in_syscall(__u64 pc, const __u64 *registers)
{
    (void)pc;
    (void)registers;
    return 0;
}

/* r7 holds the number of execve or execveat. */
SHARED_INLINE int arch_may_be_in_exec(__u64 pc, const __u64 *registers)
{
    (void)pc;
    return registers[7] == 11 || registers[7] == 387;
}

SHARED_INLINE int arch_task_is_native(const __u64 *words)
{
    (void)words;
    return 1;
}

SHARED_INLINE __u64 arch_signature_bits(void)
{
    return 0;
}
