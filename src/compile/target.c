#include "compile/target.h"

const char *probe_kind_name(enum probe_kind kind)
{
    static const char *const NAMES[PROBE_KIND_COUNT] = {
        [PROBE_BEGIN] = "begin",
        [PROBE_END] = "end",
        [PROBE_SELF] = "self",
        [PROBE_TEST] = "test",
        [PROBE_BENCH] = "bench",
        [PROBE_INTERVAL] = "interval",
        [PROBE_PROFILE] = "profile",
        [PROBE_SOFTWARE] = "software",
        [PROBE_HARDWARE] = "hardware",
        [PROBE_WATCHPOINT] = "watchpoint",
        [PROBE_TRACEPOINT] = "tracepoint",
        [PROBE_RAW_TRACEPOINT] = "rawtracepoint",
        [PROBE_KPROBE] = "kprobe",
        [PROBE_KRETPROBE] = "kretprobe",
        [PROBE_FENTRY] = "fentry",
        [PROBE_FEXIT] = "fexit",
        [PROBE_UPROBE] = "uprobe",
        [PROBE_URETPROBE] = "uretprobe",
        [PROBE_USDT] = "usdt",
        [PROBE_ITERATOR] = "iter",
    };

    return NAMES[kind];
}
