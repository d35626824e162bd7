/* DWARF as a tree of entries with the attributes that describe types, and searches of it by name,
 * address and source line. The profiler's reader skips all these attributes, for its speed.
 *
 * An entry is a plain value, which stays good however much else is read. Damaged data reads as
 * entries that are missing. For one thread at a time. */
#pragma once

#include "obj/dwarf_index.h"
#include "obj/dwarf_store.h"

enum {
    DWARF_NESTING_LIMIT = 64 /* of scopes, and of types that lead to one another */
};

enum entry_attribute {
    ENTRY_NAME,
    ENTRY_LINKAGE_NAME,
    ENTRY_ABSTRACT_ORIGIN,
    ENTRY_SPECIFICATION,
    ENTRY_SIBLING,
    ENTRY_TYPE,
    ENTRY_LOW_PC,
    ENTRY_RANGES,
    ENTRY_BYTE_SIZE,
    ENTRY_ENCODING,
    ENTRY_LOCATION, /* of a member; VALUE_NONE when it is worked out at run time */
    ENTRY_BIT_SIZE,
    ENTRY_BIT_OFFSET,
    ENTRY_DATA_BIT_OFFSET,
    ENTRY_COUNT,
    ENTRY_UPPER_BOUND,
    ENTRY_VALUE,
    ENTRY_CONVENTION,
    ENTRY_IS_DECLARATION,
    ENTRY_IS_ARTIFICIAL,
    ENTRY_IS_VECTOR,
    ENTRY_IS_DELETED,
    ENTRY_DEFAULTED,
    ENTRY_VIRTUALITY,
    ENTRY_ATTRIBUTE_COUNT
};

struct entry_id {
    uint64_t unit; /* its key in the store */
    uint64_t offset;
};

/* All zeros is a missing entry, which as a type is void. */
struct entry {
    struct entry_id id;
    uint64_t end; /* of its attributes */
    uint32_t tag;
    bool has_children;
    uint8_t kinds[ENTRY_ATTRIBUTE_COUNT]; /* each an `enum dwarf_value_kind`; 0 if it is absent */
    uint64_t values[ENTRY_ATTRIBUTE_COUNT];
};

struct dwarf_types {
    struct dwarf_store store;
    struct map abbreviations; /* tables, by unit */
    struct cursor cursor;
    const struct dwarf_unit *cursor_unit;

    struct dwarf_index addresses;
    struct map functions; /* the ranges of each unit's, by unit */
    struct map names;     /* hashes, to indexes into `named` */
    VECTOR(struct entry_id) named;
    size_t named_units; /* how many have been indexed */
};

/* NULL when `file` has no DWARF. Retains both files. */
struct dwarf_types *dwarf_types_open(struct elf_file *file, struct elf_file *shared_file,
                                     struct dwarf_finder finder);
void dwarf_types_close(struct dwarf_types *dwarf);
/* Keeps memory and open files within bounds. Pointers to units are stale after it. */
void dwarf_types_trim(struct dwarf_types *dwarf);
/* The file's units, and then the shared file's. */
bool dwarf_types_unit_at(struct dwarf_types *dwarf, size_t index, uint64_t *key);

struct entry entry_at(struct dwarf_types *dwarf, struct entry_id id);
struct entry entry_root(struct dwarf_types *dwarf, uint64_t unit);
struct entry entry_follow(struct dwarf_types *dwarf, const struct entry *entry,
                          enum entry_attribute attribute);
struct entry entry_first_child(struct dwarf_types *dwarf, const struct entry *parent);
struct entry entry_next_sibling(struct dwarf_types *dwarf, const struct entry *entry);

#define EACH_CHILD(child, dwarf, parent)                                     \
    for (struct entry child = entry_first_child(dwarf, parent); (child).tag; \
         (child) = entry_next_sibling(dwarf, &(child)))

/* The entry itself if it has the attribute, or else the origin or declaration that has. */
struct entry entry_holding(struct dwarf_types *dwarf, const struct entry *entry,
                           enum entry_attribute attribute);
/* These two look there as well. */
struct entry entry_type(struct dwarf_types *dwarf, const struct entry *entry);
bool entry_append_name(struct dwarf_types *dwarf, const struct entry *entry,
                       enum entry_attribute attribute, struct buffer *out);
/* Whether it is a struct, class or union. */
bool entry_has_members(const struct entry *entry);
/* Whether it is a child of one of those that takes room in it: a data member or a base class. */
bool entry_is_stored_member(const struct entry *entry);

/* dwarf_types_search.c */

/* A definition, by its plain or qualified name. A class is found as a DW_TAG_structure_type, and a
 * function by its symbol too. */
struct entry dwarf_types_find(struct dwarf_types *dwarf, uint32_t tag, const char *name);
/* Sees through typedefs and qualifiers, and from a declaration to the definition if there is one.
 */
struct entry dwarf_types_resolve(struct dwarf_types *dwarf, struct entry type);
struct entry dwarf_types_function_at(struct dwarf_types *dwarf, uint64_t address);

/* dwarf_types_lines.c */

struct line_search {
    const char *file; /* the end of a path */
    uint32_t line;
    uint32_t column; /* or 0 */
    /* Filled in, for the caller to free. */
    VECTOR(uint64_t) addresses;
    char *path;       /* of a file that fits, with code at the line if any has; or NULL */
    char *other_path; /* of another with code at the line, or NULL */
};

void dwarf_types_find_line(struct dwarf_types *dwarf, struct line_search *search);
