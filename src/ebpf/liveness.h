/* Where each value of a function is still needed, and which register would suit it.
 *
 * A position is an instruction's index. Fixed values are never live. */
#pragma once

#include "ebpf/function.h"

struct value_life {
    uint32_t end;       /* no later position needs it */
    uint32_t first_use; /* see `next_uses` */
    uint8_t hint;       /* a register plus 1, or 0 */
    bool crosses_call;
};

enum {
    /* Bit N of a position's deaths says that nothing reads operand N afterwards. */
    RESULT_IS_UNUSED = 1 << IR_OPERAND_LIMIT
};

struct value_list {
    ir_value *items;
    size_t count, capacity;
};

struct liveness {
    struct value_list *live_in; /* by label, each sorted */
    size_t block_count;
    struct value_life *lives; /* by value */
    uint8_t *deaths;          /* by position */
    /* Each value's uses as a chain, in order. A use is 1 + position * IR_OPERAND_LIMIT + operand,
     * and 0 ends the chain. */
    uint32_t *next_uses;
};

/* Also removes the instructions whose results nothing needs. */
void liveness_init(struct liveness *liveness, struct ir_function *function);
void liveness_deinit(struct liveness *liveness);
bool is_live_in(const struct liveness *liveness, ir_label label, ir_value value);
