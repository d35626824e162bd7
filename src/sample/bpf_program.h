/* Loads the sampler's kernel half, and maps the memory that it shares with us. */
#pragma once

#include "base/error.h"
#include "sample/kernel/shared.h"

struct bpf_program_needs {
    struct bpf_settings settings;
    bool overflows;
    bool tracepoints;
    bool waits;
};

/* Descriptors belong to `object`, and are negative for programs that were not needed. */
struct loaded_program {
    struct bpf_object *object;
    int on_overflow;
    int on_tracepoint;
    int on_fork;
    int processes;
    int output;
    int cgroup;
    struct unwind_tables *tables;
    size_t tables_size;
    struct bpf_shared *shared;
    struct bpf_cpu *cpus;
    size_t cpu_count;
};

/* Says why this machine or user cannot load it, if that can be told without trying. */
struct error *bpf_program_check(void) MUST_CHECK;
/* `program` starts as all zeros, and needs unloading after a failure too. */
struct error *bpf_program_load(const struct bpf_program_needs *needs,
                               struct loaded_program *program) MUST_CHECK;
void bpf_program_unload(struct loaded_program *program);
