/* Source lines and inlined functions from DWARF 2 to 5.
 *
 * libdw is not used: it opens split and shared files itself, by path and with our rights, and needs
 * whole sections in memory. This reads only the parts that an address leads to, in bounded memory,
 * and opens nothing. For one thread at a time. */
#pragma once

#include "obj/section.h"

/* Returns whether the file is the one wanted, and retains it if so. */
typedef bool dwarf_file_taker(void *context, struct elf_file *candidate);

struct dwarf_finder {
    /* Offers files to `take` until it accepts one: those that may be the `.dwo` file that was
     * written to `path`, or the object's `.dwp` package when that is NULL. */
    void (*find_split)(void *context, const char *path, dwarf_file_taker *take, void *take_context);
    void *context;
};

struct dwarf_frame {
    uint64_t function; /* tells the object's functions apart; 0 when it is unknown */
    const char *file;  /* or NULL */
    uint32_t line;
    uint32_t relative_part; /* see `dwarf_lines_relative_part` */
};

/* A function's name is `symbol`, demangled, and then `rest`. Either may be empty. */
struct dwarf_name {
    struct buffer symbol;
    struct buffer rest;
    uint64_t out_of_line; /* when `rest` was pieced together: a copy's address, or 0 */
};

struct dwarf;

/* NULL when `file` has no DWARF. `shared_file` is the one that dwz made, or NULL. Retains both. */
struct dwarf *dwarf_open(struct section_cache *cache, struct elf_file *file,
                         struct elf_file *shared_file, struct dwarf_finder finder);
void dwarf_close(struct dwarf *dwarf);
size_t dwarf_memory(const struct dwarf *dwarf);
size_t dwarf_descriptors(const struct dwarf *dwarf);
/* Drops the units used longest ago, to take about this much memory in all. */
void dwarf_trim(struct dwarf *dwarf, size_t memory_limit);

/* Returns how many frames there are, innermost first, valid until the next look-up or trim. Without
 * `is_thorough`, an address is not worth a search through every unit. */
size_t dwarf_find(struct dwarf *dwarf, uint64_t address, bool is_thorough,
                  const struct dwarf_frame **frames);
/* Replaces `name` with that of a frame of the latest look-up. */
bool dwarf_name_of(struct dwarf *dwarf, size_t frame, struct dwarf_name *name);
