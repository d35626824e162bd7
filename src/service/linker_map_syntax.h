/* What the text of a linker's map says about code. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct linked_code {
    uint64_t address;
    uint64_t end;
    const char *name; /* NULL for the start of an object's code, before its first symbol */
};

/* All zeros is empty. */
struct link_layout {
    VECTOR(struct linked_code) code; /* by address */
    uint64_t bias;                   /* the address of code, less its offset in the file */
    const char *output;              /* what was linked, or NULL */
    bool is_arm;
    struct arena names;
};

/* Cuts `text` up. */
void link_layout_parse(struct link_layout *layout, char *text);
void link_layout_deinit(struct link_layout *layout);
