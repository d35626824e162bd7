#include "api/operation.h"

/* Each NAME is the `struct operation` called NAME_operation, in a view_*.c. */
/* clang-format off */
#define VIEW_OPERATIONS(X)                                                                 \
    X(summary) X(functions) X(flame) X(calls) X(annotate) X(activity) X(timeline) X(diff)  \
    X(stacks) X(waits) X(snapshot) X(threads) X(thread) X(window) X(source) X(replay)      \
    X(session_export) X(live_export)
/* clang-format on */

#define DECLARE(name) extern const struct operation name##_operation;
#define ADDRESS_OF(name) &name##_operation,

VIEW_OPERATIONS(DECLARE)

const struct operation *const view_operations[] = {VIEW_OPERATIONS(ADDRESS_OF) NULL};
