/* One function, between those that call it and those that it calls. */
#include "tui/widgets.h"

enum {
    BAR_WIDTH = 10
};

enum relation {
    CALLER,
    ITSELF,
    CALLEE
};

struct call_row {
    enum relation relation;
    struct rank rank;
};

struct callers {
    uint32_t function;
    VECTOR(struct call_row) rows;
    struct hottest_lines lines;
    struct list list;
    struct call_row selected; /* followed as rows move */
    uint64_t tree_version;
    uint64_t search_version;
};

static void deinit(void *state)
{
    struct callers *view = state;

    VECTOR_FREE(&view->rows);
    hottest_lines_deinit(&view->lines);
}

static void enter(struct app *app, void *state)
{
    struct callers *view = state;

    view->function = app->function;
    view->selected = (struct call_row){ITSELF, {view->function, 0}};
    view->list = (struct list){0};
    view->tree_version = 0;
}

static void add_rows(struct callers *view, const struct search *search, enum relation relation,
                     const struct ranking *ranking)
{
    VECTOR_EACH (rank, &ranking->ranks)
        if (!search->is_active || search_matches_function(search, rank->id))
            VECTOR_PUSH(&view->rows, (struct call_row){relation, *rank});
}

static void refresh(struct app *app, struct callers *view)
{
    const struct live_tree *tree = &app->inspection->tree;
    SCOPED_RANKING(ranking);

    if (view->tree_version == tree->version && view->search_version == app->search.version)
        return;
    view->tree_version = tree->version;
    view->search_version = app->search.version;
    find_hottest_lines(tree, &view->lines);
    view->rows.count = 0;
    rank_callers(tree, view->function, &ranking);
    add_rows(view, &app->search, CALLER, &ranking);
    /* The heaviest on either side are next to the function. */
    for (size_t i = 0, count = view->rows.count; i < count / 2; i++) {
        struct call_row row = view->rows.items[i];

        view->rows.items[i] = view->rows.items[count - 1 - i];
        view->rows.items[count - 1 - i] = row;
    }
    view->list.selected = view->rows.count;
    VECTOR_PUSH(
        &view->rows,
        (struct call_row){ITSELF, {view->function, tree->functions.items[view->function].self}});
    rank_callees(tree, view->function, &ranking);
    add_rows(view, &app->search, CALLEE, &ranking);
    VECTOR_EACH (row, &view->rows)
        if (row->relation == view->selected.relation && row->rank.id == view->selected.rank.id)
            view->list.selected = (size_t)(row - view->rows.items);
}

static void draw(struct app *app, void *state, struct area area)
{
    static const char *const RELATIONS[] = {"caller", "self  ", "callee"};
    struct callers *view = state;
    const struct live_tree *tree = &app->inspection->tree;
    uint64_t total = tree->functions.items[view->function].total;
    struct pen pen = pen_at(&app->screen, 1, area.top);
    bool is_new = view->list.count == 0;

    refresh(app, view);
    if (is_new && view->list.selected > (size_t)area.height / 2)
        view->list.first = view->list.selected + 1 - (size_t)area.height / 2;
    pen_printf(&pen, PLAIN, "%s of the profile is in or below ",
               share_of(total, whole_weight(app)).text);
    draw_function(app, &pen, view->function, view->lines.by_function.items[view->function]);
    pen = pen_at(&app->screen, 1, area.height > 1 ? area.top + 1 : -1);
    pen_printf(&pen, STYLE(0, BOLD), "%13s %*s  function", "of that", BAR_WIDTH + 10,
               weight_title(app));
    list_fit(&view->list, view->rows.count, (struct area){area.top + 2, area.height - 2});
    for (size_t index = view->list.first; index < list_end(&view->list); index++) {
        const struct call_row *row = &view->rows.items[index];
        uint32_t line = view->lines.by_function.items[row->rank.id];

        pen = list_pen(&view->list, &app->screen, index);
        pen_printf(&pen, STYLE(0, row->relation == ITSELF ? BOLD : DIM), "%s ",
                   RELATIONS[row->relation]);
        draw_heat(&pen, BAR_WIDTH, row->rank.weight, total, total);
        pen_printf(&pen, PLAIN, " %9s  %*s", short_weight(app, row->rank.weight).text,
                   2 * (int)row->relation, "");
        draw_function(app, &pen, row->rank.id, line);
        pen_printf(&pen, STYLE(0, DIM), "  %s",
                   object_label(app, tree->profile->functions.items[row->rank.id].object));
    }
}

static uint32_t selected_function(struct app *app, void *state)
{
    const struct callers *view = state;

    (void)app;
    return view->rows.count ? view->rows.items[view->list.selected].rank.id : view->function;
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct callers *view = state;
    enum list_action action = list_handle(&view->list, input);

    if (action == LIST_IGNORED || view->rows.count == 0)
        return false;
    view->selected = view->rows.items[view->list.selected];
    if (action == LIST_OPENED) {
        app->function = view->selected.rank.id;
        app_open_view(app, view->selected.relation == ITSELF ? VIEW_source : VIEW_callers);
    }
    return true;
}

const struct view view_callers = {
    .title = "callers",
    .keys = "enter follow  s source  m measure  esc back  / search  f flame  o link  space freeze",
    .state_size = sizeof(struct callers),
    .deinit = deinit,
    .enter = enter,
    .selected_function = selected_function,
    .draw = draw,
    .handle = handle,
};
