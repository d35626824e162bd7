/* How to get from a frame to its caller's. BPF code includes this too. */
#pragma once

#include "arch/registers.h"

/* The CFA is the caller's stack pointer, as DWARF calls it. */
enum rule_kind {
    RULE_NO_INFO,     /* look at the code itself */
    RULE_UNSUPPORTED, /* the tables need more than these kinds can say */
    RULE_ROOT,
    RULE_PLAIN,        /* CFA = register + offset */
    RULE_INDIRECT,     /* CFA = *(register + offset + index * word) + addend */
    RULE_PLT,          /* plain, and a word more once the pc is `addend` bytes into its stub */
    RULE_CLONE,        /* the root in a new thread, and plain in its creator */
    RULE_SIGNAL,       /* every register is in the signal frame */
    RULE_GENERATED,    /* by frame pointer, in generated code */
    RULE_GUESSED,      /* by frame pointer, for want of anything better */
    RULE_FRAME_LIST,   /* by frame pointer, in a runtime that ends the list with zero at the root */
    RULE_FALSE_RETURN, /* no call comes before this address, so the last step went wrong */
    RULE_INTERRUPTION, /* plain, but the caller made no call: a signal handler planted one */

    /* Go's runtime has left the caller's stack for another. */
    RULE_GO_SWITCHED,     /* plain, from the frame pointer */
    RULE_GO_CALLS_C,      /* the goroutine is at `addend` on the stack; plain from where it was */
    RULE_GO_SYSTEM_STACK, /* before 1.21, with no frame: the goroutine has the stack pointer */
    RULE_GO_MORE_STACK,   /* the goroutine has the caller's registers */
};

enum location_kind {
    LOCATION_SAME, /* for the stack pointer: the CFA */
    LOCATION_UNKNOWN,
    LOCATION_AT_CFA,      /* *(CFA + offset) */
    LOCATION_AT_REGISTER, /* *(base + offset) */
    LOCATION_IN_REGISTER, /* base + offset */
};

struct saved_location {
    __u8 kind;
    __u8 base;
    __s16 offset;
};

/* Too far from the CFA for a location's offset, a slot may still be near the register that the CFA
 * comes from: 64-bit Arm saves the return address at the bottom of a frame. */
SHARED_INLINE struct saved_location location_in_frame(__s64 slot, __u8 cfa_register,
                                                      __s64 cfa_offset)
{
    if (slot == (__s16)slot)
        return (struct saved_location){LOCATION_AT_CFA, 0, (__s16)slot};
    if (slot + cfa_offset == (__s16)(slot + cfa_offset))
        return (struct saved_location){LOCATION_AT_REGISTER, cfa_register,
                                       (__s16)(slot + cfa_offset)};
    return (struct saved_location){LOCATION_UNKNOWN, 0, 0};
}

/* Only these are followed from frame to frame, which keeps distinct rules few. */
enum saved_register {
    SAVED_PC,
    SAVED_SP,
    SAVED_FP,
    SAVED_SPARE,
    SAVED_COUNT
};

struct unwind_rule {
    __u8 kind;
    __u8 cfa_register;
    __u8 cfa_index; /* a register + 1, or 0 */
    __u8 is_inferred;
    __s32 cfa_offset;
    __s32 cfa_addend;
    struct saved_location saved[SAVED_COUNT];
    __u32 padding;
};
