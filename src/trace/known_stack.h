/* A stack whose frames are tied to their files, which it holds, so that it outlives its process. */
#pragma once

#include "profile/cut_reason.h"
#include "runtime/code_home.h"
#include "symbol/resolution.h"

struct known_frame {
    uint64_t address;           /* inside the instruction, which for a caller is its call */
    struct code_object *object; /* NULL in the kernel, in generated code and outside all code */
    uint64_t bias;
    struct source_location *interpreted; /* for a frame of Python's, whose address is then a hash */
    bool is_return;                      /* the pc is one byte on */
    bool is_generated;                   /* a runtime's perf map may name it */
};

/* It never changes, but for its count of references. */
struct known_stack {
    unsigned references;
    uint64_t process; /* its word, or 0 for the kernel */
    struct code_home home;
    uint64_t met_ns;
    enum cut_reason cut;
    size_t count;
    struct known_frame frames[];
};
