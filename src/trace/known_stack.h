/* A stack whose frames are tied to their files, which it holds, so that it outlives its process. */
#pragma once

#include "process/object.h"
#include "profile/cut_reason.h"

struct known_frame {
    uint64_t address;           /* inside the instruction, which for a caller is its call */
    struct code_object *object; /* NULL in the kernel, in generated code and outside all code */
    uint64_t bias;
    bool is_return;    /* the pc is one byte on */
    bool is_generated; /* a runtime's perf map may name it */
};

/* Where a process keeps the names of its generated code. */
struct runtime_home {
    struct file_view *view; /* or NULL */
    uint32_t inner_pid;
};

/* It never changes, but for its count of references. */
struct known_stack {
    unsigned references;
    uint64_t process; /* its word, or 0 for the kernel */
    struct runtime_home home;
    enum cut_reason cut;
    size_t count;
    struct known_frame frames[];
};
