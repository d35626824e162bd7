#include "service/pruned_tree.h"

#include "base/text.h"

/* A run of leaves that have all come as far as one name of one row. */
struct part {
    uint32_t row;
    uint32_t name;
    uint32_t first;
    uint32_t end;
};

/* A node that may be kept. It owns a slice of `parts` with room for one for each of its leaves, and
 * its children share that slice out. */
struct candidate {
    uint32_t parent; /* among the kept */
    uint32_t name;
    uint32_t first_part;
    uint32_t part_count;
    uint32_t leaf_count;
    float heaviest_part;
    double share;
};

struct pruner {
    const struct outline *outline;
    const struct pruning *pruning;
    struct leaves leaves;
    double scales[SIDE_COUNT]; /* from weights to shares */
    struct part *parts;
    VECTOR(struct part) moved;
    VECTOR(struct candidate) children; /* of the node that was kept last */
    uint32_t *child_by_key;            /* may be stale */
    VECTOR(struct candidate) heap;
    VECTOR(struct pruned_node) kept; /* parents first */
};

static void move_to(struct pruner *pruner, struct part part, uint32_t row, uint32_t name)
{
    VECTOR_PUSH(&pruner->moved, (struct part){row, name, part.first, part.end});
}

/* The first leaf of the part whose row is not before `row`. It is usually near the start. */
static uint32_t first_leaf_from(const struct leaf *leaves, struct part part, uint32_t row)
{
    uint32_t low = part.first + 1;
    uint32_t high = low;

    if (leaves[part.end - 1].row < row)
        return part.end;
    for (uint32_t stride = 1; leaves[high].row < row; stride *= 2) {
        low = high + 1;
        high = part.end - 1 - high > stride ? high + stride : part.end - 1;
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (leaves[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* These two take a part one name further, and return whether its first leaf ends here instead. */
static bool move_inwards(struct pruner *pruner, struct part part)
{
    const struct outline *outline = pruner->outline;
    const struct outline_row *rows = outline->rows.items;
    const struct leaf *leaves = pruner->leaves.list.items;

    if (!part.name && pruner->pruning->by_thread) {
        move_to(pruner, part, 0, leaves[part.first].thread_name);
        return false;
    }
    if (!outline->names.items[part.name].is_innermost) {
        move_to(pruner, part, part.row, part.name - 1);
        return false;
    }

    bool ends_here = leaves[part.first].row == part.row;

    part.first += ends_here;
    for (uint32_t row = part.row + 1; part.first < part.end; row = rows[row].end) {
        if (rows[row].end <= leaves[part.first].row)
            continue;

        struct part callee = {.first = part.first, first_leaf_from(leaves, part, rows[row].end)};

        move_to(pruner, callee, row, outline_names_of(outline, row).outermost);
        part.first = callee.end;
    }
    return ends_here;
}

static bool move_outwards(struct pruner *pruner, struct part part)
{
    const struct outline *outline = pruner->outline;

    if (!outline->names.items[part.name].is_outermost) {
        move_to(pruner, part, part.row, part.name + 1);
        return false;
    }

    uint32_t row = part.name ? outline->rows.items[part.row].parent : part.row;

    if (row) {
        move_to(pruner, part, row, outline_names_of(outline, row).innermost);
        return false;
    }
    if (!pruner->pruning->by_thread || (part.name && !part.row))
        return true;
    for (uint32_t id = part.first; id < part.end; id++)
        move_to(pruner, (struct part){.first = id, id + 1}, 0,
                pruner->leaves.list.items[id].thread_name);
    return false;
}

/* A thread may be named after a function. */
static size_t key_of(const struct pruner *pruner, uint32_t name)
{
    const struct shown_name *shown = &pruner->outline->names.items[name];

    return (size_t)shown->text * 2 + (shown->style == LABEL_THREAD);
}

static struct candidate *child_for(struct pruner *pruner, uint32_t name)
{
    size_t key = key_of(pruner, name);
    uint32_t *known = &pruner->child_by_key[key];

    if (*known >= pruner->children.count ||
        key_of(pruner, pruner->children.items[*known].name) != key) {
        *known = (uint32_t)pruner->children.count;
        VECTOR_PUSH(&pruner->children,
                    (struct candidate){(uint32_t)pruner->kept.count, .name = name});
    }
    return &pruner->children.items[*known];
}

static void share_out(struct pruner *pruner, uint32_t next_part)
{
    pruner->children.count = 0;
    VECTOR_EACH (part, &pruner->moved) {
        struct candidate *child = child_for(pruner, part->name);
        double share = 0;

        for (enum side side = 0; side < SIDE_COUNT; side++)
            share += pruner->scales[side] *
                     (double)leaves_weight(&pruner->leaves, side, part->first, part->end);
        child->share += share;
        child->leaf_count += part->end - part->first;
        if ((float)share > child->heaviest_part) {
            child->heaviest_part = (float)share;
            child->name = part->name;
        }
    }
    VECTOR_EACH (child, &pruner->children) {
        child->first_part = next_part;
        next_part += child->leaf_count;
    }
    VECTOR_EACH (part, &pruner->moved) {
        struct candidate *child =
            &pruner->children.items[pruner->child_by_key[key_of(pruner, part->name)]];

        pruner->parts[child->first_part + child->part_count++] = *part;
    }
}

/* Also finds its children. */
static void keep(struct pruner *pruner, struct candidate candidate)
{
    struct pruned_node node = {.parent = candidate.parent, .name = candidate.name};

    if (pruner->kept.count)
        node.depth = pruner->kept.items[node.parent].depth + 1;
    pruner->moved.count = 0;
    for (uint32_t i = 0; i < candidate.part_count; i++) {
        struct part part = pruner->parts[candidate.first_part + i];
        bool ends_here =
            pruner->pruning->is_inverted ? move_outwards(pruner, part) : move_inwards(pruner, part);

        for (enum side side = 0; side < SIDE_COUNT; side++) {
            node.total[side] += leaves_weight(&pruner->leaves, side, part.first, part.end);
            node.self[side] +=
                leaves_weight(&pruner->leaves, side, part.first, part.first + ends_here);
        }
    }
    share_out(pruner, candidate.first_part);
    VECTOR_PUSH(&pruner->kept, node);
}

/* Of equals, those nearer the root come first. */
static bool precedes(const struct candidate *a, const struct candidate *b)
{
    return a->share != b->share ? a->share > b->share : a->parent < b->parent;
}

static void push_candidate(struct pruner *pruner, struct candidate candidate)
{
    size_t at = pruner->heap.count;

    VECTOR_PUSH(&pruner->heap, candidate);
    for (; at && precedes(&candidate, &pruner->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        pruner->heap.items[at] = pruner->heap.items[(at - 1) / 2];
    pruner->heap.items[at] = candidate;
}

static struct candidate pop_candidate(struct pruner *pruner)
{
    struct candidate *heap = pruner->heap.items;
    struct candidate first = heap[0];
    size_t count = --pruner->heap.count;
    size_t at = 0;

    for (size_t next = 1; next < count; at = next, next = 2 * at + 1) {
        next += next + 1 < count && precedes(&heap[next + 1], &heap[next]);
        if (!precedes(&heap[next], &heap[count]))
            break;
        heap[at] = heap[next];
    }
    heap[at] = heap[count];
    return first;
}

static struct candidate make_root(struct pruner *pruner)
{
    const struct leaf *leaves = pruner->leaves.list.items;
    bool is_inverted = pruner->pruning->is_inverted;
    struct candidate root = {.leaf_count = (uint32_t)pruner->leaves.list.count};

    for (uint32_t id = 0; id < root.leaf_count; id++) {
        if (id == 0 || (is_inverted ? leaves[id].row != leaves[id - 1].row
                                    : leaves[id].thread_name != leaves[id - 1].thread_name))
            pruner->parts[root.part_count++] =
                (struct part){.row = is_inverted ? leaves[id].row : 0, .first = id};
        pruner->parts[root.part_count - 1].end = id + 1;
    }
    return root;
}

static const struct candidate *child_called(const struct pruner *pruner, const char *typed)
{
    const struct candidate *found = NULL;

    VECTOR_EACH (child, &pruner->children)
        if (text_is_shown_as(outline_text(pruner->outline, child->name), typed) &&
            (!found || child->share > found->share))
            found = child;
    return found;
}

static void weigh_marked(const struct pruner *pruner, const struct part *parts, size_t count,
                         uint64_t marked[SIDE_COUNT])
{
    const bool *is_marked = pruner->pruning->is_text_marked;
    SCOPED_FREE bool *in_rows = outline_find_marked(pruner->outline, is_marked);

    for (const struct part *part = parts; part < parts + count; part++) {
        for (uint32_t id = part->first; id < part->end; id++) {
            struct leaf leaf = pruner->leaves.list.items[id];
            uint32_t thread_text = pruner->outline->names.items[leaf.thread_name].text;

            if (in_rows[leaf.row] || (thread_text && is_marked[thread_text]))
                for (enum side side = 0; side < SIDE_COUNT; side++)
                    marked[side] += leaves_weight(&pruner->leaves, side, id, id + 1);
        }
    }
}

static void keep_focus(struct pruner *pruner, struct pruned_tree *tree)
{
    const struct pruning *pruning = pruner->pruning;
    SCOPED_VECTOR(struct part) parts = {0};
    struct candidate root = make_root(pruner);

    for (const struct candidate *next = &root; next;) {
        tree->focus = (uint32_t)pruner->kept.count;
        if (pruning->is_text_marked) {
            VECTOR_RESERVE(&parts, (size_t)next->part_count + 1);
            parts.count = next->part_count;
            memcpy(parts.items, pruner->parts + next->first_part,
                   parts.count * sizeof(struct part));
        }
        keep(pruner, *next);
        next = tree->focus < pruning->focus_length
                   ? child_called(pruner, pruning->focus[tree->focus])
                   : NULL;
    }
    if (parts.count)
        weigh_marked(pruner, parts.items, parts.count, tree->marked);
}

static void keep_heaviest(struct pruner *pruner, struct pruned_tree *tree)
{
    const struct pruning *pruning = pruner->pruning;

    for (size_t count = 1;; count++) {
        struct pruned_node *last = &VECTOR_LAST(&pruner->kept);

        if (pruning->depth_limit && last->depth >= pruning->depth_limit) {
            last->lacks_children = pruner->children.count > 0;
            tree->omitted += pruner->children.count;
            pruner->children.count = 0;
        }
        VECTOR_EACH (child, &pruner->children)
            push_candidate(pruner, *child);
        if (count >= pruning->node_limit || pruner->heap.count == 0)
            break;
        keep(pruner, pop_candidate(pruner));
    }
    tree->omitted += pruner->heap.count;
    VECTOR_EACH (left, &pruner->heap)
        pruner->kept.items[left->parent].lacks_children = true;
}

static int compare_kept(const void *left, const void *right, void *context)
{
    const struct pruner *pruner = context;
    const struct pruned_node *a = &pruner->kept.items[*(const uint32_t *)left];
    const struct pruned_node *b = &pruner->kept.items[*(const uint32_t *)right];

    if (a->parent != b->parent)
        return COMPARE(a->parent, b->parent);
    return strcmp(outline_text(pruner->outline, a->name), outline_text(pruner->outline, b->name));
}

/* The path to the focus keeps its numbers, as nothing is beside it. */
static void put_in_order(struct pruner *pruner, struct pruned_tree *tree)
{
    size_t count = pruner->kept.count;
    SCOPED_FREE uint32_t *order = xcalloc(count, sizeof(*order));
    SCOPED_FREE uint32_t *below = xcalloc(count, sizeof(*below));
    SCOPED_FREE uint32_t *places = xcalloc(count, sizeof(*places));
    SCOPED_FREE uint32_t *placed_below = xcalloc(count, sizeof(*placed_below));

    for (uint32_t id = (uint32_t)count - 1; id > 0; id--) {
        order[id] = id;
        below[pruner->kept.items[id].parent] += below[id] + 1;
    }
    qsort_r(order + 1, count - 1, sizeof(*order), compare_kept, pruner);
    VECTOR_RESIZE(&tree->nodes, count);
    tree->nodes.items[0] = pruner->kept.items[0];
    for (size_t i = 1; i < count; i++) {
        uint32_t id = order[i];
        struct pruned_node node = pruner->kept.items[id];

        places[id] = places[node.parent] + 1 + placed_below[node.parent];
        placed_below[node.parent] += below[id] + 1;
        node.parent = places[node.parent];
        tree->nodes.items[places[id]] = node;
    }
}

void pruned_tree_init(struct pruned_tree *tree, const struct outline *outline,
                      const struct tally *const tallies[SIDE_COUNT], const struct pruning *pruning)
{
    struct pruner pruner = {.outline = outline, .pruning = pruning};

    *tree = (struct pruned_tree){0};
    leaves_init(&pruner.leaves, outline, tallies,
                !pruning->by_thread    ? BY_ROW
                : pruning->is_inverted ? BY_ROW_THEN_THREAD
                                       : BY_THREAD_THEN_ROW);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (tallies[side] && tally_weight(tallies[side]))
            pruner.scales[side] = 1 / (double)tally_weight(tallies[side]);
    pruner.parts = xcalloc(pruner.leaves.list.count + 1, sizeof(*pruner.parts));
    pruner.child_by_key = xcalloc(2 * outline->profile->strings.texts.count, sizeof(uint32_t));
    keep_focus(&pruner, tree);
    keep_heaviest(&pruner, tree);
    put_in_order(&pruner, tree);

    leaves_deinit(&pruner.leaves);
    free(pruner.parts);
    free(pruner.child_by_key);
    VECTOR_FREE(&pruner.moved);
    VECTOR_FREE(&pruner.children);
    VECTOR_FREE(&pruner.heap);
    VECTOR_FREE(&pruner.kept);
}

void pruned_tree_deinit(struct pruned_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
}
