/* What machine code itself tells an unwinder, for the places that have no unwind tables: start-up
 * files, some linkers' PLT stubs, hand-written assembly, and most C on 32-bit Arm.
 *
 * There, a `pc` has its lowest bit set in Thumb code, as return addresses and symbols do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Some of an object's code, and the address of its first byte. */
struct code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    bool has_big_endian_data;
};

enum {
    FRAME_SHAPE_NOT_SAVED = INT32_MIN, /* it is still in its register */
    FRAME_SHAPE_LOST,
};

enum shape_trust {
    SHAPE_LIKELY,
    SHAPE_CERTAIN,
    SHAPE_DOUBTFUL
};

/* The caller's stack pointer is `base_register` + `offset`, and the rest is relative to that. */
struct frame_shape {
    uint8_t base_register;
    int32_t offset;
    int32_t return_address_slot;
    int32_t fp_slot;
    int32_t spare_slot;
    enum shape_trust trust;
};

/* The address of an interrupted instruction as a `pc`: with the Thumb bit, if the code looks so. */
uint64_t code_with_mode(const struct code *code, uint64_t pc);

/* Follows the code from `pc` to a return, to see what it takes off the stack. */
bool code_infer_frame(const struct code *code, uint64_t pc, bool is_return_address,
                      struct frame_shape *shape);

/* How far the code at `pc` reaches, if it begins as a program's entry point does. Otherwise 0. */
uint64_t code_entry_size(const struct code *code, uint64_t pc);
/* Whether `pc` is in, or just after, the stub that returns from a signal handler. */
bool code_is_signal_return(const struct code *code, uint64_t pc);
/* Whether `pc` is at a system call that starts a thread, or in the test of its result. */
bool code_is_at_clone(const struct code *code, uint64_t pc);
/* Whether `pc` is in the code after that, which only the new thread runs. */
bool code_is_thread_start(const struct code *code, uint64_t pc);
/* Whether the return address `pc` is between the two calls of `exit(function())`, as they are where
 * musl runs main or a thread. On 32-bit Arm, clang saves no return address in such a function. */
bool code_exits_with_result(const struct code *code, uint64_t pc);

/* Whether a call ends at `pc`. `*target` is 0 for an indirect one. */
bool code_follows_call(const struct code *code, uint64_t pc, uint64_t *target);
/* Whether the code seems to hold a jump to between `start` and `end`. */
bool code_jumps_into(const struct code *code, uint64_t start, uint64_t end);
