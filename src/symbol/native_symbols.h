/* Names for the code in ELF objects, from their symbol tables, debug files and DWARF. */
#pragma once

#include "base/file_view.h"
#include "base/map.h"
#include "obj/elf_file.h"
#include "symbol/debug_source.h"
#include "symbol/resolution.h"

/* An object, and where its debug files may be. */
struct native_object {
    struct elf_file *file;
    const char *path;       /* within `view` */
    const char *identity;   /* from `elf_file_identity` */
    struct file_view *view; /* of the process that mapped it; NULL when there is none */
};

enum name_detail {
    NAMES_ONLY,      /* symbol tables, which is quick */
    NAMES_AND_LINES, /* and DWARF, for files, lines and inlined functions */
};

/* Holds what was read about recently used objects, within a fixed budget of memory and open
 * files. For one thread at a time. */
struct native_symbols;

/* `debug_dirs` are searched, with our own rights, beside the standard places. */
struct native_symbols *native_symbols_new(const char *const *debug_dirs, size_t debug_dir_count);
/* Lowers the budget, for a small device. The object in use is held whatever its size. */
void native_symbols_be_frugal(struct native_symbols *symbols);
/* Raises it, so that the programs of a whole machine are not read over and over for days. */
void native_symbols_be_generous(struct native_symbols *symbols);
/* Asks `source`, which may be NULL, for the missing debug files that `detail` needs. */
void native_symbols_use_source(struct native_symbols *symbols, struct debug_source *source,
                               enum patience patience, enum name_detail detail);
/* For the object that was last resolved: the ticket of a download after which it should be resolved
 * again, or 0. */
uint64_t native_symbols_ticket(const struct native_symbols *symbols);
void native_symbols_free(struct native_symbols *symbols);
/* Drops what it holds of any but these files, whose addresses are the keys. */
void native_symbols_keep_only(struct native_symbols *symbols, const struct map *files);

/* Answers once for each file offset, in any order. Retains what it keeps of `object`. Returns false
 * if the object could not be read, in which case the answers may lack names but are never wrong. */
bool native_symbols_resolve(struct native_symbols *symbols, const struct native_object *object,
                            const uint64_t *offsets, size_t count, enum name_detail detail,
                            resolution_sink *sink, void *context);
