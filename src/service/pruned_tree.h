/* The heaviest part of a call tree, for a flame graph of a given size. The whole tree is never
 * built: a node's children are found only once it is known to be wanted. Siblings with one name are
 * one node, so a path of names is never ambiguous. */
#pragma once

#include "service/leaves.h"

struct pruning {
    size_t node_limit;        /* at and below the focus */
    uint32_t depth_limit;     /* 0 for none */
    bool is_inverted;         /* paths start from the running function */
    bool by_thread;           /* the thread's name is a stack's outermost frame */
    const char *const *focus; /* a path from the root, followed as far as it exists */
    size_t focus_length;
    const bool *is_text_marked; /* by string; may be NULL */
};

struct pruned_node {
    uint32_t parent;
    uint32_t name; /* of the outline: that of its heaviest part */
    uint32_t depth;
    bool lacks_children;
    uint64_t self[SIDE_COUNT];
    uint64_t total[SIDE_COUNT];
};

struct pruned_tree {
    VECTOR(struct pruned_node) nodes; /* depth first, and siblings by name; node 0 is the root */
    uint32_t focus;
    size_t omitted;              /* branches below the focus */
    uint64_t marked[SIDE_COUNT]; /* the weight of the stacks through the focus with a marked text */
};

/* The baseline may be NULL. With one, nodes are chosen by the sum of their two shares. */
void pruned_tree_init(struct pruned_tree *tree, const struct outline *outline,
                      const struct tally *const tallies[SIDE_COUNT], const struct pruning *pruning);
void pruned_tree_deinit(struct pruned_tree *tree);
