/* Asks the kernel what one address is called, through a BPF program that formats it with "%pS".
 * That takes microseconds, and knows the true extent of modules' functions and BPF programs. */
#pragma once

#include "symbol/kernel_symbols.h"

struct kernel_lookup;

/* NULL when we may not load the program, or the kernel is too old for it. */
struct kernel_lookup *kernel_lookup_open(void);
void kernel_lookup_close(struct kernel_lookup *lookup);

/* The strings are valid until the next call. */
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address,
                        struct kernel_symbol *symbol);
