/* Prepares the walk of a blocked thread, of whose registers /proc gives only two. */
#pragma once

#include "process/walk.h"
#include "sys/blocked_thread.h"

/* The state to walk from. If the walk needs the frame pointer, that is looked for in the stack.
 * `copy` is one piece, from the stack pointer on. Gives how the walk ends. */
struct unwind_state blocked_walk_state(struct unwind_cache *cache, struct address_space *space,
                                       const struct blocked_place *place,
                                       const struct stack_copy *copy, enum cut_reason *cut);
