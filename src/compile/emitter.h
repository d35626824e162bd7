/* Turns a checked tree into IR.
 *
 * A clean string is zero from its terminator to its size, and the padding of tuples and keys is
 * zero, so equal values have equal bytes. Memory for values is taken and given back like a stack,
 * a statement at a time. */
#pragma once

#include "compile/checker.h"

/* What all of a plan's programs add to. */
struct plan_parts {
    VECTOR(struct action) actions;
    VECTOR(const char *) texts;
    VECTOR(struct span) spans;
    VECTOR(struct constant_table {
        const void *owner;
        uint32_t offset;
    }) tables;
    struct buffer constants;
    struct plan *plan;
};

/* One BPF function: the program's entry, or the body of a loop. */
struct frame {
    struct frame *caller;
    struct ir_function *function;
    ir_value context;
    ir_value scratch;
    ir_value environment; /* where a callback finds those two */
    ir_value count;       /* of rounds, in its caller */
    ir_label next;        /* `continue` */
    ir_label stop;        /* `break` */
    uint32_t stack_base;  /* taken by its callers */
    uint32_t stack_used;
    unsigned depth;
    bool may_return; /* from the whole probe */
};

/* What a program turned out to need. It is built again if its prologue lacked any. */
struct needs {
    bool scratch;
    bool environment;
    bool exit_check; /* so that a probe which has ended the script does not go on changing maps */
};

struct emitter {
    const struct checker *checker;
    struct arena *arena;
    struct plan_parts *parts;
    const struct instance *instance;
    enum probe_kind kind;
    bool is_thrifty; /* with the stack: everything goes to scratch */

    struct ir_program *program;
    struct ir_function *function;
    struct frame *frame;
    struct frame *probe_frame; /* the one that `return` leaves */
    ir_value result;           /* in that frame */
    const struct node *node;
    struct {
        const struct node *node;
        struct value place;
    } destination; /* where a result is wanted, to save a copy */

    struct needs needs;
    uint32_t scratch_used;
    uint64_t scratch_peak;
    bool calls_library;
    struct error *error;
};

enum {
    SCRATCH_BUSY = 0,
    SCRATCH_RETURN = 8, /* not 0 while `return` unwinds loops; the result is in the low half */
    SCRATCH_HEADER_SIZE = 16,
    ENVIRONMENT_SIZE = 16,
    LOOP_LIMIT = 1 << 23, /* the kernel's */
};

