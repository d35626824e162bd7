/* Why a stack did not reach its root. The numbers are stored in recordings: only append.
 * BPF code includes this too. */
#pragma once

enum cut_reason {
    CUT_NONE,
    CUT_DEPTH_LIMIT,
    CUT_COPY_LIMIT,
    CUT_STACK_UNREADABLE,
    CUT_NO_UNWIND_INFO,
    CUT_UNSUPPORTED_RULE,
    CUT_NO_FRAME_POINTER,
    CUT_UNMAPPED_CODE,
    CUT_OBJECT_UNREADABLE,
    CUT_MAPPING_CHANGED,
    CUT_OTHER_STACK,
    CUT_URETPROBE,
    CUT_FOREIGN_ABI,
    CUT_OTHER_NAMESPACE,
    CUT_KERNEL_DEPTH_LIMIT,
    CUT_NO_ROOM,
    CUT_OTHER_MACHINE,
    CUT_SHORT_COPY,
    CUT_CHAIN_LIMIT,
    CUT_WAIT_NOT_SEEN,
    CUT_REASON_COUNT,
};

struct cut_description {
    const char *name; /* stable, for JSON */
    const char *cause;
    const char *fix; /* NULL when the user can do nothing */
};

/* Also describes a number from a later version. */
const struct cut_description *cut_reason_describe(unsigned reason);
