/* 32-bit Arm's `.ARM.exidx` and `.ARM.extab`: the unwinding instructions for an address. */
#pragma once

#include "obj/elf_file.h"

enum {
    EXCEPTION_CODE_LIMIT = 64
};

struct exception_code {
    uint8_t bytes[EXCEPTION_CODE_LIMIT];
    size_t size;
};

/* All zeros is an index that has not been read yet. For one thread at a time. */
struct exception_index {
    bool is_loaded;
    struct buffer entries;
};

void exception_index_deinit(struct exception_index *index);

/* False where there are none: outside the index, and in code that is marked CANTUNWIND. */
bool exception_index_find(struct exception_index *index, const struct elf_file *file,
                          uint64_t address, struct exception_code *code);
