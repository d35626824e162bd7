/* A stack, cut down to the frames that say most. */
#pragma once

#include <jansson.h>

/* `stack` is one of list_stacks. Gives at most `depth` strings, some of which may count frames that
 * were left out. */
json_t *stack_path(const json_t *stack, size_t depth);
