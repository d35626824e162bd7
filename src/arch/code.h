/* What machine code itself tells an unwinder, for the places that have no unwind tables: start-up
 * files, some linkers' PLT stubs, hand-written assembly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Some of an object's code, and the address of its first byte. */
struct code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

enum {
    FRAME_SHAPE_NOT_SAVED = INT32_MIN
};

/* The caller's stack pointer is `base_register` + `offset`, and the rest is relative to that. */
struct frame_shape {
    uint8_t base_register;
    int32_t offset;
    int32_t return_address_slot;
    int32_t fp_slot;
    int32_t spare_slot;
};

/* Follows the code from `pc` to a return, to see what it takes off the stack. */
bool code_infer_frame(const struct code *code, uint64_t pc, struct frame_shape *shape);

/* Whether the code at `pc` begins as a program's entry point does. */
bool code_is_entry_point(const struct code *code, uint64_t pc);
/* Whether `pc` is in, or just after, the stub that returns from a signal handler. */
bool code_is_signal_return(const struct code *code, uint64_t pc);
/* Whether `pc` is at a system call that starts a thread, or in the test of its result. */
bool code_is_at_clone(const struct code *code, uint64_t pc);

/* Whether a call ends at `pc`. `*target` is 0 for an indirect one. */
bool code_follows_call(const struct code *code, uint64_t pc, uint64_t *target);
/* Whether the code seems to hold a jump to between `start` and `end`. */
bool code_jumps_into(const struct code *code, uint64_t start, uint64_t end);
