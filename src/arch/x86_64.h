/* x86-64. Include "arch/registers.h" rather than this. */
#pragma once

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15
};

#define ARCH_NAME "x86_64" /* as uname gives it */

enum {
    ARCH_ELF_MACHINE = 62,
    ARCH_REGISTER_COUNT = 16,
    ARCH_WORD = 8,
    ARCH_USER_ADDRESS_BITS = 47, /* unless a program asks for more */
    ARCH_SP = RSP,
    ARCH_FP = RBP,
    ARCH_RESULT = RAX,
    ARCH_SPARE = RBX, /* the dynamic linker's lazy binding keeps its frame there */
    ARCH_HAS_LINK_REGISTER = 0,
    ARCH_LINK = 0,
    ARCH_HAS_THUMB = 0,
};

#define ARCH_FRAME_RECORD FRAME_RECORD_AT_TOP

/* Each layout calls X(register, index of its word). */

/* ucontext_t, which is at the stack pointer of a signal's return trampoline. */
/* clang-format off */
#define ARCH_SIGNAL_REGISTERS(X)                                                     \
    X(R8, 5) X(R9, 6) X(R10, 7) X(R11, 8) X(R12, 9) X(R13, 10) X(R14, 11) X(R15, 12) \
    X(RDI, 13) X(RSI, 14) X(RBP, 15) X(RBX, 16) X(RDX, 17) X(RAX, 18) X(RCX, 19) X(RSP, 20)

/* What perf writes for ARCH_PERF_MASK. */
#define ARCH_PERF_REGISTERS(X)                                                      \
    X(RAX, 0) X(RBX, 1) X(RCX, 2) X(RDX, 3) X(RSI, 4) X(RDI, 5) X(RBP, 6) X(RSP, 7) \
    X(R8, 9) X(R9, 10) X(R10, 11) X(R11, 12) X(R12, 13) X(R13, 14) X(R14, 15) X(R15, 16)

/* struct pt_regs. */
#define ARCH_TASK_REGISTERS(X)                                                      \
    X(R15, 0) X(R14, 1) X(R13, 2) X(R12, 3) X(RBP, 4) X(RBX, 5) X(R11, 6) X(R10, 7) \
    X(R9, 8) X(R8, 9) X(RAX, 10) X(RCX, 11) X(RDX, 12) X(RSI, 13) X(RDI, 14) X(RSP, 19)
/* clang-format on */

enum {
    ARCH_SIGNAL_OPTIONAL_WORDS = 0,
    ARCH_SIGNAL_STACK_BASE = 2,
    ARCH_SIGNAL_SP = 20,
    ARCH_SIGNAL_PC = 21,
    ARCH_PERF_MASK = 0xff01ff,
    ARCH_PERF_PC = 8,
    ARCH_PERF_WORDS = 17,
    ARCH_TASK_PC = 16,
    ARCH_TASK_WORDS = 21,
};

/* The field of the kernel's thread_struct that points at thread-local storage. */
#define ARCH_THREAD_POINTER fsbase
#define ARCH_THREAD_POINTER_MEMBER fsbase
#define ARCH_THREAD_FIELDS unsigned long fsbase

SHARED_INLINE int arch_is_kernel_address(__u64 address)
{
    return (__s64)address < 0;
}

/* The `syscall` instruction leaves the address that follows it in rcx, and the kernel puts -ENOSYS
 * in rax until it has a result. */
SHARED_INLINE int arch_is_in_syscall(__u64 pc, const __u64 *registers)
{
    return registers[RCX] == pc && registers[RAX] == (__u64)-38;
}

SHARED_INLINE int arch_may_be_in_exec(__u64 pc, const __u64 *registers)
{
    return arch_is_in_syscall(pc, registers);
}

SHARED_INLINE __u64 arch_signature_bits(void)
{
    return 0;
}

/* By the code segment, which is 0x23 for 32-bit code. */
SHARED_INLINE int arch_task_is_native(const __u64 *words)
{
    return (words[17] & 0xffff) != 0x23;
}
