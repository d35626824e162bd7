/* A file that probes in user space go into: its symbols, its code and its debug information. */
#pragma once

#include "base/file_view.h"
#include "lang/debug_types.h"
#include "obj/elf_file.h"
#include "symbol/debug_files.h"

struct binary_symbol {
    const char *name; /* without its version */
    uint64_t address;
    uint64_t size;
    bool is_function;
    bool is_indirect; /* the address is that of the resolver */
};

struct binary {
    const char *name; /* as probes are named */
    int fd;
    struct elf_file *elf; /* NULL if it is some other kind of file */
    uint64_t start;       /* of the ELF image in the file: 0 except in an archive */
    struct arena *arena;
    const char *debug_folders;
    struct debug_source *debug_source; /* or NULL */
    struct debug_search search;

    /* Each is read when it is first needed. */
    struct debug_dirs debug_dirs;
    bool has_sought_debug_file;
    struct elf_file *debug_file;
    char *debug_path;
    bool has_read_symbols;
    VECTOR(struct binary_symbol) symbols;  /* by name, then by address */
    struct binary_symbol *earlier_symbols; /* from before a download, and perhaps still in use */
    bool has_read_types;
    struct debug_types *types;
};

/* Releases everything but the struct itself. */
void binary_deinit(struct binary *binary);

/* The symbols of that name: a function may have several versions, or static namesakes. With a NULL
 * name, all. */
const struct binary_symbol *binary_symbols(struct binary *binary, const char *name, size_t *count);
/* Waits for the debug file of a stripped binary to be downloaded. Returns whether that may have
 * brought more symbols. */
bool binary_download_symbols(struct binary *binary);
/* The function that covers an address, or NULL. */
const struct binary_symbol *binary_function_at(struct binary *binary, uint64_t address);
/* From an address as linked to an offset in the file. */
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);
/* Whether it may be loaded anywhere. */
bool binary_is_relocated(const struct binary *binary);
bool binary_is_code(const struct binary *binary, uint64_t address);
bool binary_read_code(const struct binary *binary, const struct binary_symbol *function,
                      struct buffer *bytes);
/* NULL if there is no DWARF. */
struct debug_types *binary_types(struct binary *binary);
