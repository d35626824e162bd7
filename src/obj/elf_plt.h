/* The procedure linkage table: which function the stub at an address leads to. */
#pragma once

#include "obj/elf_file.h"

struct plt_target {
    uint64_t stub;     /* where the stub starts */
    uint32_t symbol;   /* an index into the dynamic symbols, or 0 */
    uint64_t resolver; /* when there is no symbol: the address of an indirect function */
};

/* All zeros is a table that has not been read yet. */
struct elf_plt {
    bool is_loaded;
    struct elf_section lazy_relocations;
    VECTOR(struct plt_slot) slots;
};

void elf_plt_deinit(struct elf_plt *plt);
size_t elf_plt_memory(const struct elf_plt *plt);

/* Whether the address is in a section of stubs. */
bool elf_plt_contains(const struct elf_file *file, uint64_t address);
bool elf_plt_find(struct elf_plt *plt, const struct elf_file *file, uint64_t address,
                  struct plt_target *target);
