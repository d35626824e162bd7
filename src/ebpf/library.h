/* A prebuilt object, taken apart into functions and what their instructions refer to. */
#pragma once

#include "ebpf/image.h"

struct library_function {
    const char *name;
    size_t section;
    uint64_t start, count; /* in instructions, within the section */
    const uint8_t *code;
    struct signature signature;
};

struct library_symbol {
    const char *name;
    const char *section_name;
    size_t section;
    uint64_t value;
    bool is_object;
};

struct library_relocation {
    size_t section;
    uint64_t instruction;
    size_t symbol;
};

struct library_binding {
    char *name;
    int fd;
};

struct ebpf_library {
    VECTOR(struct library_function) functions;
    VECTOR(struct library_symbol) symbols;
    VECTOR(struct library_relocation) relocations; /* sorted */
    VECTOR(struct library_binding) bindings;
};

/* NULL if the instruction has none. */
const struct library_symbol *library_symbol_for(const struct ebpf_library *library, size_t section,
                                                uint64_t instruction);
