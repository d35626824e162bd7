/* A tally as a tree of functions that is kept up to date rather than built again: the root, then
 * thread names, then functions from the outermost in. Nodes keep their ids for good, so a view can
 * point at one while samples and names go on arriving. */
#pragma once

#include "base/map.h"
#include "profile/wait_mix.h"

struct tree_node {
    uint32_t parent; /* always a smaller id */
    uint32_t name;   /* a function; for LABEL_THREAD and LABEL_CUT, a string */

    uint32_t first_child; /* 0 for none. Children are listed newest first. */
    uint32_t next_sibling;
    uint32_t next_of_function;
    enum label_style style : 8; /* a pass over a large tree costs what its bytes do */
    /* So that recursion counts once: no ancestor has this function, or this call to it. */
    bool is_outermost;
    bool is_outermost_call;
    uint64_t self;
    uint64_t total;
};

struct tree_function {
    uint32_t first_node;
    uint32_t some_line; /* a location, for a function that has no self weight to choose one by */
    bool is_kernel;
    uint64_t self;
    uint64_t total;
};

/* What the tree holds of one entry of the tally. */
struct placement {
    uint32_t node;
    uint32_t line; /* a location that was not inlined into anything */
    bool is_final;
    uint64_t taken; /* the entry's weight when new samples were last taken in */
    uint64_t shown;
};

struct cached_stack {
    uint32_t thread_node;
    uint32_t node;
};

/* Frames and stacks below these counts have all the names that they will get. */
struct settled_rows {
    size_t frames;
    size_t stacks;
};

struct live_tree {
    struct profile *profile;
    const struct tally *tally;
    uint32_t only_tid; /* 0 for all threads */
    struct settled_rows settled;
    uint64_t version; /* changes when any weight does */

    VECTOR(struct tree_node) nodes;         /* node 0 is the root */
    VECTOR(struct tree_function) functions; /* by id; may be fewer than the profile's */
    VECTOR(uint64_t) line_weights;          /* self, by location */
    VECTOR(struct placement) placements;    /* by entry of the tally */

    size_t next_placement; /* where `live_tree_advance` goes on */
    struct map older_children;
    VECTOR(struct cached_stack) stacks;
    VECTOR(uint32_t) path;
    uint32_t pending_name;
    VECTOR(struct wait_mix) mixes; /* by node, as of `mixes_version` */
    uint64_t mixes_version;
};

/* `profile` is the tally's: it gains rows for frames with no name. */
void live_tree_init(struct live_tree *tree, struct profile *profile, const struct tally *tally);
void live_tree_deinit(struct live_tree *tree);

/* Applies `only_tid`, and with `takes_new` the samples and names that have come since. */
void live_tree_update(struct live_tree *tree, bool takes_new);
/* Takes new samples and names in slices: it stops at `deadline_ns`, with the tree whole but short
 * of some. Returns whether it has them all. */
bool live_tree_advance(struct live_tree *tree, uint64_t deadline_ns);
/* For when a settled frame got another name after all. */
void live_tree_forget_names(struct live_tree *tree);

uint32_t live_tree_node_of(struct live_tree *tree, uint32_t thread, uint32_t stack);
bool live_tree_shows_thread(const struct live_tree *tree, uint32_t thread);
/* A frame's innermost location, or a stand-in: "??" while its name is on the way. */
uint32_t live_tree_location(struct live_tree *tree, uint32_t frame);

static inline bool node_is_function(const struct tree_node *node)
{
    return node->style != LABEL_THREAD && node->style != LABEL_CUT;
}

/* All zeros unless the tally is of waits. */
struct wait_mix live_tree_wait_mix(struct live_tree *tree, uint32_t node);

const char *live_tree_node_name(const struct live_tree *tree, uint32_t node);
bool live_tree_is_pending(const struct live_tree *tree, uint32_t function);
