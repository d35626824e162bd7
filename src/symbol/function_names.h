/* Which function of one object an address is in, by all its symbol tables and its PLT. */
#pragma once

#include "obj/elf_file.h"
#include "symbol/demangle.h"

struct function_names;

/* `debug_file` may be NULL. Retains both files, and borrows `demangled`. */
struct function_names *function_names_open(struct elf_file *file, struct elf_file *debug_file,
                                           struct demangled_names *demangled);
void function_names_close(struct function_names *names);
size_t function_names_memory(const struct function_names *names);

/* The demangled name, valid until the next call, or NULL. Either way `start` is where the function
 * starts, or `address` if that is unknown. */
const char *function_names_find(struct function_names *names, uint64_t address, uint64_t *start);
/* The name that was last found, as the file spells it. */
const char *function_names_symbol(struct function_names *names);
