/* Linear-scan register allocation, done while instructions are emitted.
 *
 * A live value is in one register, in its spill slot, or in both, and may move any number of times.
 * The first edge to reach a block settles where values are on entry, and other edges conform. */
#pragma once

#include "ebpf/liveness.h"
#include "ebpf/machine.h"

enum {
    REGISTER_COUNT = BPF_REG_10,
    NO_REGISTER = -1,
    CALLER_SAVED = (1 << BPF_REG_6) - 1,
    EVERY_REGISTER = (1 << REGISTER_COUNT) - 1,
    CALLEE_SAVED = EVERY_REGISTER & ~CALLER_SAVED,
};

struct register_file {
    ir_value holds[REGISTER_COUNT]; /* a live value that is in none of them is in its slot */
    uint16_t unsaved;               /* a bit for each whose slot is out of date */
    bool is_settled;
};

struct allocator {
    struct ir_function *function;
    struct machine_function *out;
    struct liveness liveness;
    uint32_t position;
    struct register_file now;
    struct register_file *entries;      /* by label */
    ir_value leftovers[REGISTER_COUNT]; /* fixed values that free registers happen to hold */
    uint16_t locked;                    /* in use by the current instruction */
    uint32_t *slots;                    /* by value, counting from 1 */
    VECTOR(uint32_t) slot_ends;         /* the position up to which each is taken */
};

static inline int file_find(const struct register_file *file, ir_value value)
{
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (file->holds[number] == value)
            return number;
    return NO_REGISTER;
}

static inline bool file_is_unsaved(const struct register_file *file, int number)
{
    return file->unsaved >> number & 1;
}

static inline void file_hold(struct register_file *file, int number, ir_value value, bool unsaved)
{
    file->holds[number] = value;
    file->unsaved = (file->unsaved & ~(1 << number)) | unsaved << number;
}

static inline unsigned vacant_registers(const ir_value *holds)
{
    unsigned set = 0;

    for (int number = 0; number < REGISTER_COUNT; number++)
        set |= !holds[number] << number;
    return set;
}

void allocator_init(struct allocator *allocator, struct ir_function *function,
                    struct machine_function *out);
void allocator_deinit(struct allocator *allocator);

int register_of(const struct allocator *allocator, ir_value value);
/* Brings a value into a register that must not be changed. */
int register_read(struct allocator *allocator, ir_value value);
/* A register for a result, with nothing in it yet. */
int register_write(struct allocator *allocator, ir_value result);
/* A register for a result that starts out as `value`. A `result` of 0 asks for scratch. */
int register_copy(struct allocator *allocator, ir_value result, ir_value value, bool value_dies);
/* The verifier has learnt something about this register that it may not know of the slot. */
void register_refined(struct allocator *allocator, int number);
void register_release(struct allocator *allocator, ir_value value);
/* Frees the registers of the operands that the current instruction reads last. */
void registers_release_operands(struct allocator *allocator);

void registers_take_result(struct allocator *allocator, ir_value result);
/* Moves a value that outlives a call to a register that does too, if one is free. */
void register_move_to_safety(struct allocator *allocator, ir_value value, int from);

/* Brings the slot of a register's value up to date. */
void register_save(struct allocator *allocator, int number);
/* Fills a register with a value that is in no other. */
void register_fetch(struct allocator *allocator, int to, ir_value value);
/* A value gets its slot when it first needs one, and keeps it to the end of its life. */
int32_t spill_slot_offset(struct allocator *allocator, ir_value value);

void registers_enter_block(struct allocator *allocator, ir_label label);
/* Moves values to where a block expects them. */
void registers_leave_for(struct allocator *allocator, ir_label label);
/* Puts the operands in r1 and up, and saves what outlives the call. */
void registers_prepare_call(struct allocator *allocator, const struct ir_instruction *call);
void registers_prepare_return(struct allocator *allocator, ir_value value);
