/* Names for code in the running kernel, its modules and its BPF programs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_symbol {
    const char *name;
    const char *module; /* NULL in the kernel proper; "bpf" for BPF programs */
    uint64_t offset;    /* of the address from its start */
};

/* Reads nothing until the first look-up. For one thread at a time. */
struct kernel_symbols;

struct kernel_symbols *kernel_symbols_new(void);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The strings are valid until the next call. Code that was loaded since an earlier look-up is
 * found too. */
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct kernel_symbol *symbol);

/* Whether look-ups fail because the kernel withholds addresses from us. */
bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols);
