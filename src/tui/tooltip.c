#include "tui/tooltip.h"

enum {
    WIDEST = 64,
    FIXED_ROWS = 5,
    CHILD_ROWS = 4,
    BAR_WIDTH = 10,
};

struct box {
    struct screen *screen;
    int x;
    int y; /* of the next row */
    int width;
    int end_y;
};

static struct pen box_pen(struct box *box)
{
    struct pen row = pen_at(box->screen, box->x, box->y < box->end_y ? box->y : -1);

    box->y++;
    return pen_take(&row, box->width);
}

static void draw_edge(struct box *box, const char *left, const char *right)
{
    struct pen pen = box_pen(box);

    pen_write(&pen, PLAIN, glyph(box->screen, left, "+"));
    while (pen.x < pen.end - 1)
        pen_write(&pen, PLAIN, glyph(box->screen, "─", "-"));
    pen_write(&pen, PLAIN, glyph(box->screen, right, "+"));
}

/* Draws the sides, and returns a pen for the blank between them. */
static struct pen next_row(struct box *box)
{
    struct pen pen = box_pen(box);

    pen_write(&pen, PLAIN, glyph(box->screen, "│ ", "| "));

    struct pen inside = pen_take(&pen, box->width - 4);
    struct pen blank = inside;

    pen_fill(&blank, PLAIN);
    pen_write(&pen, PLAIN, glyph(box->screen, " │", " |"));
    return inside;
}

static size_t depth_of(const struct live_tree *tree, uint32_t node)
{
    size_t depth = 0;

    for (; node && tree->nodes.items[node].parent; node = tree->nodes.items[node].parent)
        depth++;
    return depth;
}

static void draw_facts(struct app *app, struct box *box, const struct tooltip *tooltip,
                       size_t fan_out)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct tree_node *node = &tree->nodes.items[tooltip->node];
    const char *unit = tally_times_waits(tree->tally) ? "" : tally_unit(tree->tally);
    struct pen pen = next_row(box);

    pen_write(&pen, STYLE(node->style == LABEL_KERNEL ? PURPLE : 0, BOLD),
              live_tree_node_name(tree, tooltip->node));
    pen = next_row(box);
    if (node_is_function(node))
        pen_printf(&pen, STYLE(0, DIM), "%s%s",
                   object_label(app, tree->profile->functions.items[node->name].object),
                   node->style == LABEL_INLINED ? ", inlined" : "");
    draw_line(app, &pen, tooltip->line);
    pen = next_row(box);
    pen_printf(&pen, PLAIN, "total %s%s%s, %s of view, %s of all",
               short_weight(app, node->total).text, *unit ? " " : "", unit,
               share_of(node->total, tree->nodes.items[tooltip->root].total).text,
               share_of(node->total, whole_weight(app)).text);
    pen = next_row(box);
    pen_printf(&pen, PLAIN, "self %s, fan-out %zu, depth %zu", short_weight(app, node->self).text,
               fan_out, depth_of(tree, tooltip->node));
}

static void draw_part(struct box *box, const char *name, uint64_t weight, uint64_t whole)
{
    struct pen pen = next_row(box);

    draw_heat(&pen, BAR_WIDTH, weight, whole, whole);
    pen_printf(&pen, PLAIN, " %s", name);
}

void tooltip_draw(struct app *app, const struct tooltip *tooltip, struct area area)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct tree_node *node = &tree->nodes.items[tooltip->node];
    SCOPED_RANKING(children);
    size_t fan_out = rank_children(tree, tooltip->node, 1, &children);
    size_t listed = fan_out < CHILD_ROWS ? fan_out : CHILD_ROWS;
    int height = 2 + FIXED_ROWS + (int)listed + (fan_out > listed);
    int width = app->screen.width < WIDEST ? app->screen.width : WIDEST;
    struct box box = {&app->screen, tooltip->x, tooltip->y + 1, width, area.top + area.height};
    uint64_t rest = node->total - node->self;

    if (box.x + width > app->screen.width)
        box.x = app->screen.width - width;
    if (box.y + height > box.end_y && tooltip->y - area.top > box.end_y - box.y)
        box.y = tooltip->y - height > area.top ? tooltip->y - height : area.top;
    draw_edge(&box, "┌", "┐");
    draw_facts(app, &box, tooltip, fan_out);
    draw_part(&box, "(self)", node->self, node->total);
    for (size_t i = 0; i < listed; i++) {
        const struct rank *child = &children.ranks.items[i];

        draw_part(&box, live_tree_node_name(tree, child->id), child->weight, node->total);
        rest -= child->weight;
    }
    if (fan_out > listed)
        draw_part(&box, "(others)", rest, node->total);
    draw_edge(&box, "└", "┘");
}
