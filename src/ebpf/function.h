/* What the builder makes and the passes work on. Private to this folder. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "ebpf/ir.h"

enum {
    IR_OPERAND_LIMIT = 5,
    /* Values 1 to 5 are the parameters. */
    IR_PARAMETER_COUNT = 5,
};

enum ir_value_kind {
    VALUE_TEMPORARY, /* set once, before every use */
    VALUE_VARIABLE,
    /* The rest are fixed: they are made again at each use, and never kept or spilled. */
    VALUE_CONSTANT,
    VALUE_FRAME,
    VALUE_MAP,
    VALUE_MAP_VALUE,
    VALUE_CALLBACK,
};

struct ir_value_info {
    enum ir_value_kind kind;
    uint64_t number; /* the constant, the function's index, or the map with its offset above it */
    int32_t addend;  /* to a fixed address, or to `base` */
    /* Facts about a temporary. 0 is unknown. They hold only what the verifier can work out too,
     * since it must still accept the code that they simplify. */
    ir_value base;
    uint8_t unsigned_bits, signed_bits;
};

enum ir_opcode {
    OP_NOTHING,
    OP_COPY,
    OP_BINARY,
    OP_ZERO_EXTEND,
    OP_SIGN_EXTEND,
    OP_SWAP_BYTES,
    OP_AS_NUMBER,
    OP_LOAD,
    /* From here on they have effects. */
    OP_STORE,
    OP_ATOMIC_ADD,
    OP_EXCHANGE,
    OP_CALL_HELPER,
    OP_CALL_KERNEL,
    OP_CALL_LIBRARY,
    /* Each block ends in one of these. */
    OP_JUMP,
    OP_BRANCH,
    OP_RETURN,
};

struct ir_instruction {
    enum ir_opcode opcode;
    union {
        enum ir_operation operation;
        enum ir_condition condition;
        unsigned size;
        uint32_t callee; /* a helper, a BTF id, or an index into the program's library names */
    };
    ir_value result;
    ir_value operands[IR_OPERAND_LIMIT]; /* an address comes first */
    int32_t offset;
    uint32_t origin;
};

/* A label is the index of its block. Block 0 is the entry, to which nothing jumps. */
struct ir_block {
    uint32_t first, last; /* instructions, both included */
    ir_label next;        /* where a jump goes, or a branch that is not taken; or 0 */
    ir_label taken;
    uint32_t predecessor_count;
    bool is_placed;
    bool is_loop_head;
};

struct ir_function {
    struct ir_program *program;
    const char *name;
    uint32_t index;
    VECTOR(struct ir_value_info) values;
    VECTOR(struct ir_instruction) instructions;
    VECTOR(struct ir_block) blocks;
    VECTOR(ir_label) layout; /* the blocks that count, in the order of their instructions */
    bool is_block_open;
    uint32_t frame_size;
    uint32_t origin;
};

struct ir_program {
    VECTOR(struct ir_function *) functions;
    VECTOR(const char *) library_names;
    struct arena names;
};

/* `operand` points at each operand in turn. */
#define OPERAND_EACH(operand, instruction)                                          \
    for (__typeof__((instruction)->operands[0]) *operand = (instruction)->operands; \
         operand < (instruction)->operands + IR_OPERAND_LIMIT && *operand; operand++)

static inline struct ir_value_info *value_info(const struct ir_function *function, ir_value value)
{
    return &function->values.items[value];
}

static inline bool value_is_fixed(const struct ir_function *function, ir_value value)
{
    return value_info(function, value)->kind >= VALUE_CONSTANT;
}

static inline bool value_is_parameter(ir_value value)
{
    return value <= IR_PARAMETER_COUNT;
}

static inline struct ir_block *block_at(const struct ir_function *function, ir_label label)
{
    return &function->blocks.items[label];
}

static inline struct ir_instruction *instruction_at(const struct ir_function *function,
                                                    uint32_t position)
{
    return &function->instructions.items[position];
}

static inline bool has_effect(const struct ir_instruction *instruction)
{
    return instruction->opcode >= OP_STORE;
}

static inline bool is_call(const struct ir_instruction *instruction)
{
    return instruction->opcode >= OP_CALL_HELPER && instruction->opcode <= OP_CALL_LIBRARY;
}

static inline bool is_commutative(enum ir_operation operation)
{
    return operation == IR_ADD || operation == IR_MULTIPLY || operation == IR_AND ||
           operation == IR_OR || operation == IR_XOR;
}

ir_value ir_value_new(struct ir_function *function, struct ir_value_info info);
/* Ends a last block that is still open with a return of 0. */
void ir_function_finish(struct ir_function *function);
void ir_function_dump(const struct ir_function *function, struct buffer *out);

/* Rewrites an instruction as a cheaper one, often a copy, and notes facts about its result. */
void ir_fold(struct ir_function *function, struct ir_instruction *instruction);
/* Whether a comparison always goes one way, and which. */
bool ir_decide(const struct ir_function *function, enum ir_condition condition, ir_value left,
               ir_value right, bool *holds);

/* Each pass appends to `dump` unless that is NULL. */
void ir_optimise(struct ir_function *function, struct buffer *dump);
