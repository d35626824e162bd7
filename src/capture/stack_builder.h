/* Turns a sample's record into a stack of the profile, finishing the walk where it must. */
#pragma once

#include "capture/jit_frames.h"
#include "capture/namer.h"
#include "runtime/python.h"
#include "sample/record.h"

struct stack_level {
    uint64_t address;
    uint32_t stack;
};

/* A thread's last stack, outermost first. The next one mostly begins the same way, and taking that
 * part as it is saves two table look-ups a frame. */
struct recent_stack {
    uint64_t image;
    uint64_t changes; /* of the address space */
    uint32_t base;
    VECTOR(struct stack_level) levels;
};

enum {
    RECENT_STACK_COUNT = 64
};

struct stack_builder {
    struct profile *profile;
    struct namer *namer;
    struct jit_frames jit;
    struct python *python; /* NULL for native frames only */
    struct unwind_cache unwind;
    bool reads_live_stacks;
    bool has_other_kernel; /* than the running one, so the owner names its frames */
    size_t kernel_depth_limit;

    bool has_new_object;      /* since the owner last cleared this */
    struct map first_names;   /* by profile object: 1 + the names hash of its first file */
    struct map python_frames; /* the profile's, by their words */
    uint32_t kernel_object;
    struct user_stack user;
    struct recent_stack recent[RECENT_STACK_COUNT]; /* by thread id */
};

void stack_builder_deinit(struct stack_builder *builder);
/* Goes on in a profile that has the same objects, and none of the frames. */
void stack_builder_move_to(struct stack_builder *builder, struct profile *profile);
/* Call before that, for a profile that has none of the objects either. */
void stack_builder_forget_objects(struct stack_builder *builder, struct profile *profile);

uint32_t stack_builder_build(struct stack_builder *builder, struct process *process,
                             const struct record_batch *batch, const struct record *record,
                             bool *is_cut);
/* The stack that stands for time in the kernel that could not be sampled. */
uint32_t stack_builder_unsampled(struct stack_builder *builder);
