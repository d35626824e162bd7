/* What the ids and process words in a script's hands stand for. */
#pragma once

#include "process/tracker.h"
#include "trace/kernel/shared.h"
#include "trace/known_stack.h"

/* `process` is NULL for the kernel's frames, and for those of a process that we cannot see. */
struct known_stack *known_stack_new(struct process *process, uint64_t process_word,
                                    const uint64_t *frames, size_t count);
void known_stack_release(struct known_stack *stack);

/* A map that forgets its oldest key when it is full. */
struct bounded_map {
    struct map entries;
    VECTOR(uint64_t) keys;
    size_t oldest;
    size_t limit;
};

struct stack_store {
    struct stack_state *state;
    struct bounded_map stacks; /* by id */
    struct map first_ids;      /* by content */
    struct bounded_map images; /* by process word */
    struct map live_images;    /* by pid */
};

void stack_store_init(struct stack_store *store, struct stack_state *state, size_t stack_limit);
void stack_store_deinit(struct stack_store *store);

/* Takes the stack, in place of any other with that id. */
void stack_store_add(struct stack_store *store, uint64_t id, struct known_stack *stack);
/* NULL if it never came, or has been forgotten. */
struct known_stack *stack_store_find(const struct stack_store *store, uint64_t id);
/* The same for all ids with the same frames. */
uint64_t stack_store_canonical_id(struct stack_store *store, uint64_t id);

/* From now on the word stands for the program that the process runs. */
void stack_store_add_process(struct stack_store *store, uint64_t word, struct process *process);
/* Call before the process's mappings are dropped. */
void stack_store_end_process(struct stack_store *store, const struct process *process);
/* A new stack of one frame. NULL unless the address is in the process's code. */
struct known_stack *stack_store_locate(struct stack_store *store, uint64_t word, uint64_t address);
