/* The compiler: a script and a description of the machine in, a plan out. */
#pragma once

#include "compile/plan.h"
#include "lang/c_definitions.h"

enum run_mode {
    MODE_TRACE,
    MODE_TEST, /* only `test` probes are compiled */
    MODE_BENCH
};

/* Where each pass describes its result. Any may be NULL. */
struct compile_dumps {
    struct buffer *types;
    struct buffer *ir;
    struct buffer *passes;
};

struct compile_options {
    enum run_mode mode;
    const char *const *parameters; /* $1 and on */
    size_t parameter_count;
    const char *const *named_parameters; /* "NAME" or "NAME=VALUE" */
    size_t named_parameter_count;
    bool allows_unsafe;
    bool has_child;
    bool reports_failed_reads; /* -k */
    /* If not 0, probes that fire in any process run only in this one. */
    uint32_t only_pid;
    /* Keeps the points for which it returns true. May be NULL. */
    bool (*filter)(void *context, const struct attach_point *point);
    void *filter_context;
    struct buffer *warnings;
    struct compile_dumps dumps;
};

/* The plan lives in `arena`, and refers to the script, the definitions and the target. */
struct error *compile(struct arena *arena, const struct script *script,
                      struct c_definitions *definitions, const struct target *target,
                      const struct compile_options *options, struct plan *plan) MUST_CHECK;

/* The reference of builtins, as Markdown. */
void compile_append_reference(struct buffer *out);
