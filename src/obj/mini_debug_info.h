/* MiniDebugInfo: a small ELF file of symbols, compressed with xz into `.gnu_debugdata`. */
#pragma once

#include "obj/elf_file.h"

/* NULL when there is none, or it is damaged or too large. The result is held in memory. */
struct elf_file *mini_debug_info_open(const struct elf_file *file);
