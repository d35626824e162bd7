#include "profile/cut_reason.h"

#include <stddef.h>

static const struct cut_description descriptions[CUT_REASON_COUNT] = {
    [CUT_NONE] = {"unknown", "the reason was not recorded", NULL},
    [CUT_DEPTH_LIMIT] = {"depth-limit", "the stack has more than 2,048 frames", NULL},
    [CUT_COPY_LIMIT] = {"copy-limit", "the stack is larger than the part that was copied",
                        "record as root with --sampler bpf"},
    [CUT_STACK_UNREADABLE] = {"stack-unreadable", "a page of the stack was not in memory", NULL},
    [CUT_NO_UNWIND_INFO] = {"no-unwind-info", "code has neither unwind tables nor frame pointers",
                            "build it with -fasynchronous-unwind-tables"},
    [CUT_UNSUPPORTED_RULE] = {"unsupported-rule",
                              "an unwind rule needs more than a sample can give", NULL},
    [CUT_NO_FRAME_POINTER] = {"no-frame-pointer", "generated code keeps no frame pointer",
                              "have the runtime keep it (Java: -XX:+PreserveFramePointer)"},
    [CUT_UNMAPPED_CODE] = {"unmapped-code", "an address lies outside all known code", NULL},
    [CUT_OBJECT_UNREADABLE] = {"object-unreadable",
                               "a program or library was gone, damaged or not readable", NULL},
    [CUT_MAPPING_CHANGED] = {"mapping-changed", "code was replaced just before the sample", NULL},
    [CUT_OTHER_STACK] = {"other-stack",
                         "a signal handler, or Go's runtime, ran on a stack of its own",
                         "record as root with --sampler bpf"},
    [CUT_URETPROBE] = {"uretprobe", "a return probe hides a return address",
                       "stop the tracer that placed it"},
    [CUT_FOREIGN_ABI] = {"foreign-abi", "the program is 32-bit and hotline is not", NULL},
    [CUT_OTHER_NAMESPACE] = {"other-namespace", "the process is outside hotline's PID namespace",
                             "record from the host"},
    [CUT_KERNEL_DEPTH_LIMIT] = {"kernel-depth-limit",
                                "the kernel part is deeper than kernel.perf_event_max_stack", NULL},
    [CUT_NO_ROOM] = {"no-room", "samples came faster than new code's stacks could be copied",
                     "take fewer, with -F or -c"},
    [CUT_OTHER_MACHINE] = {"other-machine", "the stack was copied on another kind of processor",
                           "run perf script there, and read its output"},
    [CUT_SHORT_COPY] = {"short-copy", "the stack is larger than the part that perf copied",
                        "perf record --call-graph dwarf,65528"},
    [CUT_CHAIN_LIMIT] = {"chain-limit", "the call chain is as long as the kernel allowed",
                         "raise kernel.perf_event_max_stack"},
    [CUT_WAIT_NOT_SEEN] = {"wait-not-seen", "a wait was timed, but its stack could not be taken",
                           "record as root with --sampler bpf"},
};

const struct cut_description *cut_reason_describe(unsigned reason)
{
    return &descriptions[reason < CUT_REASON_COUNT ? reason : CUT_NONE];
}