#define HELPER(name, ...) IR_HELPER(emitter->function, name, __VA_ARGS__)
#define NUMBER(number) ir_constant(emitter->function, (uint64_t)(number))
#define COMPUTE(operation, left, right) ir_binary(emitter->function, IR_##operation, left, right)
#define BRANCH(condition, left, right, label) \
    ir_branch(emitter->function, IR_##condition, left, right, label)

static inline uint32_t padded(uint32_t size)
{
    return (size + 7) & ~7U;
}

static inline const struct type *uint64_type(void)
{
    return type_integer(8, false);
}

/* emit_program.c */
struct error *emit_program(const struct checker *checker, struct plan_parts *parts,
                           const struct instance *instance, struct program *program) MUST_CHECK;
/* Keeps the first error, placed at the current node. */
void emitter_fail(struct emitter *emitter, struct error *error);

/* emit_memory.c */
struct memory_mark {
    uint32_t stack;
    uint32_t scratch;
};

struct memory_mark mark_memory(const struct emitter *emitter);
void release_memory(struct emitter *emitter, struct memory_mark mark);
/* Aligned to 8, with room up to the next multiple of 8. `type` may be NULL. */
struct value allocate(struct emitter *emitter, const struct type *type, uint32_t size);
struct value allocate_scratch(struct emitter *emitter, const struct type *type, uint32_t size);
/* Memory for the node's result, which may be where it is wanted in the end. */
struct value result_place(struct emitter *emitter, const struct node *node);
/* The pointer to BPF memory, for a helper. */
ir_value pointer_to(struct emitter *emitter, struct value place);
/* The same bytes, as memory to be read through their address. Text is first put in memory. */
struct value as_remote(struct emitter *emitter, struct value place);
struct value remote_at(const struct type *type, ir_value address, enum address_space space);
ir_value address_of(struct emitter *emitter, struct value place);
struct value state_at(struct emitter *emitter, uint32_t offset);
#define STATE(field) state_at(emitter, offsetof(struct trace_state, field))
/* A number that the verifier takes for no pointer, from a value of a word type anywhere. */
ir_value load_word(struct emitter *emitter, struct value value);
void store_word(struct emitter *emitter, struct value place, ir_value word);
void add_atomically(struct emitter *emitter, struct value place, ir_value amount);
/* The widest access that fits in `size` bytes at `at` in both places. The stack wants alignment. */
struct value piece_at(struct value place, struct value other, uint32_t at, uint32_t size);
void zero_bytes(struct emitter *emitter, struct value place, uint32_t from, uint32_t to);
void copy_bytes(struct emitter *emitter, struct value to, struct value from, uint32_t size);
/* `size` must have a bound that the verifier knows. The second returns the length with the
 * terminator, or less than 0. */
void read_bytes(struct emitter *emitter, struct value to, struct value from, ir_value size);
ir_value read_string(struct emitter *emitter, struct value to, struct value from, ir_value size);
/* The smaller, unsigned, in a way that the verifier follows. */
ir_value at_most(struct emitter *emitter, ir_value number, uint64_t limit);
/* A table among the plan's constants, which `fill` writes on first use by this owner. */
struct value constant_table(struct emitter *emitter, const void *owner, size_t size,
                            void (*fill)(const void *owner, uint8_t *table));
/* `index` must have a bound that the verifier knows. */
struct value table_entry(struct emitter *emitter, struct value table, const struct type *type,
                         ir_value index);

/* emit_value.c */
/* Converts the value to the place's type. */
void store_value(struct emitter *emitter, struct value place, struct value value);
/* The value as this type, in BPF memory. It is copied only if it must be. */
struct value in_memory(struct emitter *emitter, struct value value, const struct type *type);
/* Keeps a value while others are computed. */
struct value hold(struct emitter *emitter, struct value value);
/* Both jump to `differ`, or else go on. */
void compare_values(struct emitter *emitter, struct value left, struct value right,
                    const struct type *type, ir_label differ);
void compare_strings(struct emitter *emitter, struct value left, struct value right, uint64_t limit,
                     ir_label differ);

/* emit.c */
struct value emit(struct emitter *emitter, const struct node *node);
ir_value emit_word(struct emitter *emitter, const struct node *node);
void emit_into(struct emitter *emitter, const struct node *node, struct value place);
/* The fields of `place`, in order, from these nodes. */
void emit_fields(struct emitter *emitter, struct node *const *nodes, struct value place);
/* A pointer's target, or where a string or an array is. */
struct value emit_target(struct emitter *emitter, const struct node *node);
struct value read_variable(struct emitter *emitter, const struct variable *variable);
void write_variable(struct emitter *emitter, const struct variable *variable, struct value value);

/* emit_operator.c */
struct value emit_unary(struct emitter *emitter, const struct node *node);
struct value emit_binary(struct emitter *emitter, const struct node *node);
struct value emit_assignment(struct emitter *emitter, const struct node *node);
/* Jumps if the node's truth is `truth`. */
void emit_branch(struct emitter *emitter, const struct node *node, bool truth, ir_label label);
void branch_on_value(struct emitter *emitter, struct value value, bool truth, ir_label label);
/* 1 if control comes straight here, and 0 if it comes by `label`. */
ir_value unless_jumped(struct emitter *emitter, ir_label label);

/* emit_access.c */
/* Where a variable, field, element or pointee is. A bitfield comes as a word. */
struct value emit_place(struct emitter *emitter, const struct node *node);
struct value emit_argument(struct emitter *emitter, const struct argument *argument);
/* A word of a word type, else the place itself. */
struct value fetch(struct emitter *emitter, struct value place);
struct value emit_cast(struct emitter *emitter, const struct node *node);
struct value emit_address(struct emitter *emitter, const struct node *node);

/* emit_control.c */
void allocate_variables(struct emitter *emitter, struct variable *first);
void zero_variable(struct emitter *emitter, const struct variable *variable);
/* All but the last, if that gives its value. Returns that one, or NULL. */
const struct node *emit_statements(struct emitter *emitter, const struct node *block);
struct value emit_block(struct emitter *emitter, const struct node *node);
struct value emit_if(struct emitter *emitter, const struct node *node);
struct value emit_or_else(struct emitter *emitter, const struct node *node);
void emit_loop(struct emitter *emitter, const struct node *node);
void emit_unroll(struct emitter *emitter, const struct node *node);
void emit_jump(struct emitter *emitter, const struct node *node);
/* Leaves the probe. `result` may be 0 for the usual one. */
void emit_return(struct emitter *emitter, ir_value result);

/* emit_callback.c. What is emitted between a `begin_` and its `end_` is the loop's body, and can
 * reach only scratch. The ends return the helper's result. */
ir_value begin_counted_loop(struct emitter *emitter, struct frame *body, ir_value count);
ir_value end_counted_loop(struct emitter *emitter);
void begin_map_loop(struct emitter *emitter, struct frame *body, struct value *key,
                    struct value *value);
ir_value end_map_loop(struct emitter *emitter, const struct script_map *map);
ir_value call_library(struct emitter *emitter, const char *name, struct ir_arguments arguments);

/* emit_map.c */
struct map_write {
    const struct script_map *map;
    struct value key;
    ir_label failed;
    struct value gate;
};

/* `key` is NULL for a map that has none. The place has room for a bucket. */
struct value emit_key(struct emitter *emitter, const struct script_map *map,
                      const struct node *key);
const struct node *key_of(const struct node *access);
void set_bucket(struct emitter *emitter, const struct script_map *map, struct value key,
                ir_value bucket);
/* The kernel map, or for a plain array its one value. */
ir_value current_half(struct emitter *emitter, const struct script_map *map);
/* Jumps to `missing` if there is no such entry. */
struct value find_entry(struct emitter *emitter, const struct script_map *map, struct value key,
                        ir_label missing);
/* This CPU's copy, of an entry that is added if it is new. */
struct value open_entry(struct emitter *emitter, struct map_write *write, ir_value bucket);
void add_to_entry(struct emitter *emitter, const struct map_write *write, struct value word,
                  ir_value amount);
/* Zero if there is no such entry. An aggregation is merged across CPUs. */
struct value read_entry(struct emitter *emitter, const struct script_map *map, struct value key,
                        const struct type *type);
void write_entry(struct emitter *emitter, const struct script_map *map, struct value key,
                 struct value value);
void add_to_map(struct emitter *emitter, const struct script_map *map, struct value key,
                ir_value amount);
void emit_aggregation(struct emitter *emitter, const struct node *target, const struct node *call);
/* Runs `visit` on each possible CPU's copy of an entry. It may `break`. */
void each_cpu_copy(struct emitter *emitter, const struct script_map *map, struct value key,
                   void (*visit)(struct emitter *emitter, struct value copy, void *context),
                   void *context);

/* emit_event.c */
/* Memory for an event, whose payload starts at the place that is returned. */
struct value begin_event(struct emitter *emitter, struct action action);
/* Sends `size` bytes of payload. */
void send_event(struct emitter *emitter, struct value payload, enum action_kind kind,
                ir_value size);
/* An event whose payload is these nodes' values. */
void emit_event(struct emitter *emitter, struct action action, struct node *const *nodes,
                size_t count);
void emit_warning(struct emitter *emitter, const char *text);
/* Tells the user if a helper's result is below 0, or in any case if there is no result. */
void report_failure(struct emitter *emitter, const char *helper, ir_value result);
uint32_t add_text(struct emitter *emitter, const char *text);
