/* Python's frames in `ustack`. The owner sets `library`, and zeroes the rest. */
#pragma once

#include "runtime/python.h"
#include "trace/known_stack.h"
#include "trace/stack_library.h"

/* The programs of one kind of hook call their reader through a map. */
struct python_reader {
    struct ebpf_hook hook;
    int map;
    bool is_used; /* some program was loaded with it */
};

struct stack_python {
    struct stack_library *library;
    VECTOR(struct python_reader) readers;
    struct runtime_host host;
    struct python *python;
    struct buffer notices;
};

/* `ebpf_load`, for a script that takes user stacks. */
struct error *stack_python_load(struct stack_python *frames, struct ebpf_load_request request,
                                struct ebpf_verdict *verdict, int *fd) MUST_CHECK;
/* Once every program is loaded. Interpreters are looked for from then on. */
void stack_python_start(struct stack_python *frames, struct tracker *tracker);
void stack_python_deinit(struct stack_python *frames);

/* Looks for an interpreter in the process, which may be NULL. */
void stack_python_meet(struct stack_python *frames, struct process *process);
void stack_python_forget(struct stack_python *frames, const struct process *process);

/* Weaves the message's `words` into its native stack, and returns why the result is cut. */
enum cut_reason stack_python_weave(struct stack_python *frames, struct process *process,
                                   const struct stack_message *message, const uint64_t *words,
                                   enum cut_reason cut, struct user_stack *stack);
/* Gives the Python frames of a new stack their names. */
void stack_python_name(const struct stack_python *frames, struct known_stack *stack);

void stack_python_append_notices(struct stack_python *frames, struct buffer *out);
