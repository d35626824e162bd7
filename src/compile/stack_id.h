/* How a script holds a stack: as one word, whose frames user space learns separately. Generated
 * code gets these words from prebuilt functions, and BPF C includes this too.
 *
 *   uint64 trace_kernel_stack(void *context, uint64 limit)
 *   uint64 trace_user_stack(void *context, uint64 limit)
 *   uint64 trace_process(void)     the current process and its exec, for a `usym_value`
 */
#pragma once

enum {
    /* The low bits count the frames, and the rest tell stacks apart. 0 is the empty stack. */
    STACK_DEPTH_BITS = 11,
    STACK_DEPTH_LIMIT = 1024,
    /* From this bit on, a kernel stack's limit says how many frames to skip. That is 1, the
     * function's own, in programs whose context has no registers: raw tracepoints, fentry and the
     * like. */
    STACK_SKIP_SHIFT = 16,
    /* What those functions may take of the kernel's 512 bytes of stack and 8 frames. */
    STACK_LIBRARY_BYTES = 256,
    STACK_LIBRARY_FRAMES = 5,
};
