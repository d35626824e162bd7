/* The registers of the architecture that we are built for, numbered as DWARF numbers them.
 * BPF code includes this too.
 *
 * An architecture's header defines:
 *   ARCH_ELF_MACHINE, ARCH_REGISTER_COUNT (a power of two), ARCH_WORD (bytes);
 *   ARCH_USER_ADDRESS_BITS;
 *   ARCH_SP, ARCH_FP, ARCH_RESULT, and ARCH_SPARE, one more saved register that rules rely on;
 *   the layouts of saved registers: ARCH_SIGNAL_*, ARCH_PERF_* and ARCH_TASK_*;
 *   arch_is_kernel_address, arch_is_in_syscall and arch_task_is_native. */
#pragma once

#include <linux/types.h>

#define SHARED_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#include "arch/x86_64.h"
#else
#error "this architecture has no file in src/arch"
#endif
