/* Turns the types of one BTF file into those that scripts see. */
#pragma once

#include "base/map.h"
#include "lang/type.h"
#include "obj/btf.h"

struct btf_types {
    struct arena *arena;
    struct btf_file *file;
    struct btf_types *base; /* a module's is vmlinux */
    struct map converted;   /* by id */
    struct map alignments;  /* of structs, by id */
};

/* Closes the file too. */
void btf_types_deinit(struct btf_types *types);

/* Never NULL. `types` must stay where it is, since members are read from it on first use. */
const struct type *btf_types_convert(struct btf_types *types, uint32_t id);
