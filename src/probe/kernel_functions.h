/* The kernel functions that are safe to probe. The kernel is slow to list them, so this is read
 * once, and only for a wildcard or for a name that BTF does not have. */
#pragma once

#include "probe/state.h"

struct traceable_function {
    const char *module; /* "vmlinux" or a module's name */
    const char *name;
};

struct kernel_functions {
    VECTOR(struct traceable_function) list; /* in no order, and with repeats */
};

struct error *kernel_functions_read(struct machine *machine,
                                    const struct kernel_functions **functions) MUST_CHECK;
/* `module` may be NULL for any. If not, `*suggestion` is a near name, or NULL. */
bool kernel_functions_has(struct machine *machine, const char *module, const char *name,
                          const char **suggestion);
/* Fails with ENOENT if the kernel's function tracer is missing or out of order. */
struct error *kernel_functions_check_tracer(void) MUST_CHECK;
/* Fails with ENOENT, and says if the addresses are hidden from us. */
struct error *kernel_symbol_address(const char *name, uint64_t *address) MUST_CHECK;
