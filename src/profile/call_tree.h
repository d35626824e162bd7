/* A tally as a tree of names: the root, then thread names, then functions from the outermost in,
 * with inlined ones spelled out. Stacks that read the same are one path. */
#pragma once

#include "profile/tally.h"

enum label_style {
    LABEL_THREAD,
    LABEL_NATIVE,
    LABEL_UNNAMED,
    LABEL_INLINED,
    LABEL_KERNEL,
    LABEL_GENERATED, /* by a JIT compiler, or interpreted */
    LABEL_CUT,
    LABEL_SLEEP, /* these three end the stack of a waiting thread */
    LABEL_IO_WAIT,
    LABEL_CPU_WAIT,
    LABEL_STYLE_COUNT,
};

static inline bool label_is_wait(enum label_style style)
{
    return style >= LABEL_SLEEP && style <= LABEL_CPU_WAIT;
}

enum label_style label_style_of(const struct profile *profile, enum frame_kind kind,
                                const struct location *location);

struct call_label {
    const char *text;   /* as in folded stacks: printable, free of ';', and with its suffix */
    size_t length;      /* of `text` */
    size_t name_length; /* without the suffix */
    enum label_style style;
    uint32_t object; /* 0 when there is none, or several objects have this name */
};

struct call_node {
    uint32_t parent; /* always a smaller id */
    uint32_t label;
    uint32_t first_child; /* 0 for none. Children are in no particular order. */
    uint32_t next_sibling;
    uint64_t self;
    uint64_t total;
};

struct node_weight {
    uint64_t self;
    uint64_t total;
};

struct call_tree {
    VECTOR(struct call_node) nodes; /* node 0 is the root */
    VECTOR(struct call_label) labels;
    struct string_table texts;          /* its ids are those of `labels` */
    VECTOR(struct node_weight) earlier; /* by node, in the tree of a pair */
};

/* `profile` is the tally's: it gains rows for frames with no name. */
void call_tree_init(struct call_tree *tree, struct profile *profile, const struct tally *tally);
/* The paths of both. The nodes have the weights of `after`, and `earlier` those of `before`. */
void call_tree_init_pair(struct call_tree *tree, struct profile *profile,
                         const struct tally *before, const struct tally *after);
void call_tree_deinit(struct call_tree *tree);
