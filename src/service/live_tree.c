#include "service/live_tree.h"

#include "base/clock.h"
#include "profile/shown_location.h"

enum {
    /* Up to this many changes, each climbs to the root. For more, one pass over all is quicker. */
    CLIMB_LIMIT = 4096,
    /* The newest children of a node are found in its list, and the others in a map. */
    SCANNED_CHILDREN = 4,
    STYLE_BITS = 4,
    PLACEMENTS_PER_CLOCK_READING = 128,
    /* A large tree is in no cache, so passes over it ask for their nodes this far ahead. */
    LOOK_AHEAD = 64,
};

void live_tree_init(struct live_tree *tree, struct profile *profile, const struct tally *tally)
{
    *tree = (struct live_tree){
        .profile = profile, .tally = tally, .pending_name = profile_string(profile, "??")};
    VECTOR_PUSH(&tree->nodes, (struct tree_node){.parent = UINT32_MAX,
                                                 .name = profile_string(profile, "all"),
                                                 .style = LABEL_THREAD});
}

void live_tree_deinit(struct live_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
    VECTOR_FREE(&tree->functions);
    VECTOR_FREE(&tree->line_weights);
    VECTOR_FREE(&tree->placements);
    VECTOR_FREE(&tree->stacks);
    VECTOR_FREE(&tree->path);
    VECTOR_FREE(&tree->mixes);
    map_deinit(&tree->older_children);
}

static bool has_function(const struct tree_node *node, uint32_t function)
{
    return node_is_function(node) && node->name == function;
}

static void look_for_recursion(const struct tree_node *nodes, struct tree_node *node)
{
    const struct tree_node *caller = &nodes[node->parent];

    node->is_outermost = node->is_outermost_call = true;
    for (uint32_t at = node->parent; at && node->is_outermost_call; at = nodes[at].parent) {
        if (!has_function(&nodes[at], node->name))
            continue;
        node->is_outermost = false;
        node->is_outermost_call =
            !node_is_function(caller) || !has_function(&nodes[nodes[at].parent], caller->name);
    }
}

_Static_assert(LABEL_STYLE_COUNT <= 1 << STYLE_BITS, "a style must fit in a key");

static uint64_t key_of(const struct tree_node *node)
{
    return (uint64_t)node->parent << 32 | node->name << STYLE_BITS | node->style;
}

/* Returns 0 if there is no such child, having made room for it among the listed ones. Most nodes
 * have few children, and an index of them all would stall the screen whenever it grew. */
static uint32_t find_child(struct live_tree *tree, const struct tree_node *wanted)
{
    const struct tree_node *nodes = tree->nodes.items;
    uint32_t at = nodes[wanted->parent].first_child;

    for (int seen = 1; at && key_of(&nodes[at]) != key_of(wanted); seen++) {
        if (seen == SCANNED_CHILDREN) {
            const struct map_entry *older = map_find(&tree->older_children, key_of(wanted));

            if (older)
                return (uint32_t)older->number;
            map_insert(&tree->older_children, key_of(&nodes[at]))->number = at;
            return 0;
        }
        at = nodes[at].next_sibling;
    }
    return at;
}

static uint32_t child_of(struct live_tree *tree, uint32_t parent, uint32_t name,
                         enum label_style style)
{
    struct tree_node wanted = {.parent = parent, .name = name, .style = style};
    uint32_t id = find_child(tree, &wanted);

    if (id)
        return id;
    id = (uint32_t)tree->nodes.count;
    VECTOR_PUSH(&tree->nodes, wanted);

    struct tree_node *node = &tree->nodes.items[id];

    node->next_sibling = tree->nodes.items[parent].first_child;
    tree->nodes.items[parent].first_child = id;
    if (node_is_function(node)) {
        VECTOR_RESIZE(&tree->functions, tree->profile->functions.count);
        node->next_of_function = tree->functions.items[name].first_node;
        tree->functions.items[name].first_node = id;
        tree->functions.items[name].is_kernel = style == LABEL_KERNEL;
        look_for_recursion(tree->nodes.items, node);
    }
    return id;
}

