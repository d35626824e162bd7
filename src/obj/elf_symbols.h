/* One ELF symbol table: which symbol covers an address. Only addresses are held in memory; names
 * are read from the file as they are asked for. */
#pragma once

#include "obj/elf_file.h"

struct elf_symbols;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. NULL when the file has no such table. Retains `file`. */
struct elf_symbols *elf_symbols_open(struct elf_file *file, uint32_t type);
void elf_symbols_close(struct elf_symbols *table);
size_t elf_symbols_memory(const struct elf_symbols *table);

/* Whether the table appears to list every function, rather than only the exported ones. */
bool elf_symbols_are_complete(const struct elf_symbols *table);

enum symbol_match {
    SYMBOL_COVERING, /* its size includes the address */
    SYMBOL_UNSIZED,  /* it has no size, and is the last before the address in the same section */
    SYMBOL_INDIRECT, /* it is an indirect function whose resolver is at the address */
};

/* Replaces `name`. Of several aliases this gives the one that a person would call, without any
 * version suffix. */
bool elf_symbols_find(struct elf_symbols *table, uint64_t address, enum symbol_match match,
                      uint64_t *start, struct buffer *name);

/* The name of the symbol that a relocation refers to by `index`. */
bool elf_symbols_name_of(const struct elf_symbols *table, uint64_t index, struct buffer *name);

/* Every defined symbol, of data too. The name lasts only for the call. */
void elf_symbols_each(const struct elf_symbols *table,
                      void (*visit)(void *context, const char *name, const Elf64_Sym *entry),
                      void *context);
