/* Where a process keeps the names of its generated code. */
#pragma once

#include "process/object.h"

struct process;
struct runtime;

/* It can outlive the process. All zeros is nowhere. */
struct code_home {
    struct file_view *view;
    uint32_t pid;
    uint32_t inner_pid;
    uint64_t known_ns;             /* a time since boot by which it had started */
    const struct runtime *runtime; /* or NULL */
    struct code_object *dump;      /* or NULL */
};

/* Borrows from the process. */
struct code_home code_home_of(const struct process *process);
struct code_home code_home_retain(struct code_home home);
void code_home_release(struct code_home *home);
