/* 64-bit Arm, in either byte order. Include "arch/registers.h" rather than this. */
#pragma once

#define ARCH_NAME "aarch64" /* as uname gives it */

enum {
    ARCH_ELF_MACHINE = 183,
    ARCH_REGISTER_COUNT = 32,
    ARCH_WORD = 8,
    ARCH_USER_ADDRESS_BITS = 48,
    ARCH_SP = 31,
    ARCH_FP = 29,
    ARCH_RESULT = 0,
    ARCH_SPARE = 19,
    ARCH_HAS_LINK_REGISTER = 1,
    ARCH_LINK = 30,
    ARCH_HAS_THUMB = 0,
};

#define ARCH_FRAME_RECORD FRAME_RECORD_ANYWHERE

/* Each layout calls X(register, index of its word). */

/* clang-format off */
#define EIGHT_REGISTERS(X, first, word)                                                   \
    X((first), (word)) X((first) + 1, (word) + 1) X((first) + 2, (word) + 2)              \
    X((first) + 3, (word) + 3) X((first) + 4, (word) + 4) X((first) + 5, (word) + 5)      \
    X((first) + 6, (word) + 6) X((first) + 7, (word) + 7)
#define REGISTERS_FROM(X, word)                                      \
    EIGHT_REGISTERS(X, 0, word) EIGHT_REGISTERS(X, 8, (word) + 8)    \
    EIGHT_REGISTERS(X, 16, (word) + 16) EIGHT_REGISTERS(X, 24, (word) + 24)
/* clang-format on */

/* siginfo_t and then ucontext_t are at the stack pointer of a signal's return trampoline. */
#define ARCH_SIGNAL_REGISTERS(X) REGISTERS_FROM(X, 39)
/* What perf writes for ARCH_PERF_MASK. */
#define ARCH_PERF_REGISTERS(X) REGISTERS_FROM(X, 0)
/* struct user_pt_regs. */
#define ARCH_TASK_REGISTERS(X) REGISTERS_FROM(X, 0)

#define ARCH_PERF_MASK 0x1ffffffffULL

enum {
    ARCH_SIGNAL_OPTIONAL_WORDS = 0,
    ARCH_SIGNAL_STACK_BASE = 18,
    ARCH_SIGNAL_SP = 70,
    ARCH_SIGNAL_PC = 71,
    ARCH_PERF_PC = 32,
    ARCH_PERF_WORDS = 33,
    ARCH_TASK_PC = 32,
    ARCH_TASK_WORDS = 34,
};

/* The field of the kernel's thread_struct that points at thread-local storage. */
#define ARCH_THREAD_POINTER uw.tp_value
#define ARCH_THREAD_POINTER_MEMBER uw /* the direct member that starts with it */
#define ARCH_THREAD_FIELDS      \
    struct {                    \
        unsigned long tp_value; \
    } uw

SHARED_INLINE int arch_is_kernel_address(__u64 address)
{
    return (__s64)address < 0;
}

/* `svc` leaves no trace in the registers. */
SHARED_INLINE int arch_is_in_syscall(__u64 pc, const __u64 *registers)
{
    (void)pc;
    (void)registers;
    return 0;
}

/* x8 holds the number of execve or execveat. */
SHARED_INLINE int arch_may_be_in_exec(__u64 pc, const __u64 *registers)
{
    (void)pc;
    return registers[8] == 221 || registers[8] == 281;
}

/* By the processor state, which has this bit in 32-bit code. */
SHARED_INLINE int arch_task_is_native(const __u64 *words)
{
    return !(words[33] & 0x10);
}

/* The bits of a return address that pointer authentication takes. They depend on how the kernel was
 * built, so ask the processor: xpaclri clears them, and does nothing where there are none. */
SHARED_INLINE __u64 arch_signature_bits(void)
{
    const __u64 user_bits = (1ULL << 55) - 1;
    __u64 kept = (1ULL << ARCH_USER_ADDRESS_BITS) - 1;

#ifdef __aarch64__
    __asm__("mov x30, %1; hint #7; mov %0, x30" : "=r"(kept) : "r"(user_bits) : "x30");
#endif
    return ~(kept & user_bits);
}
