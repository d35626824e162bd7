/* The lists that views show, taken from a live tree. Each is sorted heaviest first. */
#pragma once

#include "service/live_tree.h"

struct rank {
    uint32_t id;
    uint64_t weight;
};

/* All zeros is empty. Each function below replaces the content. */
struct ranking {
    VECTOR(struct rank) ranks;
};

void ranking_deinit(struct ranking *ranking);
#define SCOPED_RANKING(name) CLEANUP(ranking_deinit) struct ranking name = {0}
void ranking_sort(struct ranking *ranking);

/* Every function on any stack, by self weight and then total, or the other way round. */
void rank_functions(const struct live_tree *tree, bool by_total, struct ranking *functions);
/* Objects, by self weight. */
void rank_objects(const struct live_tree *tree, struct ranking *objects);
/* The kernel itself, a module, or a BPF program. */
bool object_is_kernel(const struct live_tree *tree, uint32_t object);
/* The weight that passes through each direct call. Recursion counts once. */
void rank_callers(const struct live_tree *tree, uint32_t function, struct ranking *callers);
void rank_callees(const struct live_tree *tree, uint32_t function, struct ranking *callees);
/* A node's children that weigh at least `least`, which is at least 1. Returns how many children
 * have any weight. */
size_t rank_children(const struct live_tree *tree, uint32_t node, uint64_t least,
                     struct ranking *children);
/* For each thread id, its latest row in the profile. The tree's own filter does not apply. */
void rank_threads(const struct live_tree *tree, struct ranking *threads);

/* For each function, the location with most of its self weight, or some other, or 0. */
struct hottest_lines {
    VECTOR(uint32_t) by_function;
};

void find_hottest_lines(const struct live_tree *tree, struct hottest_lines *lines);
void hottest_lines_deinit(struct hottest_lines *lines);
