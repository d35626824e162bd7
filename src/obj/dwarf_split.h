/* Split DWARF: finds the unit that a skeleton stands for, in a `.dwo` file or a `.dwp` package. */
#pragma once

#include "obj/dwarf_unit.h"

/* NULL unless `file` has a unit with the skeleton's id, so never one from another build. */
struct dwarf_unit *dwarf_split_open(struct dwarf_file *file, const struct dwarf_unit *skeleton);

/* Where the compiler wrote the skeleton's `.dwo` file, for the caller to free. Or NULL. */
char *dwarf_split_path(const struct dwarf_unit *skeleton);
