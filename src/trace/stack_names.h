/* What frames are called. Nothing is read until it is asked for, and answers are remembered. */
#pragma once

#include "base/arena.h"
#include "symbol/kernel_symbols.h"
#include "symbol/native_symbols.h"
#include "trace/known_stack.h"

/* Valid until the next look-up. */
struct frame_name {
    /* Innermost first: all but the last were inlined. There are none if it has no name. */
    const struct source_location *locations;
    size_t count;
    const char *in_full; /* the last one's function, with its parameters or else still mangled */
    uint64_t offset;     /* of the address in that function */
};

/* All zeros, but for the settings, is ready for use. */
struct stack_names {
    const char *debug_folders;         /* separated by colons, or NULL */
    struct debug_source *debug_source; /* or NULL */
    bool may_wait;                     /* for it */
    bool demangles;
    struct kernel_symbols *kernel;
    struct native_symbols *native;
    struct map answers;
    struct arena texts;
    struct map generated;   /* by process word */
    struct buffer warnings; /* lines on why generated code lacks names */
};

void stack_names_deinit(struct stack_names *names);

struct frame_name stack_names_of_kernel(struct stack_names *names, uint64_t address);
struct frame_name stack_names_of_frame(struct stack_names *names, const struct known_stack *stack,
                                       const struct known_frame *frame, enum name_detail detail);
