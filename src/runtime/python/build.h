/* Tells from its file which CPython an object is, and where things are in it. */
#pragma once

#include "process/object.h"
#include "runtime/python/shared.h"

enum {
    LOOP_PART_LIMIT = 4
};

struct offset_range {
    uint64_t start;
    uint64_t end;
};

struct python_build {
    char refusal[64]; /* what it is, if that is one that we cannot read; else empty */
    struct python_layout layout;
    /* As linked. */
    uint64_t runtime_address;
    uint64_t code_type_address;
    uint64_t loop_address;
    /* The interpreter's loop, and then the parts that the compiler moved out of it. */
    struct offset_range loop_parts[LOOP_PART_LIMIT];
    size_t loop_part_count;
};

/* NULL if the object, which is OBJECT_IS_ELF, holds no interpreter. The caller frees it. */
struct python_build *python_build_read(struct code_object *object);
bool python_build_is_loop(const struct python_build *build, uint64_t offset);
