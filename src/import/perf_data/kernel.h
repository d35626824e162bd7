/* Names the kernel's frames: from the running kernel if it is the recorded build, and else from a
 * copy of /proc/kallsyms. The kernel may have been loaded at another address since. */
#pragma once

#include "import/perf_data/binaries.h"

/* A module, or a function that was loaded by itself, such as a BPF program. */
struct kernel_range {
    uint64_t start;
    uint64_t end;
    uint32_t object;   /* strings of the profile */
    uint32_t function; /* 0 for a module */
};

/* All zeros is empty. */
struct recorded_kernel {
    VECTOR(struct kernel_range) ranges;
    uint32_t anchor; /* a symbol, as a string of the profile, and where it was */
    uint64_t anchor_address;
};

void recorded_kernel_deinit(struct recorded_kernel *kernel);

void recorded_kernel_add_mapping(struct recorded_kernel *kernel, struct perf_run *run,
                                 const struct code_range *range);
void recorded_kernel_add_symbol(struct recorded_kernel *kernel, struct profile *profile,
                                struct reader body);
void recorded_kernel_name_frames(struct recorded_kernel *kernel, const struct binaries *binaries);
