/* Names for the code in ELF objects, from their symbol tables, debug files and DWARF. */
#pragma once

#include "base/file_view.h"
#include "obj/elf_file.h"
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
void native_symbols_free(struct native_symbols *symbols);

/* Answers once for each file offset, in any order. Retains what it keeps of `object`. Returns false
 * if the object could not be read, in which case the answers may lack names but are never wrong. */
bool native_symbols_resolve(struct native_symbols *symbols, const struct native_object *object,
                            const uint64_t *offsets, size_t count, enum name_detail detail,
                            resolution_sink *sink, void *context);
