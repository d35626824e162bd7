#include "service/line_heat.h"

void line_heat_deinit(struct line_heat *heat)
{
    VECTOR_FREE(&heat->lines);
}

struct function_calls function_calls_find(const struct profile *profile, const bool *is_wanted)
{
    uint32_t *in_locations = xcalloc(profile->locations.count, sizeof(*in_locations));
    uint32_t *in_stacks = xcalloc(profile->stacks.count, sizeof(*in_stacks));

    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];

        in_locations[id] =
            is_wanted[location->function] ? id : in_locations[location->inlined_into];
    }
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];

        in_stacks[id] = in_locations[profile->frames.items[stack->frame].location]
                            ? id
                            : in_stacks[stack->caller];
    }
    return (struct function_calls){in_locations, in_stacks};
}

void function_calls_deinit(struct function_calls *calls)
{
    free(calls->in_locations);
    free(calls->in_stacks);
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
    SCOPED_FREE bool *is_wanted = xcalloc(profile->functions.count, sizeof(bool));

    is_wanted[function] = true;

    CLEANUP(function_calls_deinit)
    struct function_calls calls = function_calls_find(profile, is_wanted);
    CLEANUP(row_index_deinit) struct row_index index = {0};

    heat->lines.count = 0;
    heat->hottest = (struct hot_line){0};
    for (size_t i = 0; i < tree->placements.count; i++) {
        const struct placement *placement = &tree->placements.items[i];
        uint32_t stack = calls.in_stacks[tree->tally->entries.items[i].stack];
        uint32_t found =
            calls.in_locations[profile->frames.items[profile->stacks.items[stack].frame].location];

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
