/* Offsets in the `g` and `m` of Go's runtime, on x86-64. Each use is checked against a pointer that
 * leads back. BPF code includes this too. */
#pragma once

enum {
    GO_G_STACK_TOP = 8,
    GO_G_THREAD = 48,
    GO_G_SAVED_SP = 56,
    GO_G_SAVED_PC = 64,
    GO_M_GOROUTINE = 192,
    GO_M_GOROUTINE_1_25 = 184,
    GO_RECORD_SIZE = 256, /* which covers those */
    GO_G_REGISTER = 14,   /* since 1.17 */
};
