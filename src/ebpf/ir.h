/* A small intermediate form for eBPF: functions over any number of 64-bit virtual registers.
 *
 * Operations on constants fold as they are added. Memory accesses and calls are never reordered,
 * merged or (but for unused loads) dropped. Code after a jump or a return may be left unreachable.
 */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* A virtual register of one function. 0 is none. */
typedef uint32_t ir_value;
typedef uint32_t ir_label;

struct ir_program;
struct ir_function;

/* Division by zero gives 0 and leaves the remainder as the dividend. Shifts count modulo 64. */
enum ir_operation {
    IR_ADD,
    IR_SUBTRACT,
    IR_MULTIPLY,
    IR_DIVIDE,
    IR_REMAINDER,
    IR_SIGNED_DIVIDE, /* toward zero, also on kernels with no such instruction */
    IR_SIGNED_REMAINDER,
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_SHIFT_LEFT,
    IR_SHIFT_RIGHT,
    IR_SIGNED_SHIFT_RIGHT,
};

enum ir_condition {
    IR_EQUAL,
    IR_NOT_EQUAL,
    IR_BELOW,
    IR_BELOW_OR_EQUAL,
    IR_ABOVE,
    IR_ABOVE_OR_EQUAL,
    IR_LESS, /* these four are signed */
    IR_LESS_OR_EQUAL,
    IR_GREATER,
    IR_GREATER_OR_EQUAL,
};

/* What the instructions compute, for those who fold constants earlier. */
uint64_t ir_evaluate(enum ir_operation operation, uint64_t left, uint64_t right);
bool ir_holds(enum ir_condition condition, uint64_t left, uint64_t right);
enum ir_condition ir_opposite(enum ir_condition condition);

struct ir_program *ir_program_new(void);
void ir_program_free(struct ir_program *program);
void ir_program_dump(const struct ir_program *program, struct buffer *out);

/* The first function is the program's entry. Several may be under construction at once. One that
 * no reachable code refers to is left out. */
struct ir_function *ir_function_new(struct ir_program *program, const char *name);
/* What follows comes from `origin`, a number of the caller's that a rejection reports. */
void ir_set_origin(struct ir_function *function, uint32_t origin);

/* Argument 0 to 4, as it was on entry. May be asked for anywhere. */
ir_value ir_parameter(struct ir_function *function, unsigned index);
/* The frame pointer. The caller may use the `size` bytes below it, the most that it ever reserves.
 */
ir_value ir_frame(struct ir_function *function);
void ir_reserve_frame(struct ir_function *function, uint32_t size);

/* These four are valid anywhere in the function, whatever path led there. Maps go by number. */
ir_value ir_constant(struct ir_function *function, uint64_t number);
ir_value ir_map(struct ir_function *function, uint32_t map);
/* The address of a byte in the only value of an array. */
ir_value ir_map_value(struct ir_function *function, uint32_t map, uint32_t offset);
ir_value ir_callback(struct ir_function *function, struct ir_function *callback);
bool ir_is_constant(const struct ir_function *function, ir_value value, uint64_t *number);

/* Only a variable can be assigned, any number of times. `ir_copy` keeps what it holds now. */
ir_value ir_variable(struct ir_function *function);
void ir_assign(struct ir_function *function, ir_value variable, ir_value value);
ir_value ir_copy(struct ir_function *function, ir_value value);

/* Results never alias a variable. */
ir_value ir_binary(struct ir_function *function, enum ir_operation operation, ir_value left,
                   ir_value right);
/* Keeps the low `size` bytes and widens them again. */
ir_value ir_extend(struct ir_function *function, ir_value value, unsigned size, bool is_signed);
ir_value ir_swap_bytes(struct ir_function *function, ir_value value, unsigned size);
/* The same bits, which the verifier takes for a number even if they were a pointer. */
ir_value ir_as_number(struct ir_function *function, ir_value value);

/* Sizes are 1, 2, 4 or 8. Loads widen with zeros. An offset may exceed the instruction's 16 bits.
 */
ir_value ir_load(struct ir_function *function, unsigned size, ir_value base, int32_t offset);
void ir_store(struct ir_function *function, unsigned size, ir_value base, int32_t offset,
              ir_value value);
/* These work on 8 bytes. The exchange returns what was there. */
void ir_atomic_add(struct ir_function *function, ir_value base, int32_t offset, ir_value value);
ir_value ir_exchange(struct ir_function *function, ir_value base, int32_t offset, ir_value value);

ir_label ir_label_new(struct ir_function *function);
void ir_place(struct ir_function *function, ir_label label);
void ir_jump(struct ir_function *function, ir_label label);
/* Jumps if the condition holds, and goes on otherwise. */
void ir_branch(struct ir_function *function, enum ir_condition condition, ir_value left,
               ir_value right, ir_label label);
void ir_return(struct ir_function *function, ir_value value);

/* Up to five arguments; the first 0 ends them. */
struct ir_arguments {
    ir_value values[5];
};

ir_value ir_call_helper(struct ir_function *function, uint32_t helper, struct ir_arguments values);
ir_value ir_call_kernel(struct ir_function *function, uint32_t btf_id, struct ir_arguments values);
/* A prebuilt function, which is linked in by name when the program is loaded. */
ir_value ir_call_library(struct ir_function *function, const char *name,
                         struct ir_arguments values);

/* `IR_HELPER(function, map_lookup_elem, map, key)` */
#define IR_HELPER(function, name, ...) \
    ir_call_helper(function, BPF_FUNC_##name, (struct ir_arguments){{__VA_ARGS__}})
