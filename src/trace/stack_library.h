/* The kernel half of the tracer's stacks: its prebuilt functions, and the maps that they use. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "ebpf/load.h"
#include "trace/event_ring.h"
#include "trace/kernel/shared.h"

enum {
    STACK_TABLE_ROWS = 1 << 19
};

/* What a script needs, beside kernel stacks. */
struct stack_needs {
    bool user_stacks;
    bool python_frames; /* in those */
    bool processes;     /* for those, or for `usym` */
    size_t stack_limit; /* how many to remember */
    /* Known to matter. */
    VECTOR(uint32_t) pids;
    VECTOR(const char *) files;
};

struct stack_library {
    struct ebpf_library *code;
    struct buffer image; /* of the code, if that had to be unpacked */
    VECTOR(int) fds;     /* owns those below */
    int ring_fd;
    struct event_ring ring;
    struct stack_state *state;
    /* Only for user stacks. */
    int processes_fd;
    int files_fd;
    struct python_maps python; /* all zeros until they are needed */
    struct unwind_tables *tables;
};

/* `library` starts as all zeros, and needs closing after a failure too. */
struct error *stack_library_open(const struct stack_needs *needs,
                                 struct stack_library *library) MUST_CHECK;
struct error *stack_library_add_python_maps(struct stack_library *library) MUST_CHECK;
/* For the programs that are loaded next. The library keeps the descriptor. */
struct error *stack_library_add_reader_map(struct stack_library *library, int *fd) MUST_CHECK;
void stack_library_close(struct stack_library *library);
