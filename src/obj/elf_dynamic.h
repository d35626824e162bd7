/* The tables that the dynamic linker uses, found as it finds them: with no section table. */
#pragma once

#include "obj/elf_file.h"

/* Each is described as the section that would hold it, and has size 0 when it is missing. */
struct elf_dynamic {
    struct elf_section symbols;
    struct elf_section strings;
    struct elf_section plt_relocations;
};

void elf_dynamic_read(const struct elf_file *file, struct elf_dynamic *dynamic);
