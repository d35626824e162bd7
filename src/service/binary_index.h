/* What an unstripped program has to offer: its functions, and the files that it was built from. */
#pragma once

#include "base/intern.h"
#include "obj/elf_file.h"

/* All zeros is empty. */
struct binary_index {
    size_t symbol_count;
    const char *const *files; /* sorted */
    size_t file_count;
    struct string_table paths;
};

/* Stops early once `*is_cancelled`. */
void binary_index_read(struct binary_index *index, struct elf_file *file,
                       const atomic_bool *is_cancelled);
void binary_index_deinit(struct binary_index *index);
