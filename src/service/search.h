/* A regular expression that a user is typing, and the functions that it matches. */
#pragma once

#include "service/live_tree.h"

#include <regex.h>

/* All zeros is no search. */
struct search {
    bool is_active;
    bool is_literal; /* the pattern is no valid expression, so it is taken as plain text */
    char *pattern;
    regex_t expression;
    VECTOR(bool) function_matches; /* so far */
    uint64_t version;              /* changes when the matches do */
};

/* POSIX extended syntax. Case matters only if the pattern has a capital. "" ends the search. */
void search_set(struct search *search, const char *pattern);
void search_deinit(struct search *search);

/* Whether the C library might take very long over it. */
bool pattern_is_costly(const char *pattern);

bool search_matches(const struct search *search, const char *text);

/* Tries the functions not yet tried, for about `budget_ns`. Returns whether it got through all. */
bool search_advance(struct search *search, const struct profile *profile, uint64_t budget_ns);

static inline bool search_matches_function(const struct search *search, uint32_t function)
{
    return function < search->function_matches.count && search->function_matches.items[function];
}

bool search_matches_node(const struct search *search, const struct live_tree *tree, uint32_t node);
/* The weight of the stacks that hold a matching function. */
uint64_t search_matched_weight(const struct search *search, const struct live_tree *tree);
