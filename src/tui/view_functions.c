/* The flat profile: a row for each function. */
#include "tui/widgets.h"

struct functions {
    struct ranking all;
    struct ranking rows; /* those that the search lets through */
    struct ranking objects;
    struct hottest_lines lines;
    VECTOR(uint32_t) legend; /* objects in the order that they got their colours */
    uint64_t tree_version;
    uint64_t search_version;
    bool by_total;
    struct list list;
    uint32_t selected; /* once the user has chosen a function, it is followed as rows move */
};

static void deinit(void *state)
{
    struct functions *view = state;

    ranking_deinit(&view->all);
    ranking_deinit(&view->rows);
    ranking_deinit(&view->objects);
    hottest_lines_deinit(&view->lines);
    VECTOR_FREE(&view->legend);
}

static void refresh(struct app *app, struct functions *view)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct search *search = &app->search;

    if (view->tree_version == tree->version && view->search_version == search->version)
        return;
    if (view->tree_version != tree->version) {
        rank_functions(tree, view->by_total, &view->all);
        rank_objects(tree, &view->objects);
        find_hottest_lines(tree, &view->lines);
    }
    view->tree_version = tree->version;
    view->search_version = search->version;
    view->rows.ranks.count = view->list.selected = 0;
    VECTOR_EACH (rank, &view->all.ranks) {
        if (search->is_active && !search_matches_function(search, rank->id))
            continue;
        if (rank->id == view->selected)
            view->list.selected = view->rows.ranks.count;
        VECTOR_PUSH(&view->rows.ranks, *rank);
    }
}

/* With few colours or none, a letter says which object it is. */
static void draw_dot(struct app *app, struct functions *view, struct pen *pen, uint32_t object,
                     bool is_kernel)
{
    size_t index = 0;

    while (!is_kernel && index < view->legend.count && view->legend.items[index] != object)
        index++;
    if (!is_kernel && index == view->legend.count)
        VECTOR_PUSH(&view->legend, object);

    struct pen dot = pen_take(pen, 1);
    struct style style = STYLE(is_kernel ? PURPLE : object_colour(index), 0);
    static const char *const SHAPES[] = {"●", "■", "▲", "◆"};

    /* A selected row would hide the colour. */
    dot.attributes = 0;
    if (app->terminal.depth == COLOURS_NONE || !app->terminal.is_utf8)
        pen_printf(&dot, style, "%c", is_kernel ? 'K' : 'a' + (int)(index % 26));
    else
        pen_write(&dot, style, SHAPES[index / OBJECT_COLOUR_COUNT % COUNT_OF(SHAPES)]);
    pen_write(pen, PLAIN, " ");
}

static void draw_legend(struct app *app, struct functions *view, int y)
{
    const struct live_tree *tree = &app->inspection->tree;
    struct pen pen = pen_at(&app->screen, 1, y);

    VECTOR_EACH (object, &view->objects.ranks) {
        const char *label = object_label(app, object->id);
        bool is_kernel = object_is_kernel(tree, object->id);

        if (object > view->objects.ranks.items &&
            pen.x + screen_text_width(&app->screen, label) + (int)strlen("* 100.0%") > pen.end)
            break;
        draw_dot(app, view, &pen, object->id, is_kernel);
        pen_write(&pen, STYLE(is_kernel ? PURPLE : 0, 0), label);
        pen_printf(&pen, STYLE(0, DIM), " %s  ", share_of(object->weight, whole_weight(app)).text);
    }
}

static void draw_row(struct app *app, struct functions *view, size_t row, int bar_width)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct rank *rank = &view->rows.ranks.items[row];
    const struct tree_function *function = &tree->functions.items[rank->id];
    uint32_t line = view->lines.by_function.items[rank->id];
    struct pen pen = list_pen(&view->list, &app->screen, row);
    uint64_t whole = whole_weight(app);

    draw_heat(&pen, bar_width, rank->weight, view->all.ranks.items[0].weight, whole);
    pen_printf(&pen, PLAIN, " %9s %6s  ", short_weight(app, rank->weight).text,
               share_of(view->by_total ? function->self : function->total, whole).text);
    draw_dot(app, view, &pen, tree->profile->functions.items[rank->id].object, function->is_kernel);
    draw_function(app, &pen, rank->id, line);
    draw_line(app, &pen, line);
}

static void draw(struct app *app, void *state, struct area area)
{
    struct functions *view = state;
    struct pen header = pen_at(&app->screen, 1, area.top);
    int bar_width = app->screen.width / 8 < 20 ? app->screen.width / 8 : 20;
    const char *unit = weight_title(app);

    refresh(app, view);
    list_fit(&view->list, view->rows.ranks.count, (struct area){area.top + 1, area.height - 2});
    pen_printf(&header, STYLE(0, BOLD), "%6s %*s %6s    function",
               view->by_total ? "total" : "self", bar_width + 10, unit,
               view->by_total ? "self" : "total");
    pen_printf(&header, STYLE(0, DIM), " (%s%s%s)", figure_count(view->rows.ranks.count).text,
               app->search.is_active ? " of " : "",
               app->search.is_active ? figure_count(view->all.ranks.count).text : "");
    if (draw_if_no_samples(app, area))
        return;
    if (view->rows.ranks.count == 0)
        draw_paragraph(&app->screen, area.top + 2, STYLE(0, DIM), "No function matches.");
    if (area.height > 2)
        draw_legend(app, view, area.top + area.height - 1);
    for (size_t row = view->list.first; row < list_end(&view->list); row++)
        draw_row(app, view, row, bar_width);
}

static uint32_t selected_function(struct app *app, void *state)
{
    const struct functions *view = state;

    (void)app;
    return view->list.selected < view->rows.ranks.count
               ? view->rows.ranks.items[view->list.selected].id
               : 0;
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct functions *view = state;
    enum list_action action = list_handle(&view->list, input);

    /* The first row stays the hottest, whichever function that becomes. */
    if (action == LIST_MOVED)
        view->selected = view->list.selected ? selected_function(app, view) : 0;
    if (action == LIST_OPENED) {
        app->function = selected_function(app, view);
        app_open_view(app, VIEW_callers);
    }
    if (input->key == 'i') {
        view->by_total = !view->by_total;
        view->tree_version = 0;
    }
    return action != LIST_IGNORED || input->key == 'i';
}

const struct view view_functions = {
    .title = "functions",
    .keys = "f flame  t stream  c callers  s source  m measure  / search  esc back  T threads  "
            "w save  i by total  o link  space freeze",
    .state_size = sizeof(struct functions),
    .deinit = deinit,
    .selected_function = selected_function,
    .draw = draw,
    .handle = handle,
};
