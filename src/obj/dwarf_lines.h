/* A unit's line table. Its program is run once to note places to resume from, and a look-up runs
 * only the few rows after one of those. */
#pragma once

#include "obj/dwarf_unit.h"

struct dwarf_lines;

/* Never fails: a unit with no usable table has no lines. Borrows `unit`. */
struct dwarf_lines *dwarf_lines_open(const struct dwarf_unit *unit);
void dwarf_lines_close(struct dwarf_lines *lines);
size_t dwarf_lines_memory(const struct dwarf_lines *lines);

bool dwarf_lines_find(struct dwarf_lines *lines, uint64_t address, uint32_t *file, uint32_t *line);

struct dwarf_statement {
    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t column;
};

/* Visits the places where a statement starts, in the table's order. */
void dwarf_lines_each(const struct dwarf_lines *lines,
                      void (*visit)(void *context, const struct dwarf_statement *statement),
                      void *context);

uint32_t dwarf_lines_file_count(const struct dwarf_lines *lines);
/* The path of a file, which lasts as long as the table, or NULL. */
const char *dwarf_lines_path(struct dwarf_lines *lines, uint32_t file);
/* Where in that path the folder that the compiler ran in ends, or 0 if it is not below that. */
uint32_t dwarf_lines_relative_part(struct dwarf_lines *lines, uint32_t file);
