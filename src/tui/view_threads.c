/* The threads that were sampled. Choosing one narrows every view to it. */
#include "tui/widgets.h"

enum {
    BAR_WIDTH = 10
};

struct threads {
    struct ranking rows; /* rows of the profile's threads; row 0 is all of them */
    struct list list;
    uint32_t selected_tid;
    uint64_t search_version;
};

static void deinit(void *state)
{
    ranking_deinit(&((struct threads *)state)->rows);
}

static void enter(struct app *app, void *state)
{
    ((struct threads *)state)->selected_tid = app->inspection->tree.only_tid;
}

/* Returns the weight of them all. */
static uint64_t list_rows(struct app *app, struct threads *view)
{
    const struct profile *profile = &app->inspection->profile;
    SCOPED_RANKING(all);
    uint64_t whole = 0;

    rank_threads(&app->inspection->tree, &all);
    view->rows.ranks.count = view->list.selected = 0;
    VECTOR_EACH (rank, &all.ranks)
        whole += rank->weight;
    if (!app->search.is_active)
        VECTOR_PUSH(&view->rows.ranks, (struct rank){0, whole});
    VECTOR_EACH (rank, &all.ranks) {
        const struct thread *thread = &profile->threads.items[rank->id];
        SCOPED_FREE char *tid = app->search.is_active ? xasprintf("%u", thread->tid) : NULL;

        if (tid && !search_matches(&app->search, tid) &&
            !search_matches(&app->search, profile_text(profile, thread->name)))
            continue;
        if (thread->tid == view->selected_tid)
            view->list.selected = view->rows.ranks.count;
        VECTOR_PUSH(&view->rows.ranks, *rank);
    }
    return whole;
}

static void draw(struct app *app, void *state, struct area area)
{
    struct threads *view = state;
    const struct profile *profile = &app->inspection->profile;
    struct pen pen = pen_at(&app->screen, 1, area.top);
    uint64_t whole = list_rows(app, view);

    pen_printf(&pen, STYLE(0, BOLD), "%6s %*s %7s %7s  thread", "share", BAR_WIDTH + 10,
               weight_title(app), "pid", "tid");
    list_fit(&view->list, view->rows.ranks.count, (struct area){area.top + 1, area.height - 1});
    for (size_t row = view->list.first; row < list_end(&view->list); row++) {
        const struct rank *rank = &view->rows.ranks.items[row];
        const struct thread *thread = &profile->threads.items[rank->id];

        pen = list_pen(&view->list, &app->screen, row);
        draw_heat(&pen, BAR_WIDTH, rank->weight, whole, whole);
        pen_printf(&pen, PLAIN, " %9s ", short_weight(app, rank->weight).text);
        if (rank->id)
            pen_printf(&pen, PLAIN, "%7u %7u  %s", thread->pid, thread->tid,
                       profile_text(profile, thread->name));
        else
            pen_printf(&pen, STYLE(BLUE, BOLD), "%17sAll threads", "");
    }
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct threads *view = state;
    enum list_action action = list_handle(&view->list, input);

    if (action == LIST_IGNORED || view->rows.ranks.count == 0)
        return false;
    view->selected_tid =
        app->inspection->profile.threads.items[view->rows.ranks.items[view->list.selected].id].tid;
    if (action == LIST_OPENED) {
        inspection_show_thread(app->inspection, view->selected_tid);
        /* It was a search for a thread, and would hide every function. */
        search_set(&app->search, "");
        app_go_back(app);
    }
    return true;
}

const struct view view_threads = {
    .title = "threads",
    .keys = "enter show only this  / search  esc back",
    .state_size = sizeof(struct threads),
    .deinit = deinit,
    .enter = enter,
    .draw = draw,
    .handle = handle,
};
