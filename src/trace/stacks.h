/* Turns the stacks and addresses that a script holds into names. */
#pragma once

#include "compile/plan.h"
#include "ebpf/load.h"
#include "symbol/debug_source.h"

struct stacks;

struct stacks_options {
    const int *pids; /* processes that are known to matter, from -p, -c and --dwarf-pid */
    size_t pid_count;
    const char *debug_folders; /* separated by colons, or NULL */
    bool is_native_only;
    struct debug_source *debug_source; /* may be NULL */
};

/* Does only what the plan needs, which may be nothing. The plan and the folders must outlive it. */
struct error *stacks_open(const struct plan *plan, const struct stacks_options *options,
                          struct stacks **stacks) MUST_CHECK;
void stacks_close(struct stacks *stacks);
/* Loads one of the plan's programs, with the prebuilt functions that it calls. */
struct error *stacks_load(struct stacks *stacks, struct ebpf_load_request request,
                          struct ebpf_verdict *verdict, int *fd) MUST_CHECK;
/* After the last, and before any runs. */
void stacks_finish_loading(struct stacks *stacks);

/* Once no event can be lost by it, naming may wait a moment for a download. */
void stacks_allow_waiting(struct stacks *stacks);

/* Appends a line for each kind of loss so far: stacks that were lost or cut short. */
void stacks_append_notices(struct stacks *stacks, struct buffer *out);

/* One stack can reach a script under several ids. This gives the same for all of them, so that a
 * map's keys can be merged. */
uint64_t stacks_canonical_id(struct stacks *stacks, uint64_t id);

struct stack_lines {
    const char *const *items; /* innermost first, without indentation; valid until the next call */
    size_t count;
};

/* A line for each frame, in the type's mode. */
struct stack_lines stacks_describe(struct stacks *stacks, const struct type *type, uint64_t id);
/* Bare names, as the folded format has them. */
struct stack_lines stacks_fold(struct stacks *stacks, const struct type *type, uint64_t id);
void stacks_append_kernel_symbol(struct stacks *stacks, uint64_t address, struct buffer *out);
void stacks_append_user_symbol(struct stacks *stacks, struct usym_value value, struct buffer *out);
