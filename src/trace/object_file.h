/* A plan's code as an ELF object, for disassemblers. Maps appear by their numbers. */
#pragma once

#include "compile/plan.h"

/* Each program is a section, named for its first probe. `out` must be empty. */
void object_file_write(const struct plan *plan, struct buffer *out);
