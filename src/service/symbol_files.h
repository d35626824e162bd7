/* The ELF files that were last looked at for names, with their identities. All zeros is empty. */
#pragma once

#include "base/map.h"
#include "obj/elf_file.h"

struct symbol_file {
    struct elf_file *elf;
    char *key; /* tells it from other files of its build, and from itself once it is rewritten */
    char *identity;
    char *content_identity;    /* NULL until it is needed */
    bool has_inferred_offsets; /* a debug file does not say where its code lay */
    struct map
        functions; /* by the hash of a name: a size above a file offset; filled when needed */
};

struct symbol_files {
    VECTOR(struct symbol_file) open; /* the one used longest ago is first */
};

void symbol_files_deinit(struct symbol_files *files);
/* Takes `fd`, also on failure. `*file` is valid until the next call. */
struct error *symbol_files_open(struct symbol_files *files, int fd,
                                struct symbol_file **file) MUST_CHECK;
bool symbol_file_is(struct symbol_file *file, const char *identity);
/* The file offset of a place in a function. False unless one function has that name and size. */
bool symbol_file_locate(struct symbol_file *file, const char *name, uint64_t within,
                        uint64_t *offset);

/* Whether two files are called the same, but for an ending such as ".debug" or "-stripped". */
bool program_names_agree(const char *path, const char *other_path);
