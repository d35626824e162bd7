/* CPython. Its frames are read in the kernel, at the moment of a sample, as words that this side
 * names and weaves into the native stack. The parts are in python/. */
#pragma once

#include "process/walk.h"
#include "runtime/python/codes.h"
#include "runtime/runtime.h"

extern const struct runtime runtime_python;

struct python;

/* The way to the kernel half. All zeros where there is none. */
struct python_connector {
    /* Called once, for the first interpreter. The maps must outlive the runtime. */
    struct error *(*connect)(void *context, struct python_maps *maps);
    void *context;
};

/* Until this is called, no interpreter is looked for. */
void python_enable(struct python *python, struct python_connector connector);

bool python_runs_in(const struct python *python, uint32_t pid);

/* The Python frames of one stack. */
struct python_frames {
    const uint64_t *words; /* from the kernel */
    size_t count;
    uint32_t blocked_tid; /* or else, if not 0: a thread that holds still, to be read now */
};

/* `cut` is why the native `stack` ends early, and the result is the same for the woven one. Its
 * Python frames are those for which `python_is_frame` holds. */
enum cut_reason python_weave(struct python *python, struct process *process,
                             struct python_frames frames, enum cut_reason cut,
                             struct user_stack *stack);
/* For a frame of the latest weaving. False, with a stand-in, if its code could not be read. */
bool python_locate(const struct python *python, uint64_t frame, struct python_position *position);
