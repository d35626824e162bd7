/* Language runtimes: what it takes to see through one is a `struct runtime`, in a file of its own,
 * with a line in the table of runtime.c. The profiler and the tracer tell the whole set what their
 * processes map, and when those end. */
#pragma once

#include "process/tracker.h"
#include "symbol/resolution.h"

struct generated_code;

/* What the owner of the set lends to each runtime. */
struct runtime_host {
    struct tracker *tracker;
    /* One line for the user. The owner drops repeats. */
    void (*notice)(void *context, const char *text);
    void *context;
};

/* Any may be NULL. */
struct runtime {
    /* Returns the state that the others are given. `host` outlives it. */
    void *(*open)(const struct runtime_host *host);
    void (*close)(void *state);
    /* Called for each file that a process maps: when it does, when the process is first met or is
     * forked, and again whenever its stacks reach new code. So it must be quick. An object that is
     * still OBJECT_IS_OPEN has not been sampled, and should be loaded only if its path is telling.
     */
    void (*recognise)(void *state, struct process *process, const struct mapping *mapping);
    /* The process has ended, or is about to run another program. */
    void (*forget)(void *state, const struct process *process);
    /* About once a second while profiling, and once more after sampling has stopped. */
    void (*tick)(void *state, bool is_last);

    /* For one that generates machine code: see "runtime/generated_code.h". */
    bool (*is_in_file)(const char *file_name);
    /* If `text` is how it labels code, gives the function's name, and its place if that is there.
     * The answer may point into `text`, which may be changed, and into `scratch`. */
    bool (*read_label)(char *text, struct buffer *scratch, struct source_location *location);
    /* Called often while its code is being sampled, to get names written or say what is needed. */
    void (*tend)(struct generated_code *code);
    void (*leave)(struct generated_code *code);
};

struct runtimes;

struct runtimes *runtimes_new(struct runtime_host host);
void runtimes_free(struct runtimes *runtimes);
/* The state of one of them, for what only it can do. */
void *runtimes_state(const struct runtimes *runtimes, const struct runtime *runtime);

/* Both do nothing for a NULL process. */
void runtimes_meet_process(struct runtimes *runtimes, struct process *process);
void runtimes_meet_mapping(struct runtimes *runtimes, struct process *process, uint64_t address);
void runtimes_forget(struct runtimes *runtimes, const struct process *process);
void runtimes_tick(struct runtimes *runtimes, bool is_last);

/* The one that generates code and is in a file of this name, or NULL. */
const struct runtime *runtime_in_file(const char *file_name);
/* Asks each. A label that none knows is the name itself. */
struct source_location runtime_read_label(char *text, struct buffer *scratch);

void runtime_notice(const struct runtime_host *host, const char *format, ...) PRINTF_LIKE(2, 3);
