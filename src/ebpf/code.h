/* Machine code for one program, before it knows any descriptor. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "ebpf/ir.h"

#include <linux/bpf.h>

/* The kernel's limits on one chain of calls. */
enum {
    EBPF_STACK_LIMIT = 512,
    EBPF_CALL_DEPTH_LIMIT = 8
};

struct ebpf_function {
    const char *name;
    uint32_t start; /* an instruction's index */
};

struct ebpf_library_call {
    const char *name;
    uint32_t instruction;
};

struct ebpf_code {
    const struct bpf_insn
        *instructions;       /* where a map's descriptor belongs, they hold its number */
    const uint32_t *origins; /* one for each instruction */
    size_t count;
    const struct ebpf_function *functions;
    size_t function_count;
    const struct ebpf_library_call *library_calls;
    size_t library_call_count;
    /* Of the deepest chain of calls, rounded as the oldest kernel rounds, without the library's.
     * It may exceed the limit: the caller then builds a thriftier program. */
    uint32_t stack_size;
    uint32_t call_depth; /* the functions in the longest chain, again without the library's */
};

/* Optimises, allocates registers and encodes. Each pass appends to `dump` unless that is NULL. */
struct error *ebpf_assemble(struct ir_program *program, struct arena *arena, struct buffer *dump,
                            struct ebpf_code *code) MUST_CHECK;
void ebpf_disassemble(const struct ebpf_code *code, struct buffer *out);
