/* The units of one object that are in use, with what has been worked out about each. Those used
 * longest ago are dropped to stay within a budget of memory and of open `.dwo` files. */
#pragma once

#include "obj/dwarf.h"
#include "obj/dwarf_lines.h"
#include "obj/dwarf_scopes.h"

struct stored_unit {
    uint64_t key; /* a reference to its start */
    uint64_t last_used;
    size_t counted_memory;
    size_t counted_descriptors;
    struct dwarf_unit *unit;
    struct dwarf_file *split_file; /* NULL for a unit in the package */
    struct dwarf_unit *split;
    bool lacks_split;
    struct dwarf_scopes *scopes;
    struct dwarf_lines *lines;
};

struct dwarf_store {
    struct section_cache *cache;
    struct dwarf_finder finder;
    struct dwarf_file *file;
    struct dwarf_file *package;
    struct map units;
    VECTOR(struct stored_unit *) touched; /* since the last trim */
    uint64_t clock;
    size_t unit_memory;
    size_t split_descriptors;
};

void dwarf_store_deinit(struct dwarf_store *store);
/* Units stay valid between one call of this and the next. */
void dwarf_store_trim(struct dwarf_store *store, size_t memory_limit);

/* `key` is a reference to the unit's start. NULL when it cannot be read. */
struct stored_unit *dwarf_store_get(struct dwarf_store *store, uint64_t key);
/* The unit that holds the entry that `reference`, read in `from`, leads to. Or NULL. */
struct stored_unit *dwarf_store_follow(struct dwarf_store *store, struct stored_unit *from,
                                       uint64_t reference);

/* Where the unit's entries are: in its split half if that can be found, or else in itself. */
struct dwarf_unit *dwarf_store_entries(struct dwarf_store *store, struct stored_unit *stored);
struct dwarf_scopes *dwarf_store_scopes(struct dwarf_store *store, struct stored_unit *stored);
