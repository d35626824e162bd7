/* A function's name, which DWARF spreads over a chain of entries, perhaps in several units. */
#pragma once

#include "obj/dwarf_store.h"

/* `function` is a reference that was read in `unit`. */
bool dwarf_names_read(struct dwarf_store *store, struct stored_unit *unit, uint64_t function,
                      struct dwarf_name *name);
