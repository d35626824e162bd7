/* How a function's weight is spread over its source lines. */
#pragma once

#include "service/live_tree.h"

/* Where some functions are running or calling. 0 stands for nowhere. */
struct function_calls {
    uint32_t *in_locations; /* the innermost location of each chain of inlining that is in one */
    uint32_t *in_stacks;    /* the innermost part of each stack whose frame has such a location */
};

/* `is_wanted` is by function. */
struct function_calls function_calls_find(const struct profile *profile, const bool *is_wanted);
void function_calls_deinit(struct function_calls *calls);

struct hot_line {
    uint32_t file;
    uint32_t line; /* 0 for code with no line */
    uint64_t self;
    uint64_t total; /* with what the line calls. Under recursion, the innermost call has it. */
};

/* All zeros is empty. */
struct line_heat {
    VECTOR(struct hot_line) lines; /* by file, then line */
    struct hot_line hottest;       /* of those with a line: by self weight, else by total */
};

void line_heat_measure(struct live_tree *tree, uint32_t function, struct line_heat *heat);
void line_heat_deinit(struct line_heat *heat);
