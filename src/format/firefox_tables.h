/* The tables that the Firefox Profiler keeps for each thread. They are written as columns. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "profile/call_tree.h"

/* In a column, it is written as null. */
#define FIREFOX_NONE UINT32_MAX

/* Rows hold only 32-bit numbers: indexes into these tables, or into the shared strings. */
struct firefox_stack {
    uint32_t prefix;
    uint32_t frame;
};

struct firefox_frame {
    uint32_t function;
    uint32_t line;
    uint32_t inline_depth;
    uint32_t category; /* an `enum label_style` */
};

struct firefox_function {
    uint32_t name;
    uint32_t resource;
    uint32_t file;
};

struct firefox_resource {
    uint32_t library; /* the profile's object, less one */
    uint32_t name;
};

/* All zeros but for the first two is empty. */
struct firefox_tables {
    struct profile *profile;
    struct string_table *strings;
    VECTOR(struct firefox_stack) stacks;
    VECTOR(struct firefox_frame) frames;
    VECTOR(struct firefox_function) functions;
    VECTOR(struct firefox_resource) resources;
    struct row_index stack_index;
    struct row_index frame_index;
    struct row_index resource_index;
    struct map row_of_stack;    /* by the id in the profile */
    struct map row_of_function; /* likewise, plus one */
};

void firefox_tables_deinit(struct firefox_tables *tables);

/* The row for a stack of the profile, which is added with all that it needs. */
uint32_t firefox_tables_add_stack(struct firefox_tables *tables, uint32_t stack);
/* As members of the thread's object, each with a comma before it. */
void firefox_tables_append(const struct firefox_tables *tables, struct buffer *out);
