/* Turns the entries of DWARF into the types that scripts see. */
#pragma once

#include "lang/debug_types.h"
#include "obj/dwarf_types.h"

enum {
    DEBUG_MEMBER_LIMIT = 1 << 16 /* visited for one type, with those of its bases */
};

struct debug_types {
    struct arena *arena;
    struct dwarf_types *dwarf;
    struct map converted; /* by a hash of the entry's id */
};

/* Never NULL. */
const struct type *debug_convert(struct debug_types *types, struct entry type);
const struct type *debug_pointer_to(struct debug_types *types, const struct type *element);
/* Where a member starts, in bits. */
uint64_t debug_member_bits(struct debug_types *types, const struct entry *member);

/* debug_passing.c */
struct passing debug_passing_of(struct debug_types *types, struct entry type);
/* Whether C++ passes it by its address. */
bool debug_is_passed_by_address(struct debug_types *types, struct entry type);
