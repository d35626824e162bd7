/* The table that Go's runtime keeps of its own functions (.gopclntab), which stripping leaves:
 * their names, lines, inlined calls and frame sizes. Addresses are those of the link, as symbols'
 * are. */
#pragma once

#include "obj/section.h"

struct go_table;

/* Whether Go's linker had a part in the file. */
bool go_table_is_expected(const struct elf_file *file);
/* NULL unless the file has a table of Go 1.16 or later. Borrows the cache and the file. */
struct go_table *go_table_open(struct section_cache *cache, const struct elf_file *file);
void go_table_close(struct go_table *table);

/* All of Go's code lies in this range. */
void go_table_range(const struct go_table *table, uint64_t *start, uint64_t *end);

struct go_function {
    uint64_t start;
    uint64_t next;  /* where the next one starts, which may be after padding or foreign code */
    bool writes_sp; /* as the table says, which that of Go 1.16 does not */
    bool may_switch_stacks; /* for all that it says */

    /* Positions in the table. */
    uint32_t name;
    uint32_t frame_sizes;
    uint32_t files;
    uint32_t lines;
    uint32_t inlined_indexes;
    uint32_t unit;
    uint64_t inlined_calls_slot;
};

/* The last function that starts at or before `address`. */
bool go_table_find(struct go_table *table, uint64_t address, struct go_function *function);
/* Appends its name. */
bool go_table_name(struct go_table *table, const struct go_function *function, struct buffer *name);

/* Steps through a value that changes along a function's code. */
struct go_values {
    struct cursor cursor;
    uint32_t quantum;
    bool has_begun;
    int32_t value; /* from `start` up to `end` */
    uint64_t start;
    uint64_t end;
};

/* `position` is one of the function's. */
void go_values_start(struct go_values *values, struct go_table *table,
                     const struct go_function *function, uint32_t position);
bool go_values_next(struct go_values *values);
bool go_table_value_at(struct go_table *table, const struct go_function *function,
                       uint32_t position, uint64_t address, int32_t *value);

/* The texts are valid during the call. `file` may be empty. */
typedef void go_location_sink(void *context, const char *function, const char *file, uint32_t line);

/* Gives the inlined calls at `address`, innermost first, and then the function itself. */
void go_table_locate(struct go_table *table, const struct go_function *function, uint64_t address,
                     go_location_sink *sink, void *context);
