/* The running kernel's types, from BTF. Nothing is read until it is asked for.
 *
 * An array of one-byte integers becomes a string with `is_raw`, as in bpftrace. Types and names are
 * valid until `kernel_types_free`. */
#pragma once

#include "lang/type.h"

struct kernel_types;

struct parameter {
    const char *name;
    const struct type *type;
    const char *declaration; /* as listings print it, such as "struct sock * sk" */
};

struct signature {
    const struct parameter *parameters;
    size_t count;
    struct parameter result; /* named "retval" */
};

/* `path` replaces the kernel's own BTF unless it is NULL. Types are made in `arena`. */
struct kernel_types *kernel_types_new(struct arena *arena, const char *path);
void kernel_types_free(struct kernel_types *types);
/* Whether there is a file of BTF, without reading it. */
bool kernel_types_exist(const struct kernel_types *types);
/* Fails, with the cause, if there is no BTF. Every search then finds nothing. */
struct error *kernel_types_check(struct kernel_types *types) MUST_CHECK;

/* `name` is "struct X", "union X", "enum X" or a typedef. Modules are searched after vmlinux. */
const struct type *kernel_types_find(struct kernel_types *types, const char *name);
/* Returns the enum that has this enumerator, or NULL. */
const struct type *kernel_types_find_constant(struct kernel_types *types, const char *name,
                                              uint64_t *value);

struct kernel_function {
    const char *module; /* "vmlinux" or a module's name */
    const char *name;
    uint32_t btf_id;
};

/* `module` may be NULL for any. */
bool kernel_types_find_function(struct kernel_types *types, const char *module, const char *name,
                                struct kernel_function *function);
/* The same for a typedef of a function pointer, such as "btf_trace_sched_switch". */
bool kernel_types_find_function_type(struct kernel_types *types, const char *module,
                                     const char *name, struct kernel_function *function);
void kernel_types_each_function(struct kernel_types *types,
                                void (*visit)(void *context,
                                              const struct kernel_function *function),
                                void *context);
/* Much quicker than making the signature. */
size_t kernel_types_count_parameters(struct kernel_types *types,
                                     const struct kernel_function *function);
struct signature kernel_types_signature(struct kernel_types *types,
                                        const struct kernel_function *function);
/* A variable's type and id, which per-CPU variables have. NULL if there is none. */
const struct type *kernel_types_find_variable(struct kernel_types *types, const char *name,
                                              uint32_t *btf_id);

/* For listings: each "struct X", "union X" and "enum X", its module, and its definition in C,
 * which ends with a newline. A visited name lasts only for the visit. */
void kernel_types_each_name(struct kernel_types *types,
                            void (*visit)(void *context, const char *name), void *context);
const char *kernel_types_module_of(struct kernel_types *types, const char *name);
void kernel_types_append_definition(struct kernel_types *types, const char *name,
                                    struct buffer *out);
