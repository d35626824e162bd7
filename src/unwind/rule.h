/* How to get from a frame to its caller's. BPF code includes this too. */
#pragma once

#include "arch/registers.h"

/* The CFA is the caller's stack pointer, as DWARF calls it. */
enum rule_kind {
    RULE_NO_INFO,     /* look at the code itself */
    RULE_UNSUPPORTED, /* the tables need more than these kinds can say */
    RULE_ROOT,
    RULE_PLAIN,      /* CFA = register + offset */
    RULE_INDIRECT,   /* CFA = *(register + offset + index * word) + addend */
    RULE_PLT,        /* plain, and a word more once the pc is `addend` bytes into its stub */
    RULE_CLONE,      /* the root in a new thread, and plain in its creator */
    RULE_SIGNAL,     /* every register is in the signal frame */
    RULE_GENERATED,  /* by frame pointer, in generated code */
    RULE_GUESSED,    /* by frame pointer, for want of anything better */
    RULE_FRAME_LIST, /* by frame pointer, in a runtime that ends the list with zero at the root */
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
