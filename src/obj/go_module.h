/* Finds the parts of Go's function table. The runtime's `moduledata` points at them all, and unlike
 * the table's section it survives every way of linking. */
#pragma once

#include "obj/section.h"

/* Named for the release that brought each layout. */
enum go_layout {
    GO_1_16,
    GO_1_18,
    GO_1_20,
};

struct go_module {
    const struct elf_file *file;
    struct section *content; /* all of the file */
    size_t word;
    enum go_layout layout;
    uint32_t quantum; /* of instructions' sizes */
    uint64_t function_count;

    /* File offsets. */
    uint64_t names;
    uint64_t units;
    uint64_t files;
    uint64_t values;
    uint64_t functions;

    /* Addresses. */
    uint64_t start;
    uint64_t end;
    uint64_t text;
    uint64_t function_data;
};

/* Fills in all but the first three fields. */
bool go_module_find(struct go_module *module);

/* What is at a file offset, or 0 if it cannot be read. */
uint64_t go_module_number(const struct go_module *module, uint64_t offset, size_t size);
uint64_t go_module_pointer(const struct go_module *module, uint64_t offset);
