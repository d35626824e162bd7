/* The functions of a view, or of a comparison, as rows that can be sorted and looked up. */
#pragma once

#include "profile/call_tree.h"
#include "service/comparison.h"

struct listed_function {
    uint32_t function;
    enum label_style style; /* inlined only if it never has a frame of its own */
    uint32_t file;
    uint32_t line;
    uint64_t self;
    uint64_t total;
    /* In a comparison, which knows no lines. */
    uint64_t baseline_self;
    uint64_t baseline_total;
    double change; /* in its share of self */
    bool is_noise;
};

struct function_table {
    const struct profile *profile;
    bool has_baseline;
    VECTOR(struct listed_function) rows;
};

enum function_order {
    BY_SELF,
    BY_TOTAL,
    BY_NAME,
    BY_CHANGE,
    BY_IMPACT, /* the size of a change either way, with noise below all others */
};

/* Sorted by self, heaviest first. */
void function_table_init(struct function_table *table, struct profile *profile,
                         const struct tally *tally);
/* One side of the comparison may be empty. */
void function_table_init_compared(struct function_table *table, struct comparison *comparison);
void function_table_deinit(struct function_table *table);
#define SCOPED_FUNCTION_TABLE(name) CLEANUP(function_table_deinit) struct function_table name = {0}

void function_table_sort(struct function_table *table, enum function_order order,
                         bool is_descending);

/* The heaviest with this very name, in `object` if that is not NULL; or else what `find_function`
 * finds. Its failure has ENOENT. */
struct error *function_table_find(const struct function_table *table, struct analysis *analysis,
                                  const char *name, const char *object,
                                  const struct listed_function **found) MUST_CHECK;
