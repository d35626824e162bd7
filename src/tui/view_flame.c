/* The flame view: an icicle graph, with the root on top and the hottest branch leftmost. */
#include "tui/tooltip.h"

struct block {
    uint32_t node;
    uint32_t parent; /* a block */
    int depth;
    int x;
    int width;
    double exact_x; /* so that rounding does not add up from row to row */
};

struct flame {
    uint32_t root; /* nodes, which keep their ids while the graph moves */
    uint32_t selected;
    VECTOR(struct block) blocks; /* row by row, each from the left */
    int first_depth;
    bool follows_selection;
    struct area area;
    bool is_hovering;
    bool shows_details;
    int mouse_x;
    int mouse_y;

    struct hottest_lines lines;
    uint64_t matched;
    uint64_t tree_version;
    uint64_t search_version;
};

static void deinit(void *state)
{
    struct flame *view = state;

    VECTOR_FREE(&view->blocks);
    hottest_lines_deinit(&view->lines);
}

static void lay_out(struct flame *view, const struct live_tree *tree, int width)
{
    uint64_t total = tree->nodes.items[view->root].total;
    double columns_per_weight = total ? width / (double)total : 0;
    SCOPED_RANKING(children);

    view->blocks.count = 0;
    VECTOR_PUSH(&view->blocks, (struct block){.node = view->root, .width = width});
    for (uint32_t index = 0; index < view->blocks.count; index++) {
        struct block parent = view->blocks.items[index];
        double x = parent.exact_x;

        /* What is under half a column wide is left out. */
        rank_children(tree, parent.node, total / (2 * (uint64_t)width) + 1, &children);
        VECTOR_EACH (child, &children.ranks) {
            double end = x + (double)child->weight * columns_per_weight;
            int left = (int)(x + 0.5);
            int right = (int)(end + 0.5);

            if (right > left)
                VECTOR_PUSH(&view->blocks, (struct block){child->id, index, parent.depth + 1, left,
                                                          right - left, x});
            x = end;
        }
    }
}

/* The selection, or its nearest ancestor that is wide enough to be drawn. */
static size_t find_selection(const struct flame *view, const struct live_tree *tree)
{
    SCOPED_MAP(indexes);

    VECTOR_EACH (block, &view->blocks)
        map_insert(&indexes, block->node)->number = (uint64_t)(block - view->blocks.items);
    for (uint32_t node = view->selected; node; node = tree->nodes.items[node].parent)
        if (map_find(&indexes, node))
            return map_find(&indexes, node)->number;
    return 0;
}

static const struct block *block_at(const struct flame *view, int x, int y)
{
    if (y < view->area.top || y >= view->area.top + view->area.height)
        return NULL;
    VECTOR_EACH (block, &view->blocks)
        if (block->depth - view->first_depth == y - view->area.top && x >= block->x &&
            x < block->x + block->width)
            return block;
    return NULL;
}

static void scroll(struct flame *view, int selected_depth)
{
    int last_first = VECTOR_LAST(&view->blocks).depth + 1 - view->area.height;

    if (view->follows_selection && selected_depth >= view->first_depth + view->area.height - 1)
        view->first_depth = selected_depth - view->area.height + 2;
    if (view->follows_selection && selected_depth < view->first_depth)
        view->first_depth = selected_depth;
    if (view->first_depth > last_first)
        view->first_depth = last_first;
    if (view->first_depth < 0)
        view->first_depth = 0;
}

static void refresh(struct app *app, struct flame *view)
{
    const struct live_tree *tree = &app->inspection->tree;

    if (view->tree_version != tree->version)
        find_hottest_lines(tree, &view->lines);
    if (app->search.is_active &&
        (view->tree_version != tree->version || view->search_version != app->search.version))
        view->matched = search_matched_weight(&app->search, tree);
    view->tree_version = tree->version;
    view->search_version = app->search.version;
    /* A filter or a better name can leave the zoomed node with nothing. */
    while (view->root && !tree->nodes.items[view->root].total)
        view->root = tree->nodes.items[view->root].parent;
    lay_out(view, tree, app->screen.width);
}

static uint32_t line_of(const struct flame *view, const struct tree_node *node)
{
    return node_is_function(node) ? view->lines.by_function.items[node->name] : 0;
}

static void draw_status(struct app *app, const struct flame *view, uint32_t id, int y)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct tree_node *node = &tree->nodes.items[id];
    struct pen pen = pen_at(&app->screen, 1, y);
    int hidden = VECTOR_LAST(&view->blocks).depth + 1 - view->first_depth - view->area.height;

    if (app->search.is_active)
        pen_printf(&pen, STYLE(TEAL, BOLD), "%s matched  ",
                   share_of(view->matched, whole_weight(app)).text);
    if (view->root)
        pen_write(&pen, STYLE(BLUE, BOLD), "zoomed  ");
    if (hidden > 0)
        pen_printf(&pen, STYLE(0, DIM), "%d more below  ", hidden);
    pen_printf(&pen, PLAIN, "%s total, %s self  ", share_of(node->total, whole_weight(app)).text,
               share_of(node->self, whole_weight(app)).text);
    if (node_is_function(node))
        draw_function(app, &pen, node->name, line_of(view, node));
    else
        pen_write(&pen, STYLE(0, BOLD), live_tree_node_name(tree, id));
    draw_line(app, &pen, line_of(view, node));
    pen_write(&pen, PLAIN, "  ");
    draw_wait_mix(app, &pen, id);
}

