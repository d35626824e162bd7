/* What /proc says of a thread that is blocked. Reading it neither stops nor wakes the thread. */
#pragma once

#include "base/buffer.h"
#include "sys/proc.h"

struct blocked_place {
    uint64_t pc;
    uint64_t sp;
    uint64_t arguments_hash;
    uint64_t is_in_syscall;
};

/* Sets errno on failure: EAGAIN for a thread that runs. All zeros for one with no user part. */
bool blocked_thread_place(uint32_t folder, struct blocked_place *place);
/* Appends its stack from `sp` on, up to a page that cannot be read or `limit` bytes. */
void blocked_thread_copy_stack(uint32_t tid, uint64_t sp, size_t limit, struct buffer *stack);
/* Its kernel functions, innermost first and one a line, for the caller to free. Needs root. */
char *blocked_thread_kernel_stack(uint32_t folder);
