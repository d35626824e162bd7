/* The threads of a view. One that changed its name is one thread, under the latest name. Those
 * with no id, as in folded stacks, are told apart by name. */
#pragma once

#include "service/rankings.h"
#include "service/view.h"

#define NO_RANK UINT32_MAX

struct thread_list {
    struct ranking ranking; /* of rows of the profile's threads */
    uint32_t *rank_of_row;  /* NO_RANK for a thread with no weight */
};

struct thread_list thread_list_of(const struct view *view);
void thread_list_deinit(struct thread_list *list);
#define SCOPED_THREAD_LIST(name, view) \
    CLEANUP(thread_list_deinit) struct thread_list name = thread_list_of(view)