static void draw_tooltip(struct app *app, const struct flame *view, const struct block *selected)
{
    const struct block *hovered =
        view->is_hovering ? block_at(view, view->mouse_x, view->mouse_y) : NULL;
    const struct block *block = hovered ? hovered : selected;
    struct tooltip tooltip = {
        .node = block->node,
        .root = view->root,
        .line = line_of(view, &app->inspection->tree.nodes.items[block->node]),
        .x = hovered ? view->mouse_x : block->x,
        .y = view->area.top + block->depth - view->first_depth,
    };

    if (hovered || view->shows_details)
        tooltip_draw(app, &tooltip, view->area);
}

static void draw(struct app *app, void *state, struct area area)
{
    struct flame *view = state;
    const struct live_tree *tree = &app->inspection->tree;

    view->area = (struct area){area.top, area.height - 1};
    refresh(app, view);
    if (draw_if_no_samples(app, area))
        return;

    const struct block *selected = &view->blocks.items[find_selection(view, tree)];

    scroll(view, selected->depth);
    VECTOR_EACH (block, &view->blocks) {
        int row = block->depth - view->first_depth;
        struct pen pen = pen_at(&app->screen, block->x, area.top + row);

        if (row < 0 || row >= view->area.height)
            continue;
        pen_link(&pen, repository_link(&app->options->repository, tree->profile,
                                       line_of(view, &tree->nodes.items[block->node])));

        struct wait_mix mix = live_tree_wait_mix(&app->inspection->tree, block->node);

        draw_block(app, pen_take(&pen, block->width), block->node, wait_mix_lead(&mix),
                   block == selected);
    }
    draw_status(app, view, selected->node, area.top + area.height - 1);
    draw_tooltip(app, view, selected);
}

/* The block that a motion leads to, which may be the same one. */
static size_t walk(const struct flame *view, size_t from, int motion)
{
    const struct block *blocks = view->blocks.items;
    size_t beside = motion == KEY_LEFT ? from - 1 : from + 1;

    if (motion == KEY_UP)
        return blocks[from].parent;
    if (motion == KEY_HOME)
        return 0;
    if (motion == KEY_LEFT || motion == KEY_RIGHT)
        return beside < view->blocks.count && blocks[beside].depth == blocks[from].depth ? beside
                                                                                         : from;
    for (size_t index = from + 1; index < view->blocks.count; index++) {
        if (blocks[index].parent != from)
            continue;
        from = index;
        if (motion == KEY_DOWN)
            break;
    }
    return from;
}

static size_t next_match(struct app *app, const struct flame *view, size_t from)
{
    for (size_t step = 1; step <= view->blocks.count; step++) {
        size_t index = (from + step) % view->blocks.count;

        if (search_matches_node(&app->search, &app->inspection->tree,
                                view->blocks.items[index].node))
            return index;
    }
    app_say(app, "no block that is wide enough to show matches");
    return from;
}

static bool handle_mouse(struct flame *view, const struct input *input)
{
    const struct block *block = block_at(view, input->x, input->y);
    bool was_hovering = view->is_hovering;

    switch (input->key) {
    case MOUSE_MOVE:
        view->mouse_x = input->x;
        view->mouse_y = input->y;
        view->is_hovering = block != NULL;
        return was_hovering || block;
    case MOUSE_CLICK:
        if (block && block->node == view->selected)
            view->root = block->node;
        if (block)
            view->selected = block->node;
        view->follows_selection = true;
        return true;
    case MOUSE_WHEEL_UP:
    case MOUSE_WHEEL_DOWN:
        view->first_depth += input->key == MOUSE_WHEEL_UP ? -1 : 1;
        view->follows_selection = false;
        return true;
    default:
        return false;
    }
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct flame *view = state;
    int key = input->key == MOUSE_RIGHT_CLICK ? KEY_ESCAPE : key_as_motion(input->key);

    if (view->blocks.count == 0)
        return false;
    if (key >= MOUSE_CLICK)
        return handle_mouse(view, input);

    size_t index = find_selection(view, &app->inspection->tree);

    view->is_hovering = false;
    view->follows_selection = key != KEY_PAGE_UP && key != KEY_PAGE_DOWN;
    if (!view->follows_selection)
        view->first_depth += (key == KEY_PAGE_UP ? -1 : 1) * view->area.height / 2;
    else if (key >= KEY_UP)
        view->selected = view->blocks.items[walk(view, index, key)].node;
    else if (key == 'n')
        view->selected = view->blocks.items[next_match(app, view, index)].node;
    else if (key == KEY_ENTER)
        view->root = view->blocks.items[index].node;
    else if (key == KEY_ESCAPE && view->root)
        view->root = 0;
    else if (key == 'r')
        view->root = view->selected = 0;
    else if (key == 'i')
        view->shows_details = !view->shows_details;
    else
        return false;
    return true;
}

static uint32_t selected_function(struct app *app, void *state)
{
    const struct flame *view = state;
    const struct live_tree *tree = &app->inspection->tree;
    const struct tree_node *node =
        &tree->nodes
             .items[view->blocks.count ? view->blocks.items[find_selection(view, tree)].node : 0];

    return node_is_function(node) ? node->name : 0;
}

const struct view view_flame = {
    .title = "flame",
    .keys = "hjkl walk  enter zoom  esc back  r reset  space freeze  / search  i details  "
            "c callers  s source  m measure  t stream  o link",
    .state_size = sizeof(struct flame),
    .deinit = deinit,
    .selected_function = selected_function,
    .draw = draw,
    .handle = handle,
};
