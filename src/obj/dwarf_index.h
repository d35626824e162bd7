/* Which unit describes an address. `.debug_aranges` is the quick way, but clang does not write it,
 * so when it has no answer the units that it omits are asked themselves. */
#pragma once

#include "base/map.h"
#include "obj/dwarf_file.h"
#include "obj/range_table.h"

/* All zeros is an index that has read nothing yet. */
struct dwarf_index {
    bool has_read_aranges;
    struct range_table listed; /* the values are indexes into `units` */
    struct range_table unlisted;
    VECTOR(uint64_t) units;
    struct map listed_units;
    size_t asked_count;
    bool has_asked_all;
};

void dwarf_index_deinit(struct dwarf_index *index);
size_t dwarf_index_memory(const struct dwarf_index *index);

bool dwarf_index_find(struct dwarf_index *index, struct dwarf_file *file, uint64_t address,
                      bool may_ask_units, uint64_t *unit_start);
