/* Keeps the kernel supplied with unwind rules, and finishes the walks that it had none for. */
#pragma once

#include "process/tracker.h"
#include "process/walk.h"
#include "trace/stack_library.h"

struct stack_rules {
    const struct stack_library *library;
    struct unwind_cache cache;
    struct map offered;                   /* the numbers of objects */
    VECTOR(struct code_object *) waiting; /* to be compiled ahead of need, from the first on */
    uint64_t next_offset;                 /* in the first */
    uint64_t last_version;
};

void stack_rules_init(struct stack_rules *rules, const struct stack_library *library);
void stack_rules_deinit(struct stack_rules *rules);

/* Lets the kernel recognise the object in any process, and queues its rules. It may be NULL. */
void stack_rules_offer(struct stack_rules *rules, struct code_object *object);
/* Compiles a little of what is queued. Returns false if there was nothing. */
bool stack_rules_work_ahead(struct stack_rules *rules);

/* `stack` holds the message's frames, and gets the rest. Returns why it is cut, if it is. */
enum cut_reason stack_rules_finish(struct stack_rules *rules, struct process *process,
                                   const struct stack_message *message, struct stack_copy copy,
                                   struct user_stack *stack);
/* Tells the kernel of the process's mappings, if those that it needs have changed. */
void stack_rules_publish(struct stack_rules *rules, struct process *process);
void stack_rules_withdraw(struct stack_rules *rules, struct process *process);
