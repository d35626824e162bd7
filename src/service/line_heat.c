#include "service/line_heat.h"

void line_heat_deinit(struct line_heat *heat)
{
    VECTOR_FREE(&heat->lines);
}

/* For each location: the innermost one in its chain of inlining that is in the function, or 0. */
static uint32_t *find_in_locations(const struct profile *profile, uint32_t function)
{
    uint32_t *found = xcalloc(profile->locations.count, sizeof(*found));

    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];

        found[id] = location->function == function ? id : found[location->inlined_into];
    }
    return found;
}

/* The same for each stack. */
static uint32_t *find_in_stacks(const struct profile *profile, const uint32_t *in_locations)
{
    uint32_t *found = xcalloc(profile->stacks.count, sizeof(*found));

    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        uint32_t here = in_locations[profile->frames.items[stack->frame].location];

        found[id] = here ? here : found[stack->caller];
    }
    return found;
}

static int compare_lines(const void *a, const void *b)
{
    const struct hot_line *first = a;
    const struct hot_line *second = b;

    return first->file != second->file ? COMPARE(first->file, second->file)
                                       : COMPARE(first->line, second->line);
}

static bool is_hotter(const struct hot_line *line, const struct hot_line *other)
{
    return line->self != other->self ? line->self > other->self : line->total > other->total;
}

void line_heat_measure(struct live_tree *tree, uint32_t function, struct line_heat *heat)
{
    const struct profile *profile = tree->profile;
    SCOPED_FREE uint32_t *in_locations = find_in_locations(profile, function);
    SCOPED_FREE uint32_t *in_stacks = find_in_stacks(profile, in_locations);
    CLEANUP(row_index_deinit) struct row_index index = {0};

    heat->lines.count = 0;
    heat->hottest = (struct hot_line){0};
    for (size_t i = 0; i < tree->placements.count; i++) {
        const struct placement *placement = &tree->placements.items[i];
        uint32_t found = in_stacks[tree->tally->entries.items[i].stack];

        if (!found || !placement->shown)
            continue;

        const struct location *location = &profile->locations.items[found];
        struct hot_line key = {.file = location->file, .line = location->line};
        uint32_t id = INTERN_ROW(&index, &heat->lines, offsetof(struct hot_line, self), &key);

        heat->lines.items[id].total += placement->shown;
        if (profile->locations.items[placement->line].function == function)
            heat->lines.items[id].self += placement->shown;
    }
    VECTOR_SORT(&heat->lines, compare_lines);
    VECTOR_EACH (line, &heat->lines)
        if (line->line && is_hotter(line, &heat->hottest))
            heat->hottest = *line;
}
