/* Frames and stacks for the formats that give names and no code to look them up in. */
#pragma once

#include "import/importer.h"
#include "profile/profile_check.h"

enum {
    INLINE_DEPTH_LIMIT = 256
};

/* A function and its line, as a file states them. */
struct named_call {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint32_t object;
    enum frame_kind kind;   /* FRAME_CUT for the mark of a truncated stack */
    bool is_inlined;        /* into the call before */
    uint32_t symbol_offset; /* plus one; 0 when it is not known */
};

/* The address of such a frame is a number of no meaning, but for what it has above this bit. */
enum {
    SYMBOL_OFFSET_SHIFT = 9
};

/* As in `struct named_call`. */
static inline uint32_t named_frame_symbol_offset(const struct frame *frame)
{
    return (uint32_t)(frame->address >> SYMBOL_OFFSET_SHIFT);
}

/* The function that a name stands for, which may be our own spelling of one with no name. */
struct named_call named_call_of(struct profile *profile, const char *name, uint32_t object,
                                enum frame_kind kind);
/* The object at `path`, whose symbols are not ours to read. */
uint32_t named_object(struct profile *profile, const char *path, const char *identity);
enum frame_kind frame_kind_of_object(const char *path);

struct named_level {
    struct named_call call;
    uint32_t location;
    uint32_t caller;
    uint32_t stack;
};

struct known_call {
    struct named_call call;
    uint32_t inlined_into;
    uint32_t location;
    uint32_t frame; /* 0 until it is known */
};

/* Gathers one stack after another. All zeros but for `import` is ready. */
struct named_stack {
    struct import *import;
    VECTOR(struct named_call) calls;
    bool is_too_deep;
    VECTOR(struct known_call) by_function; /* the last of each, which saves two look-ups */

    /* The stack before, outermost first. The next mostly begins the same way. */
    VECTOR(struct named_level) levels;
};

void named_stack_deinit(struct named_stack *stack);
/* Innermost first. Calls beyond STACK_DEPTH_LIMIT truncate the stack. */
void named_stack_add(struct named_stack *stack, struct named_call call);
/* The profile's stack for the calls that were added, which are then forgotten. */
uint32_t named_stack_finish(struct named_stack *stack);
