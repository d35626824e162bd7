/* The executable memory of one process, at one moment. */
#pragma once

#include "process/object.h"

enum mapping_kind {
    MAPPING_FILE,
    MAPPING_GENERATED,
    MAPPING_UPROBES, /* the page where the kernel puts uprobes' trampolines */
};

/* Generated code that 32-bit Arm's kernel gives every process. */
enum kernel_page {
    PAGE_OF_PROGRAM,
    PAGE_OF_SIGNAL_RETURNS, /* [sigpage] */
    PAGE_OF_LEAVES,         /* [vectors] */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t bias; /* an address less its file offset */
    enum mapping_kind kind;
    enum kernel_page kernel_page; /* for MAPPING_GENERATED */
    struct code_object *object;   /* for MAPPING_FILE */

    /* The BPF sampler knows only the mappings that stacks have passed through. */
    bool is_wanted;
    uint64_t first_version; /* of its list that had this one; 0 for none */
};

/* All zeros is an empty address space. */
struct address_space {
    VECTOR(struct mapping) mappings; /* sorted, and not overlapping */
    uint64_t changes;
    bool wanted_changed;
};

void address_space_clear(struct address_space *space);
/* For a new process, which no sampler knows of yet. */
void address_space_copy(struct address_space *space, const struct address_space *parent);

/* Takes the mapping's reference to its object, and replaces whatever it overlaps. The kernel does
 * not report unmapping, and need not: no code runs where nothing is mapped. */
void address_space_add(struct address_space *space, struct mapping mapping);

/* Loads its object, which may turn out to be generated code. NULL if there is none. */
struct mapping *address_space_find(struct address_space *space, uint64_t address);
