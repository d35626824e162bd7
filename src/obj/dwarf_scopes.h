/* What one unit says about nesting: the function at an address, the calls inlined there, and the
 * namespace or class around a function. The unit is scanned once for its functions, and the calls
 * in each function or call when an address first falls in it. Only offsets are kept, so the unit
 * may be closed and opened again. */
#pragma once

#include "obj/dwarf_unit.h"

/* A function, or one inlined copy of it. */
struct dwarf_call {
    uint64_t function; /* a reference to its entry */
    uint32_t file;     /* where it was called, if it was inlined */
    uint32_t line;
};

struct dwarf_calls {
    VECTOR(struct dwarf_call) calls;
};

struct dwarf_scopes;

struct dwarf_scopes *dwarf_scopes_scan(struct dwarf_unit *unit);
void dwarf_scopes_free(struct dwarf_scopes *scopes);
size_t dwarf_scopes_memory(const struct dwarf_scopes *scopes);

/* The inlined calls take the most memory, and are the quickest to read again. */
bool dwarf_scopes_has_inlined(const struct dwarf_scopes *scopes);
void dwarf_scopes_forget_inlined(struct dwarf_scopes *scopes);

/* Appends the calls at `address`, innermost first, and then the function that they are in. */
void dwarf_scopes_find(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint64_t address,
                       struct dwarf_calls *found);

/* The offset of the namespace, type or function that holds the entry at `offset`, or 0. */
uint64_t dwarf_scopes_parent(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint64_t offset);

/* The address of a copy of `function` that was not inlined, or 0. */
uint64_t dwarf_scopes_out_of_line(const struct dwarf_scopes *scopes, uint64_t function);