uint32_t live_tree_location(struct live_tree *tree, uint32_t frame)
{
    struct profile *profile = tree->profile;
    const struct frame *raw = &profile->frames.items[frame];

    if (raw->location || !raw->object || frame < tree->settled.frames)
        return shown_location(profile, frame);
    return profile_location(
        profile, (struct location){.function = profile_function(profile, "??", raw->object)});
}

static uint32_t descend(struct live_tree *tree, uint32_t node, uint32_t frame)
{
    const struct profile *profile = tree->profile;
    enum frame_kind kind = profile->frames.items[frame].kind;
    size_t base = tree->path.count;

    if (kind == FRAME_CUT)
        return child_of(tree, node, profile_string(tree->profile, "[truncated]"), LABEL_CUT);
    for (uint32_t at = live_tree_location(tree, frame); at;
         at = profile->locations.items[at].inlined_into)
        VECTOR_PUSH(&tree->path, at);
    while (tree->path.count > base) {
        uint32_t id = tree->path.items[--tree->path.count];
        const struct location *location = &profile->locations.items[id];

        node = child_of(tree, node, location->function, label_style_of(profile, kind, location));
        if (location->line)
            tree->functions.items[location->function].some_line = id;
    }
    return node;
}

uint32_t live_tree_node_of(struct live_tree *tree, uint32_t thread, uint32_t stack)
{
    const struct profile *profile = tree->profile;
    uint32_t thread_node = child_of(tree, 0, profile->threads.items[thread].name, LABEL_THREAD);

    if (!stack)
        return descend(tree, thread_node, 0);
    VECTOR_RESIZE(&tree->stacks, profile->stacks.count);
    for (; stack && tree->stacks.items[stack].thread_node != thread_node;
         stack = profile->stacks.items[stack].caller)
        VECTOR_PUSH(&tree->path, stack);

    uint32_t node = stack ? tree->stacks.items[stack].node : thread_node;

    while (tree->path.count) {
        stack = tree->path.items[--tree->path.count];
        node = descend(tree, node, profile->stacks.items[stack].frame);
        if (stack < tree->settled.stacks)
            tree->stacks.items[stack] = (struct cached_stack){thread_node, node};
    }
    return node;
}

bool live_tree_shows_thread(const struct live_tree *tree, uint32_t thread)
{
    return !tree->only_tid || tree->profile->threads.items[thread].tid == tree->only_tid;
}

/* The same line is one line, whatever its function was inlined into. */
static uint32_t line_of(struct live_tree *tree, uint32_t stack)
{
    struct profile *profile = tree->profile;
    uint32_t id = live_tree_location(tree, profile->stacks.items[stack].frame);
    struct location location = profile->locations.items[id];

    if (location.inlined_into) {
        location.inlined_into = 0;
        id = profile_location(profile, location);
    }
    VECTOR_RESIZE(&tree->line_weights, profile->locations.count);
    return id;
}

/* `change` wraps round to take weight away. */
static void shift_weight(struct live_tree *tree, struct placement *placement, uint64_t change,
                         size_t *changes)
{
    struct tree_node *nodes = tree->nodes.items;
    struct tree_node *leaf = &nodes[placement->node];

    if (change == 0)
        return;
    placement->shown += change;
    tree->line_weights.items[placement->line] += change;
    leaf->self += change;
    if (node_is_function(leaf))
        tree->functions.items[leaf->name].self += change;
    if (++*changes > CLIMB_LIMIT)
        return;
    for (uint32_t at = placement->node; at; at = nodes[at].parent) {
        nodes[at].total += change;
        if (nodes[at].is_outermost)
            tree->functions.items[nodes[at].name].total += change;
    }
    nodes[0].total += change;
}

static void sum_totals(struct live_tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;

    VECTOR_EACH (function, &tree->functions)
        function->total = 0;
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        struct tree_node *parent = &nodes[nodes[id].parent];

        if (id > LOOK_AHEAD) {
            const struct tree_node *later = &nodes[nodes[id - LOOK_AHEAD].parent];

            __builtin_prefetch(&later->first_child);
            __builtin_prefetch(&later->total);
        }
        if (!nodes[id].first_child)
            nodes[id].total = nodes[id].self;
        /* A first child is the newest, so this pass meets it before its siblings. */
        parent->total =
            nodes[id].total + (parent->first_child == id ? parent->self : parent->total);
        if (nodes[id].is_outermost)
            tree->functions.items[nodes[id].name].total += nodes[id].total;
    }
}

