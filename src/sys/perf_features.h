/* What perf events have gained since Linux 3.10, and how to do without. Each is probed, as vendors'
 * kernels have many from later versions. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

enum perf_feature {
    FEATURE_DUMMY_EVENT,    /* 3.12 */
    FEATURE_CLOSE_ON_EXEC,  /* 3.14 */
    FEATURE_MMAP2,          /* 3.16 */
    FEATURE_EXEC_RECORDS,   /* 3.16 */
    FEATURE_USER_STACKS,    /* 3.7, but later on Arm */
    FEATURE_OWN_CLOCK,      /* 4.1 */
    FEATURE_SWITCH_RECORDS, /* 4.3 */
    FEATURE_CGROUPS,        /* 5.7, with CONFIG_CGROUP_PERF */
    FEATURE_LOST_COUNTS,    /* 6.0 */
};

enum {
    /* PERF_FORMAT_LOST, which older headers lack. */
    FORMAT_LOST = 1 << 4
};

bool perf_has_feature(enum perf_feature feature);

/* Takes from a request what this kernel lacks and callers can do without: they then get
 * PERF_RECORD_MMAP, no mark on an exec, and times on perf's own clock. */
void perf_leave_out_missing(struct perf_event_attr *attributes, unsigned long *flags);

/* What to add to a time on perf's own clock to get the monotonic one. The two drift apart. */
bool perf_measure_clock(int64_t *offset_ns);
