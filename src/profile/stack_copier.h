/* Copies stacks from one profile into another, with only the rows that they refer to. */
#pragma once

#include "profile/profile.h"

struct stack_copier {
    const struct profile *source; /* which must not change meanwhile */
    struct profile *copy;
    /* By id in the source: the id in the copy, or 0 while there is none. */
    uint32_t *locations;
    uint32_t *frames;
    uint32_t *stacks;
};

void stack_copier_init(struct stack_copier *copier, const struct profile *source,
                       struct profile *copy);
void stack_copier_deinit(struct stack_copier *copier);

/* Returns the stack's id in the copy. */
uint32_t stack_copier_copy(struct stack_copier *copier, uint32_t id);