static void place(struct live_tree *tree, struct placement *placement,
                  const struct tally_entry *entry, size_t *changes)
{
    uint32_t node = live_tree_node_of(tree, entry->thread, entry->stack);
    uint32_t line = line_of(tree, entry->stack);

    if (node != placement->node || line != placement->line)
        shift_weight(tree, placement, -placement->shown, changes);
    placement->node = node;
    placement->line = line;
    placement->is_final = entry->stack < tree->settled.stacks;
}

static void update_placement(struct live_tree *tree, size_t index, bool takes_new, size_t *changes)
{
    const struct tally_entry *entry = &tree->tally->entries.items[index];
    struct placement *placement = &tree->placements.items[index];

    if (takes_new && !placement->is_final)
        place(tree, placement, entry, changes);
    if (takes_new)
        placement->taken = tally_weight_of(tree->tally, entry);

    uint64_t wanted = live_tree_shows_thread(tree, entry->thread) ? placement->taken : 0;

    shift_weight(tree, placement, wanted - placement->shown, changes);
}

void live_tree_update(struct live_tree *tree, bool takes_new)
{
    /* Another thread's weights are nearly all different, so climbing would be wasted. */
    size_t changes = !takes_new && tree->placements.count > CLIMB_LIMIT ? CLIMB_LIMIT : 0;

    if (takes_new)
        VECTOR_RESIZE(&tree->placements, tree->tally->entries.count);
    for (size_t i = 0; i < tree->placements.count; i++) {
        if (!takes_new && i + LOOK_AHEAD < tree->placements.count)
            __builtin_prefetch(&tree->nodes.items[tree->placements.items[i + LOOK_AHEAD].node].self,
                               1);
        update_placement(tree, i, takes_new, &changes);
    }
    if (changes > CLIMB_LIMIT)
        sum_totals(tree);
    tree->version += changes > 0;
}

bool live_tree_advance(struct live_tree *tree, uint64_t deadline_ns)
{
    VECTOR_RESIZE(&tree->placements, tree->tally->entries.count);
    while (tree->next_placement < tree->placements.count) {
        size_t changes = 0; /* so that each climbs */

        update_placement(tree, tree->next_placement++, true, &changes);
        tree->version += changes > 0;
        if (tree->next_placement % PLACEMENTS_PER_CLOCK_READING == 0 &&
            clock_now(CLOCK_MONOTONIC) >= deadline_ns)
            return false;
    }
    tree->next_placement = 0;
    return true;
}

void live_tree_forget_names(struct live_tree *tree)
{
    tree->stacks.count = 0;
    VECTOR_EACH (placement, &tree->placements)
        placement->is_final = false;
}

struct wait_mix live_tree_wait_mix(struct live_tree *tree, uint32_t node)
{
    if (!event_has_waits(tree->profile, tally_event(tree->tally)))
        return (struct wait_mix){0};
    if (tree->mixes_version == tree->version && node < tree->mixes.count)
        return tree->mixes.items[node];
    tree->mixes_version = tree->version;
    tree->mixes.count = 0;
    VECTOR_RESIZE(&tree->mixes, tree->nodes.count);
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        const struct tree_node *row = &tree->nodes.items[id];

        wait_mix_add(&tree->mixes.items[id], row->style, row->self);
        wait_mix_merge(&tree->mixes.items[row->parent], &tree->mixes.items[id]);
    }
    return tree->mixes.items[node];
}

const char *live_tree_node_name(const struct live_tree *tree, uint32_t node)
{
    const struct profile *profile = tree->profile;
    const struct tree_node *row = &tree->nodes.items[node];

    return profile_text(profile, node_is_function(row) ? profile->functions.items[row->name].name
                                                       : row->name);
}

bool live_tree_is_pending(const struct live_tree *tree, uint32_t function)
{
    return tree->profile->functions.items[function].name == tree->pending_name;
}
