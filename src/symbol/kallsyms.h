/* The kernel's list of its symbols. Listing them all is slow, so it is read only as far as each
 * look-up needs: the kernel proper comes first and in order, then modules and BPF programs. */
#pragma once

#include "symbol/kernel_symbols.h"

struct kallsyms;

/* `path` is /proc/kallsyms, or a copy of it. */
struct kallsyms *kallsyms_new(const char *path);
void kallsyms_free(struct kallsyms *list);

/* Whether it cannot be read, or shows every address as zero. Reads only the start. */
bool kallsyms_is_hidden(struct kallsyms *list);
/* Where a symbol of the kernel proper is, or 0. For those near the start of the list. */
uint64_t kallsyms_address_of(const struct kallsyms *list, const char *name);
/* The strings are valid until the next call. */
bool kallsyms_find(struct kallsyms *list, uint64_t address, struct kernel_symbol *symbol);
