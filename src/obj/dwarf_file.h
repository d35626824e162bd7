/* The DWARF sections of one file, and where its units start. */
#pragma once

#include "obj/section.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_STR_OFFSETS,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_ADDR,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_ARANGES,
    DWARF_CU_INDEX,
    DWARF_SECTION_COUNT
};

struct dwarf_unit_start {
    uint64_t offset;
};

struct dwarf_file {
    struct elf_file *elf;
    struct section *sections[DWARF_SECTION_COUNT];
    struct dwarf_file *shared; /* what dwz moved out of this file; borrowed, or NULL */
    uint64_t code_start;
    VECTOR(struct dwarf_unit_start) units; /* the first so many */
    uint64_t units_end;
};

/* `suffix` is ".dwo" for split DWARF and "" otherwise. Retains `elf`, which may be NULL. NULL when
 * there is neither information nor a string. */
struct dwarf_file *dwarf_file_open(struct section_cache *cache, struct elf_file *elf,
                                   const char *suffix);
void dwarf_file_close(struct dwarf_file *file);
size_t dwarf_file_memory(const struct dwarf_file *file);
size_t dwarf_file_descriptors(const struct dwarf_file *file);

bool dwarf_file_unit_at(struct dwarf_file *file, size_t index, uint64_t *start);
bool dwarf_file_unit_containing(struct dwarf_file *file, uint64_t offset, uint64_t *start);

/* Linkers leave the information about code that they discard, at addresses near 0 or -1. */
bool dwarf_file_is_live(const struct dwarf_file *file, uint64_t address);

/* Reads the length that opens a unit or table. Returns its end, and the size of its offsets. */
uint64_t dwarf_read_length(struct cursor *cursor, uint8_t *offset_size);
