/* An instruction of one of Arm's three sets, reduced to what it does to the flow of control and to
 * the stack. Code is little-endian even where data is not. */
#pragma once

#include "arch/code.h"

enum {
    NO_REGISTER = -1,
    /* Conditions 0 to 13 come in pairs of opposites, which differ in the lowest bit. */
    CONDITION_ALWAYS = 14,
    CONDITION_OTHER = 15,
    TRANSFER_LIMIT = 16,
};

enum flow {
    FLOW_NEXT,
    FLOW_SYSTEM_CALL,
    FLOW_CALL,     /* to `target`, or 0 through a register */
    FLOW_JUMP,     /* to `target` */
    FLOW_TABLE,    /* to one of several places in the function, of which `target` is one */
    FLOW_INDIRECT, /* to what `via` holds after the rest of the instruction */
    FLOW_STOP,
};

/* to = from + constant, and plus or minus `other`. Either register may be missing. */
struct register_sum {
    int to;
    int from;
    int other;
    bool subtracts_other;
    int64_t constant;
};

/* Registers go to or come from consecutive words at `base` + `offset`. Then `base` moves. */
struct register_transfer {
    bool is_load;
    int base;
    int32_t offset;
    int32_t base_step;
    unsigned count;
    int8_t registers[TRANSFER_LIMIT];
};

struct instruction {
    unsigned size;
    unsigned condition;
    enum flow flow;
    uint64_t target;
    int via;         /* NO_REGISTER for a jump that is neither a return nor a switch */
    int overwritten; /* a register that gets some other value */
    struct register_sum sum;
    struct register_transfer transfer;
    uint64_t literal; /* the address of data that it reads from among the code, or 0 */
    uint8_t it_state; /* Thumb's IT: the condition and mask for what follows */
};

struct instruction_set {
    /* `word` holds the four bytes at `address`. */
    void (*decode)(const struct code *code, uint64_t address, uint32_t word,
                   struct instruction *instruction);
    unsigned alignment;
    int word_size;
    int sp;
    int fp;
    int spare;
    int link;
    int pc;                     /* NO_REGISTER unless it can be loaded like the others */
    uint32_t scratch_registers; /* which a call may change */
    /* The word of a direct call within this set has these bits under this mask. */
    uint32_t call_mask;
    uint32_t call_bits;
    /* Linux's system calls. */
    int number_register;
    int exit_number;
    int clone_number;
    int signal_return_numbers[2];
};

extern const struct instruction_set a64_instructions;
extern const struct instruction_set a32_instructions;
extern const struct instruction_set thumb_instructions;

/* The four bytes at `address`. Those outside the code are zero. */
uint32_t code_word_at(const struct code *code, uint64_t address);
/* False outside the code. */
bool instruction_decode(const struct instruction_set *set, const struct code *code,
                        uint64_t address, struct instruction *instruction);

bool instruction_lowers_stack(const struct instruction_set *set,
                              const struct instruction *instruction);
/* Whether it puts the link register on the stack as a prologue does. */
bool instruction_saves_link(const struct instruction_set *set,
                            const struct instruction *instruction);

/* For the decoders. */

static inline uint32_t bits_of(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

static inline bool bit_of(uint32_t word, unsigned bit)
{
    return word >> bit & 1;
}

static inline int32_t sign_extended(uint32_t value, unsigned width)
{
    return (int32_t)(value << (32 - width)) >> (32 - width);
}

static inline uint32_t rotated_right(uint32_t value, unsigned count)
{
    return value >> count | value << (-count & 31);
}

static inline void instruction_sum(struct instruction *instruction, int to, int from,
                                   int64_t constant)
{
    instruction->sum = (struct register_sum){to, from, NO_REGISTER, false, constant};
}

static inline void instruction_go(struct instruction *instruction, enum flow flow, uint64_t from,
                                  int64_t distance)
{
    instruction->flow = flow;
    instruction->target = from + (uint64_t)distance;
}

/* One register, or two. The offset applies before the access, after it, or before and for good. */
enum indexing {
    INDEX_OFFSET,
    INDEX_AFTER,
    INDEX_BEFORE
};

void instruction_transfer(struct instruction *instruction, bool is_load, int base, int32_t offset,
                          enum indexing indexing);
void instruction_add_register(struct instruction *instruction, int number);
/* 32-bit Arm's ldm and stm, whose fields are where Thumb-2 has them too. */
void instruction_transfer_many(struct instruction *instruction, uint32_t word);
/* Likewise its floating-point loads and stores. `pc` is what the instruction reads as the pc. */
void instruction_transfer_floats(struct instruction *instruction, uint32_t word, uint64_t pc);
