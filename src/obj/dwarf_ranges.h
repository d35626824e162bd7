/* The addresses that a DWARF entry covers, in any of the three ways that they are written. */
#pragma once

#include "obj/dwarf_unit.h"

/* Returns whether to go on. */
typedef bool dwarf_range_sink(void *context, uint64_t start, uint64_t end);

/* Leaves out empty ranges and code that the linker discarded. */
void dwarf_ranges_each(const struct dwarf_unit *unit, const struct die *die, dwarf_range_sink *sink,
                       void *context);
