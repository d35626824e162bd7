#include "service/thread_list.h"

static uint64_t identity_of(const struct thread *thread)
{
    return thread->tid ? thread->tid : (uint64_t)thread->name << 32;
}

struct thread_list thread_list_of(const struct view *view)
{
    const struct thread *rows = view->analysis.profile.threads.items;
    size_t count = view->analysis.profile.threads.count;
    const uint64_t *weights = view->thread_weights;
    struct thread_list list = {.rank_of_row = xcalloc(count, sizeof(uint32_t))};
    SCOPED_MAP(places); /* in the ranking, plus one */

    VECTOR_RESERVE(&list.ranking.ranks, count);
    for (uint32_t row = (uint32_t)count; row-- > 0;) {
        if (!weights[row])
            continue;

        struct map_entry *place = map_insert(&places, identity_of(&rows[row]));

        if (!place->number) {
            VECTOR_PUSH(&list.ranking.ranks, (struct rank){.id = row});
            place->number = list.ranking.ranks.count;
        }
        list.ranking.ranks.items[place->number - 1].weight += weights[row];
    }
    ranking_sort(&list.ranking);
    for (size_t rank = 0; rank < list.ranking.ranks.count; rank++)
        map_insert(&places, identity_of(&rows[list.ranking.ranks.items[rank].id]))->number = rank;
    for (size_t row = 0; row < count; row++)
        list.rank_of_row[row] =
            weights[row] ? (uint32_t)map_insert(&places, identity_of(&rows[row]))->number : NO_RANK;
    return list;
}

void thread_list_deinit(struct thread_list *list)
{
    ranking_deinit(&list->ranking);
    free(list->rank_of_row);
}
