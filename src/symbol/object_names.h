/* Everything that is known about the names in one object: its symbols joined with its DWARF. */
#pragma once

#include "obj/section.h"
#include "symbol/debug_files.h"
#include "symbol/native_symbols.h"

struct object_names;

/* Borrows `dirs` and `cache`. `detail` says what is worth a download. */
struct object_names *object_names_open(const struct native_object *object, enum name_detail detail,
                                       const struct debug_dirs *dirs, struct section_cache *cache);
void object_names_close(struct object_names *names);
const struct elf_file *object_names_file(const struct object_names *names);
size_t object_names_memory(const struct object_names *names);
size_t object_names_descriptors(const struct object_names *names);

/* Whether a file that it reads has been written to. */
bool object_names_is_stale(const struct object_names *names);
/* Whether `object`, a copy of the same build, could lead to debug information where none was. */
bool object_names_could_improve(struct object_names *names, const struct native_object *object);
/* The ticket of a download that would bring better names, or 0. */
uint64_t object_names_ticket(const struct object_names *names);
/* Whether its DWARF was given up, for needing more work than the cache's limit allows. */
bool object_names_has_given_up(const struct object_names *names);

/* The answer is valid until the next call of either function. */
struct resolution object_names_resolve(struct object_names *names, uint64_t offset,
                                       enum name_detail detail);
/* Drops what was used longest ago, to take about this much memory. Call it after each look-up. */
void object_names_trim(struct object_names *names, size_t memory_limit);
