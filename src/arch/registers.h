/* The registers of the architecture that we are built for, numbered as DWARF numbers them.
 * BPF code includes this too.
 *
 * An architecture's header defines:
 *   ARCH_ELF_MACHINE, ARCH_REGISTER_COUNT (a power of two), ARCH_WORD (bytes);
 *   ARCH_USER_ADDRESS_BITS;
 *   ARCH_SP, ARCH_FP, ARCH_RESULT, and ARCH_SPARE, one more saved register that rules rely on;
 *   ARCH_HAS_LINK_REGISTER, with ARCH_LINK; ARCH_HAS_THUMB; ARCH_FRAME_RECORD;
 *   the layouts of saved registers: ARCH_SIGNAL_*, ARCH_PERF_* and ARCH_TASK_*;
 *   arch_is_kernel_address, arch_is_in_syscall, arch_may_be_in_exec, arch_task_is_native and
 *   arch_signature_bits. */
#pragma once

#include <linux/types.h>

#define SHARED_INLINE static inline __attribute__((always_inline))

/* Where a function keeps its caller's frame pointer and the return address, side by side. */
enum {
    FRAME_RECORD_AT_TOP,
    FRAME_RECORD_ANYWHERE,
    FRAME_RECORD_NONE /* each compiler has its own layout */
};

#if defined(__TARGET_ARCH_aarch64) || defined(__aarch64__)
#include "arch/aarch64.h"
#elif defined(__TARGET_ARCH_arm) || defined(__arm__)
#include "arch/arm.h"
#elif defined(__TARGET_ARCH_x86_64) || defined(__x86_64__)
#include "arch/x86_64.h"
#else
#error "this architecture has no file in src/arch"
#endif
