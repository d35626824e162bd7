/* A tracepoint's `format` file: its number, and the fields of its record. */
#pragma once

#include "compile/target.h"

struct format_field {
    const char *declaration; /* as the file has it */
    const char *type;        /* without qualifiers, array bounds or __data_loc */
    const char *name;
    uint32_t offset;
    uint32_t size;
    bool is_signed;
    bool is_array;
    bool is_relative; /* __data_loc: the record says where in itself the data is */
};

struct tracepoint_format {
    uint64_t id;
    const struct format_field *fields; /* without the common ones, which programs cannot read */
    size_t count;
};

bool tracepoint_format_parse(struct arena *arena, const char *text,
                             struct tracepoint_format *format);
/* `kernel` is asked only about types that the name and size do not settle. */
struct argument format_field_argument(struct arena *arena, const struct format_field *field,
                                      struct kernel_types *kernel, enum address_space space);
