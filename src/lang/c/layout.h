/* Places a struct's or union's members as gcc does under the System V ABI. */
#pragma once

#include "lang/type.h"

struct c_member {
    const char *name; /* NULL for an anonymous struct, or a bitfield that only pads */
    const struct type *type;
    uint32_t alignment;       /* its type's */
    uint32_t asked_alignment; /* by an attribute, or 0 */
    bool is_packed;
    bool is_bitfield;
    uint8_t bit_size;
};

struct c_layout_rules {
    bool is_union;
    bool is_packed;
    uint32_t alignment; /* the least, or 0 */
    uint32_t pack;      /* the most that a member gets, or 0 */
};

/* Sets the size, alignment and members of `type`. False if it would take 2 GB or more. */
bool c_lay_out(struct arena *arena, const struct c_member *members, size_t count,
               struct c_layout_rules rules, struct type *type);
