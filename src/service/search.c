#include "service/search.h"

#include "base/clock.h"

#include <ctype.h>

enum {
    NAMES_PER_CLOCK_READING = 32,
    PLUS_LIMIT = 6,
};

static bool has_capital(const char *text)
{
    for (; *text; text++)
        if (isupper((unsigned char)*text))
            return true;
    return false;
}

/* Counted repeats and back-references can take the C library minutes and gigabytes. So can a row of
 * `+`, each of which doubles what it follows. */
bool pattern_is_costly(const char *pattern)
{
    size_t repeats = 0;
    size_t doublings = 0;

    for (const char *at = pattern; *at; at++) {
        bool is_before_digit = isdigit((unsigned char)at[1]);

        if (*at == '\\' && is_before_digit)
            return true;
        if (*at == '+' && at > pattern && strchr("+*?)", at[-1]) && ++doublings > PLUS_LIMIT)
            return true;
        if (*at == '{' && (is_before_digit || at[1] == ',') &&
            (++repeats > 1 || strcspn(at, "}") > strlen("{10,99")))
            return true;
    }
    return false;
}

void search_deinit(struct search *search)
{
    if (search->is_active && !search->is_literal)
        regfree(&search->expression);
    free(search->pattern);
    VECTOR_FREE(&search->function_matches);
    *search = (struct search){.version = search->version + 1};
}

void search_set(struct search *search, const char *pattern)
{
    char *copy = xstrdup(pattern);
    int flags = REG_EXTENDED | REG_NOSUB | (has_capital(copy) ? 0 : REG_ICASE);

    search_deinit(search);
    search->pattern = copy;
    search->is_active = *copy;
    search->is_literal =
        !*copy || pattern_is_costly(copy) || regcomp(&search->expression, copy, flags) != 0;
}

bool search_matches(const struct search *search, const char *text)
{
    if (!search->is_active)
        return false;
    if (!search->is_literal)
        return regexec(&search->expression, text, 0, NULL, 0) == 0;
    return (has_capital(search->pattern) ? strstr(text, search->pattern)
                                         : strcasestr(text, search->pattern)) != NULL;
}

bool search_advance(struct search *search, const struct profile *profile, uint64_t budget_ns)
{
    size_t first = search->function_matches.count;

    if (!search->is_active || first >= profile->functions.count)
        return true;

    uint64_t end_ns = clock_now(CLOCK_MONOTONIC) + budget_ns;

    search->version++;
    for (size_t id = first; id < profile->functions.count; id++) {
        if (id > first && id % NAMES_PER_CLOCK_READING == 0 && clock_now(CLOCK_MONOTONIC) > end_ns)
            return false;
        VECTOR_PUSH(
            &search->function_matches,
            search_matches(search, profile_text(profile, profile->functions.items[id].name)));
    }
    return true;
}

bool search_matches_node(const struct search *search, const struct live_tree *tree, uint32_t node)
{
    const struct tree_node *row = &tree->nodes.items[node];

    return node_is_function(row) ? search_matches_function(search, row->name)
                                 : node && search_matches(search, live_tree_node_name(tree, node));
}

uint64_t search_matched_weight(const struct search *search, const struct live_tree *tree)
{
    SCOPED_FREE bool *is_covered = xcalloc(tree->nodes.count, sizeof(*is_covered));
    uint64_t weight = 0;

    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct tree_node *node = &tree->nodes.items[id];

        is_covered[id] = is_covered[node->parent] || search_matches_node(search, tree, id);
        weight += is_covered[id] ? node->self : 0;
    }
    return weight;
}
