/* The stream view: time runs across, and each column is the stack that its window saw most. */
#include "tui/widgets.h"

enum {
    COLUMNS_PER_TICK = 25,
    SCROLL_STEP = 5,
};

struct stream {
    uint64_t back; /* windows between the right edge and now */
    int first_depth;
    int mouse_x;
    int mouse_y;
    VECTOR(uint32_t) grid;           /* the node in each cell, row by row */
    VECTOR(enum label_style) states; /* of each column's innermost frame, if it is a wait */
    int deepest;
};

static void deinit(void *state)
{
    struct stream *view = state;

    VECTOR_FREE(&view->grid);
    VECTOR_FREE(&view->states);
}

/* A window that has only just begun would flicker, unless it is the only one or the last. */
static uint64_t window_count(const struct inspection *inspection)
{
    uint64_t whole = inspection->shown_ns / WINDOW_NS;

    return whole + (whole == 0 || inspection->state != INSPECTION_SAMPLING);
}

static void fill_column(struct stream *view, const struct live_tree *tree, uint32_t leaf, int x,
                        int width, int height)
{
    enum label_style style = tree->nodes.items[leaf].style;
    int depth = -1;

    view->states.items[x] = label_is_wait(style) ? style : LABEL_NATIVE;
    for (uint32_t node = leaf; node; node = tree->nodes.items[node].parent)
        depth++;
    if (depth > view->deepest)
        view->deepest = depth;
    for (uint32_t node = leaf; node; node = tree->nodes.items[node].parent, depth--)
        if (depth >= view->first_depth && depth - view->first_depth < height)
            view->grid.items[(depth - view->first_depth) * width + x] = node;
}

/* `first` is the window at the left edge, which is negative before the profile is that long. */
static void fill_grid(struct stream *view, struct inspection *inspection, int64_t first, int width,
                      int height)
{
    view->grid.count = 0;
    view->deepest = 0;
    VECTOR_RESIZE(&view->states, (size_t)width);
    VECTOR_RESIZE(&view->grid, (size_t)width * (size_t)height);
    for (int x = first < 0 ? (int)-first : 0; x < width; x++) {
        struct window window =
            timeline_window(&inspection->timeline, &inspection->tree, inspection->log,
                            (uint64_t)(first + x), inspection->shown_ns);

        fill_column(view, &inspection->tree, window.node, x, width, height);
    }
}

static void draw_axis(struct screen *screen, int64_t first, int y)
{
    for (int x = 0; x < screen->width; x++) {
        struct pen pen = pen_at(screen, x, y);

        if (first + x >= 0 && (first + x) % COLUMNS_PER_TICK == 0)
            pen_printf(&pen, STYLE(0, DIM), "%s%.0f s", glyph(screen, "▏", "|"),
                       (double)(first + x) * WINDOW_NS / NS_PER_SECOND);
    }
}

static void draw_status(struct app *app, const struct stream *view, struct area bars, int64_t first)
{
    struct screen *screen = &app->screen;
    struct pen pen = pen_at(screen, 1, bars.top + bars.height + 1);
    int row = view->mouse_y - bars.top;
    int hidden = view->deepest + 1 - view->first_depth - bars.height;
    uint32_t node =
        row >= 0 && row < bars.height && view->mouse_x >= 0 && view->mouse_x < screen->width
            ? view->grid.items[row * screen->width + view->mouse_x]
            : 0;

    if (hidden > 0)
        pen_printf(&pen, STYLE(0, DIM), "%d more below  ", hidden);
    if (node)
        pen_printf(&pen, STYLE(0, BOLD), "%.1f s  %s",
                   (double)(first + view->mouse_x) * WINDOW_NS / NS_PER_SECOND,
                   live_tree_node_name(&app->inspection->tree, node));
    else
        pen_write(&pen, STYLE(0, DIM),
                  "a column is the busiest thread's commonest stack in 400 ms; a gap is idle");
}

static void draw(struct app *app, void *state, struct area area)
{
    struct stream *view = state;
    struct screen *screen = &app->screen;
    struct area bars = {area.top, area.height - 2};
    uint64_t count = window_count(app->inspection);
    uint64_t furthest = count > (uint64_t)screen->width ? count - (uint64_t)screen->width : 0;

    if (draw_if_no_samples(app, area) || bars.height < 1)
        return;
    view->back = view->back < furthest ? view->back : furthest;

    int64_t first = (int64_t)(count - view->back) - screen->width;

    fill_grid(view, app->inspection, first, screen->width, bars.height);
    if (view->first_depth && view->first_depth > view->deepest + 1 - bars.height) {
        view->first_depth = view->deepest >= bars.height ? view->deepest + 1 - bars.height : 0;
        fill_grid(view, app->inspection, first, screen->width, bars.height);
    }
    for (int row = 0; row < bars.height; row++) {
        const uint32_t *nodes = view->grid.items + (size_t)row * (size_t)screen->width;

        for (int x = 0, end = 0; x < screen->width; x = end) {
            struct pen pen = pen_at(screen, x, bars.top + row);

            while (end < screen->width && nodes[end] == nodes[x] &&
                   view->states.items[end] == view->states.items[x])
                end++;
            if (nodes[x])
                draw_block(app, pen_take(&pen, end - x), nodes[x], view->states.items[x], false);
        }
    }
    draw_axis(screen, first, bars.top + bars.height);
    draw_status(app, view, bars, first);
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct stream *view = state;

    (void)app;
    switch (key_as_motion(input->key)) {
    case KEY_LEFT:
        view->back += SCROLL_STEP;
        return true;
    case KEY_RIGHT:
        view->back -= view->back < SCROLL_STEP ? view->back : SCROLL_STEP;
        return true;
    case KEY_HOME:
        view->back = UINT32_MAX;
        return true;
    case KEY_END:
        view->back = 0;
        return true;
    case KEY_UP:
    case MOUSE_WHEEL_UP:
        view->first_depth -= view->first_depth > 0;
        return true;
    case KEY_DOWN:
    case MOUSE_WHEEL_DOWN:
        view->first_depth++;
        return true;
    case MOUSE_MOVE:
    case MOUSE_CLICK:
        view->mouse_x = input->x;
        view->mouse_y = input->y;
        return true;
    default:
        return false;
    }
}

const struct view view_stream = {
    .title = "stream",
    .keys = "space freeze  h/l time  j/k depth  f flame  esc back  / search  T threads",
    .state_size = sizeof(struct stream),
    .deinit = deinit,
    .draw = draw,
    .handle = handle,
};
