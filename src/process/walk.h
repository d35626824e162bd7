/* Walks a copy of a thread's stack in user space. */
#pragma once

#include "process/address_space.h"
#include "profile/cut_reason.h"
#include "unwind/cache.h"

/* A stack copy is a series of these, each followed by its bytes. Earlier ones take precedence. */
struct stack_piece {
    uint64_t address;
    uint64_t size; /* a multiple of 8 */
};

void stack_piece_append(struct buffer *pieces, uint64_t address, const void *data, size_t size);

struct stack_copy {
    const uint8_t *pieces;
    size_t size;
    enum cut_reason beyond; /* what it means when a walk needs more than there is */
    uint32_t live_tid; /* if not 0: the thread to read from when a signal frame leads elsewhere */
    /* The frames that the kernel found by frame pointer, which are not bound to one stack. */
    const uint64_t *chain;
    size_t chain_count;
};

/* Addresses, innermost first. */
struct user_stack {
    VECTOR(uint64_t) frames;
    uint64_t return_mark; /* bits to set in each frame that is one byte short of its pc */
};

/* Appends the frames from `state` on, and marks the mappings that they are in as wanted. */
enum cut_reason walk_stack(struct unwind_cache *cache, struct address_space *space,
                           struct unwind_state state, const struct stack_copy *copy,
                           struct user_stack *stack);
