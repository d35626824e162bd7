/* One unit of `.debug_info`, in DWARF 2 to 5: its header, and the entries (DIEs) in it. */
#pragma once

#include "base/map.h"
#include "obj/dwarf_file.h"
#include "obj/dwarf_form.h"

/* The attributes that we use. */
enum die_field {
    DIE_NAME,
    DIE_LINKAGE_NAME,
    DIE_ORIGIN, /* the abstract origin, or the declaration that this defines */
    DIE_SIBLING,
    DIE_LOW_PC,
    DIE_HIGH_PC,
    DIE_RANGES,
    DIE_CALL_FILE,
    DIE_CALL_LINE,
    DIE_LANGUAGE,
    DIE_DIRECTORY,
    DIE_LINE_TABLE,
    DIE_SPLIT_NAME,
    DIE_SPLIT_ID,
    DIE_ADDRESS_BASE,
    DIE_STRING_BASE,
    DIE_RANGE_LISTS_BASE,
    DIE_SPLIT_RANGES_BASE,
    DIE_FIELD_COUNT
};

struct die {
    uint64_t offset;
    uint32_t tag; /* 0 ends a list of children */
    bool has_children;
    bool has_code;
    struct dwarf_value fields[DIE_FIELD_COUNT];
};

/* Where a unit's data starts in each section: not 0 only in a package of split units. */
struct dwarf_unit_place {
    uint64_t info;
    uint64_t abbreviations;
    uint64_t string_offsets;
    uint64_t range_lists;
};

struct dwarf_unit {
    struct dwarf_file *file;
    const struct dwarf_unit *skeleton; /* for a split unit, its stand-in in the linked program */
    struct dwarf_encoding encoding;
    uint64_t start;
    uint64_t end;
    uint64_t abbreviation_table;
    uint64_t split_id;
    uint64_t base_address;
    uint64_t string_base;
    uint64_t range_lists_base;
    struct die root;

    VECTOR(struct abbreviation) abbreviations;
    VECTOR(struct attribute) attributes;
    struct map irregular_codes;   /* those that are not their index + 1 */
    uint64_t unread_abbreviation; /* its offset, or UINT64_MAX */
};

/* NULL when it is damaged, or describes only a type. Borrows `file` and `skeleton`. */
struct dwarf_unit *dwarf_unit_open(struct dwarf_file *file, struct dwarf_unit_place place,
                                   const struct dwarf_unit *skeleton);
void dwarf_unit_close(struct dwarf_unit *unit);
size_t dwarf_unit_memory(const struct dwarf_unit *unit);

void dwarf_unit_start_cursor(const struct dwarf_unit *unit, uint64_t offset, struct cursor *cursor);
/* Reads the next entry. Its fields are read only if it has code: as a function, or an inlined call.
 */
bool dwarf_unit_next(struct dwarf_unit *unit, struct cursor *cursor, struct die *die);
/* Reads the entry at an offset in the section, with its fields. */
bool dwarf_unit_read(struct dwarf_unit *unit, uint64_t offset, struct die *die);

/* Appends a string. `home` is the section that the value was read from. */
bool dwarf_unit_string(const struct dwarf_unit *unit, struct dwarf_value value,
                       enum dwarf_section home, struct buffer *out);
bool dwarf_unit_address(const struct dwarf_unit *unit, struct dwarf_value value, uint64_t *address);

/* A reference is an offset in `.debug_info`, with this bit if it is in the shared file. */
#define DWARF_SHARED_BIT (UINT64_C(1) << 63)
/* 0 when the value is no reference. */
uint64_t dwarf_unit_reference(const struct dwarf_unit *unit, struct dwarf_value value);

/* The unit whose file has the addresses and lines: the skeleton, or else the unit itself. */
static inline const struct dwarf_unit *dwarf_unit_linked(const struct dwarf_unit *unit)
{
    return unit->skeleton ? unit->skeleton : unit;
}

/* Whether names in the unit's language are known never to be qualified. */
bool dwarf_unit_is_c(const struct dwarf_unit *unit);
