/* The writer of the shared tables: it finds a rule, compiling what is missing on the way. */
#pragma once

#include "base/intern.h"
#include "unwind/source.h"
#include "unwind/tables.h"

struct unwind_cache {
    struct unwind_tables *tables;
    uint32_t row_capacity;
    uint32_t row_count;
    /* A private copy of the rules, to intern them in. */
    VECTOR(struct unwind_rule) rules;
    struct row_index rule_index;
};

static inline size_t unwind_tables_size(uint32_t row_capacity)
{
    return sizeof(struct unwind_tables) + row_capacity * sizeof(struct unwind_row);
}

/* `tables` is zeroed memory that the caller keeps. The capacity is a power of two, and at least a
 * block's size. */
void unwind_cache_init(struct unwind_cache *cache, struct unwind_tables *tables,
                       uint32_t row_capacity);
void unwind_cache_deinit(struct unwind_cache *cache);

/* Compiles the block that holds `offset` ahead of need. Returns false instead once the tables are
 * half full. */
bool unwind_cache_prepare(struct unwind_cache *cache, struct unwind_source *source,
                          uint64_t offset);
/* The rule for the instruction at file offset `offset`. See `struct unwind_state` for the flag. */
struct unwind_rule unwind_cache_find(struct unwind_cache *cache, struct unwind_source *source,
                                     uint64_t offset, bool follows_instruction);
