/* Puts Python's frames in the place of the interpreter's, among the native ones. */
#pragma once

#include "process/walk.h"
#include "runtime/python/build.h"

struct python_weaving {
    const struct python_build *build;
    const struct code_object *interpreter;
    struct address_space *space;
    const uint64_t *words; /* innermost first */
    size_t word_count;
    /* Both lists are known to reach back to the start of the thread. */
    bool shares_root;
    bool is_cut; /* the native one */
};

enum weaving_outcome {
    WEAVING_DONE,
    WEAVING_TOO_DEEP, /* the outer frames of both kinds are left out */
    WEAVING_FAILED,   /* the stack is as it was */
};

enum weaving_outcome python_weave_frames(const struct python_weaving *weaving,
                                         struct user_stack *stack);
/* Whether the native stack passes through the interpreter's loop. */
bool python_runs_loop(const struct python_weaving *weaving, const struct user_stack *stack);
