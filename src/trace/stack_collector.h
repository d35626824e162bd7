/* A thread that learns each new stack while its process still lives, however long the script's
 * output makes the main one wait. The functions here are for the main one. */
#pragma once

#include "trace/known_stack.h"
#include "trace/stack_library.h"

struct stack_collector;

/* The needs and the library must outlive it. It needs freeing after a failure too. */
struct error *stack_collector_start(const struct stack_needs *needs, struct stack_library *library,
                                    struct stack_collector **collector) MUST_CHECK;
/* `ebpf_load`, for each of the script's programs, and then what follows the last. */
struct error *stack_collector_load(struct stack_collector *collector,
                                   const struct ebpf_load_request *request,
                                   struct ebpf_verdict *verdict, int *fd) MUST_CHECK;
void stack_collector_finish_loading(struct stack_collector *collector);
void stack_collector_free(struct stack_collector *collector);

/* These return NULL for what is not known. A result is valid until the next call of either. */
const struct known_stack *stack_collector_find(struct stack_collector *collector, uint64_t id);
const struct known_stack *stack_collector_locate(struct stack_collector *collector,
                                                 uint64_t process, uint64_t address);

uint64_t stack_collector_canonical_id(struct stack_collector *collector, uint64_t id);
/* Appends a line for each kind of frame that is missing. */
void stack_collector_append_notices(struct stack_collector *collector, struct buffer *out);
bool stack_collector_has_lost_history(const struct stack_collector *collector);
