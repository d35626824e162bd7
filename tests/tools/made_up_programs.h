/* Programs with made-up stacks, in the shape of real ones: a call tree 10 to 45 frames deep with
 * inlined calls, lines, a stripped library, kernel frames, and a few stacks that were cut. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"

struct program_stack {
    uint32_t thread_name;
    uint32_t stack;
};

struct program {
    VECTOR(struct program_stack) stacks; /* the hottest first */
};

struct program_recipe {
    const char *name;
    uint64_t build; /* changes the build id, and nothing else */
    size_t stack_count;
    uint64_t kernel_base;
    const char *hot_function; /* the end of one more stack, which comes last; may be NULL */
};

void program_make(struct program *program, const struct program_recipe *recipe,
                  struct profile *profile);

static inline uint64_t next_random(uint64_t *state)
{
    return hash_u64(*state += 0x9e3779b97f4a7c15);
}
