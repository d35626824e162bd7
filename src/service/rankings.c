#include "service/rankings.h"

#include "base/map.h"

void ranking_deinit(struct ranking *ranking)
{
    VECTOR_FREE(&ranking->ranks);
}

static int compare_ranks(const void *a, const void *b)
{
    const struct rank *first = a;
    const struct rank *second = b;

    return first->weight != second->weight ? COMPARE(second->weight, first->weight)
                                           : COMPARE(first->id, second->id);
}

void ranking_sort(struct ranking *ranking)
{
    VECTOR_SORT(&ranking->ranks, compare_ranks);
}

static void rank_map(const struct map *weights, struct ranking *ranking)
{
    ranking->ranks.count = 0;
    MAP_EACH (entry, weights)
        if (entry->number)
            VECTOR_PUSH(&ranking->ranks, (struct rank){(uint32_t)entry->key, entry->number});
    VECTOR_SORT(&ranking->ranks, compare_ranks);
}

static int compare_functions(const void *a, const void *b, void *context)
{
    const struct tree_function *functions = context;
    const struct rank *first = a;
    const struct rank *second = b;

    if (first->weight != second->weight)
        return COMPARE(second->weight, first->weight);

    /* One of the two terms is equal on both sides, so the other decides. */
    uint64_t first_sum = functions[first->id].self + functions[first->id].total;
    uint64_t second_sum = functions[second->id].self + functions[second->id].total;

    return first_sum != second_sum ? COMPARE(second_sum, first_sum)
                                   : COMPARE(first->id, second->id);
}

void rank_functions(const struct live_tree *tree, bool by_total, struct ranking *functions)
{
    functions->ranks.count = 0;
    for (uint32_t id = 0; id < tree->functions.count; id++) {
        const struct tree_function *function = &tree->functions.items[id];

        if (function->total)
            VECTOR_PUSH(&functions->ranks,
                        (struct rank){id, by_total ? function->total : function->self});
    }
    if (functions->ranks.count)
        qsort_r(functions->ranks.items, functions->ranks.count, sizeof(struct rank),
                compare_functions, tree->functions.items);
}

void rank_objects(const struct live_tree *tree, struct ranking *objects)
{
    SCOPED_MAP(weights);

    for (size_t id = 0; id < tree->functions.count; id++)
        if (tree->functions.items[id].self)
            map_insert(&weights, tree->profile->functions.items[id].object)->number +=
                tree->functions.items[id].self;
    rank_map(&weights, objects);
}

bool object_is_kernel(const struct live_tree *tree, uint32_t object)
{
    for (size_t id = 0; id < tree->functions.count; id++)
        if (tree->functions.items[id].first_node &&
            tree->profile->functions.items[id].object == object)
            return tree->functions.items[id].is_kernel;
    return false;
}

void rank_callers(const struct live_tree *tree, uint32_t function, struct ranking *callers)
{
    const struct tree_node *nodes = tree->nodes.items;
    SCOPED_MAP(weights);

    for (uint32_t at = tree->functions.items[function].first_node; at;
         at = nodes[at].next_of_function)
        if (nodes[at].is_outermost_call && node_is_function(&nodes[nodes[at].parent]))
            map_insert(&weights, nodes[nodes[at].parent].name)->number += nodes[at].total;
    rank_map(&weights, callers);
}

void rank_callees(const struct live_tree *tree, uint32_t function, struct ranking *callees)
{
    const struct tree_node *nodes = tree->nodes.items;
    SCOPED_MAP(weights);

    for (uint32_t at = tree->functions.items[function].first_node; at;
         at = nodes[at].next_of_function)
        for (uint32_t child = nodes[at].first_child; child; child = nodes[child].next_sibling)
            if (nodes[child].is_outermost_call)
                map_insert(&weights, nodes[child].name)->number += nodes[child].total;
    rank_map(&weights, callees);
}

size_t rank_children(const struct live_tree *tree, uint32_t node, uint64_t least,
                     struct ranking *children)
{
    const struct tree_node *nodes = tree->nodes.items;
    size_t count = 0;

    children->ranks.count = 0;
    for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
        count += nodes[child].total > 0;
        if (nodes[child].total >= least)
            VECTOR_PUSH(&children->ranks, (struct rank){child, nodes[child].total});
    }
    VECTOR_SORT(&children->ranks, compare_ranks);
    return count;
}

void rank_threads(const struct live_tree *tree, struct ranking *threads)
{
    const struct profile *profile = tree->profile;
    SCOPED_FREE uint64_t *by_row = xcalloc(profile->threads.count, sizeof(*by_row));
    SCOPED_MAP(latest_rows);
    SCOPED_MAP(weights);

    for (size_t i = 0; i < tree->placements.count; i++)
        by_row[tree->tally->entries.items[i].thread] += tree->placements.items[i].taken;
    for (size_t row = profile->threads.count - 1; row > 0; row--) {
        struct map_entry *latest = map_insert(&latest_rows, profile->threads.items[row].tid);

        if (!latest->number)
            latest->number = row;
        map_insert(&weights, latest->number)->number += by_row[row];
    }
    rank_map(&weights, threads);
}

void find_hottest_lines(const struct live_tree *tree, struct hottest_lines *lines)
{
    const uint64_t *weights = tree->line_weights.items;

    lines->by_function.count = 0;
    VECTOR_RESIZE(&lines->by_function, tree->profile->functions.count);
    for (uint32_t id = 0; id < tree->line_weights.count; id++) {
        const struct location *location = &tree->profile->locations.items[id];
        uint32_t *best = &lines->by_function.items[location->function];

        if (weights[id] && location->line && (!*best || weights[id] > weights[*best]))
            *best = id;
    }
    for (size_t id = 0; id < tree->functions.count; id++)
        if (!lines->by_function.items[id])
            lines->by_function.items[id] = tree->functions.items[id].some_line;
}

void hottest_lines_deinit(struct hottest_lines *lines)
{
    VECTOR_FREE(&lines->by_function);
}
