#include "base/suggestion.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>

enum {
    LENGTH_LIMIT = 32,
    LARGEST_DISTANCE = 2
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours. Gives up early on words that are far
 * apart, as nearly all of a library's symbols are. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t costs[LENGTH_LIMIT + 1][LENGTH_LIMIT + 1];
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);

    if (a_length > LENGTH_LIMIT || b_length > LENGTH_LIMIT ||
        a_length > b_length + LARGEST_DISTANCE || b_length > a_length + LARGEST_DISTANCE)
        return SIZE_MAX;
    for (size_t i = 0; i <= LENGTH_LIMIT; i++)
        costs[i][0] = costs[0][i] = i;
    for (size_t i = 1; i <= a_length; i++) {
        size_t least = i;

        for (size_t j = 1; j <= b_length; j++) {
            costs[i][j] = smaller(smaller(costs[i - 1][j], costs[i][j - 1]) + 1,
                                  costs[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                costs[i][j] = smaller(costs[i][j], costs[i - 2][j - 2] + 1);
            least = smaller(least, costs[i][j]);
        }
        if (least > LARGEST_DISTANCE)
            return SIZE_MAX;
    }
    return costs[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->typed);
    bool is_abbreviation = length >= 3 && text_starts_with(candidate, suggestion->typed);
    size_t distance = is_abbreviation ? 1 : edit_distance(suggestion->typed, candidate);

    if (distance > (length <= 4 ? 1 : LARGEST_DISTANCE) ||
        (suggestion->best && distance >= suggestion->distance))
        return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}
