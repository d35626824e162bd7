/* The frames that are wide enough to see are drawn here, so the picture needs no script. The whole
 * call tree follows as data, from which web/src/flame redraws at any zoom and width. Names reach
 * the file only as escaped character data: never in an attribute, and never in the script. */
#include "format/flame.h"

#include "base/file.h"
#include "base/hash.h"
#include "format/markup.h"
#include "format/wording.h"
#include "profile/call_tree.h"
#include "profile/noise.h"
#include "profile/wait_mix.h"

#include <math.h>

/* In pixels. The script reads what it needs of these from the data. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    ROW_HEIGHT = 17,
    LINE_HEIGHT = 16,
    TITLE_HEIGHT = 36,
    LEGEND_HEIGHT = 32,
    CONTROLS_HEIGHT = 46,
    TEXT_INSET = 3,
    SHADE_COUNT = 4,
    TITLE_LENGTH = 125, /* characters */
    NOTE_LENGTH = 160,
    NOTE_LIMIT = 6,
    NODES_PER_ELEMENT = 100000,
};
static const double CHARACTER_WIDTH = 7.25;
static const double NARROWEST_FRAME = 0.5;
/* In a difference, widths and shares are whole numbers, out of this. */
static const double WHOLE_SHARE = 1e9;

static const struct {
    const char *css_class;
    const char *legend;
} styles[LABEL_STYLE_COUNT] = {
    [LABEL_THREAD] = {"thread", "thread"},      [LABEL_NATIVE] = {"native", "function"},
    [LABEL_UNNAMED] = {"unnamed", "no symbol"}, [LABEL_INLINED] = {"inlined", "inlined"},
    [LABEL_KERNEL] = {"kernel", "kernel"},      [LABEL_GENERATED] = {"generated", "JIT"},
    [LABEL_CUT] = {"cut", "truncated"},         [LABEL_SLEEP] = {"sleep", "sleep"},
    [LABEL_IO_WAIT] = {"io", "I/O wait"},       [LABEL_CPU_WAIT] = {"runnable", "waiting for CPU"},
};

struct placed_node {
    uint32_t node;
    uint32_t depth;
    uint64_t start; /* the weight to its left */
};

struct flame {
    const struct profile *profile;
    const struct heading *heading;       /* NULL in a page */
    const struct difference *difference; /* NULL for one profile */
    double deviations;
    const char *unit;
    struct call_tree tree;
    VECTOR(uint64_t) widths;          /* by node */
    VECTOR(struct wait_mix) mixes;    /* by node; none without waits */
    VECTOR(struct placed_node) order; /* callers first, and siblings by name */
    struct buffer *out;
};

static int compare_names_backwards(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct call_node *a = &tree->nodes.items[((const struct placed_node *)left)->node];
    const struct call_node *b = &tree->nodes.items[((const struct placed_node *)right)->node];

    return strcmp(tree->labels.items[b->label].text, tree->labels.items[a->label].text);
}

static struct share_change change_at(const struct flame *flame, uint32_t node)
{
    return difference_judge(flame->difference, flame->tree.earlier.items[node].total,
                            flame->tree.nodes.items[node].total, flame->deviations);
}

static uint64_t own_width(const struct flame *flame, size_t node)
{
    uint64_t self = flame->tree.nodes.items[node].self;

    if (!flame->difference)
        return self;

    double before =
        (double)flame->tree.earlier.items[node].self / (double)flame->tree.earlier.items[0].total;
    double after = (double)self / (double)flame->tree.nodes.items[0].total;

    return (uint64_t)((before + after) / 2 * WHOLE_SHARE);
}

static void measure_nodes(struct flame *flame)
{
    VECTOR_RESIZE(&flame->widths, flame->tree.nodes.count);
    for (size_t node = flame->tree.nodes.count - 1; node > 0; node--) {
        flame->widths.items[node] += own_width(flame, node);
        flame->widths.items[flame->tree.nodes.items[node].parent] += flame->widths.items[node];
    }
}

static void mix_waits(struct flame *flame)
{
    const struct call_tree *tree = &flame->tree;
    bool has_waits = false;

    VECTOR_EACH (label, &tree->labels)
        has_waits |= label_is_wait(label->style);
    if (!has_waits)
        return;
    VECTOR_RESIZE(&flame->mixes, tree->nodes.count);
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        const struct call_node *node = &tree->nodes.items[id];

        wait_mix_add(&flame->mixes.items[id], tree->labels.items[node->label].style, node->self);
        wait_mix_merge(&flame->mixes.items[node->parent], &flame->mixes.items[id]);
    }
}

static void place_nodes(struct flame *flame)
{
    const struct call_node *nodes = flame->tree.nodes.items;
    SCOPED_VECTOR(struct placed_node) waiting = {0};

    VECTOR_RESERVE(&flame->order, flame->tree.nodes.count);
    VECTOR_PUSH(&waiting, (struct placed_node){0});
    while (waiting.count > 0) {
        struct placed_node parent = waiting.items[--waiting.count];
        size_t first = waiting.count;

        VECTOR_PUSH(&flame->order, parent);
        for (uint32_t child = nodes[parent.node].first_child; child;
             child = nodes[child].next_sibling)
            VECTOR_PUSH(&waiting, (struct placed_node){child, parent.depth + 1, 0});
        if (waiting.count - first > 1)
            qsort_r(waiting.items + first, waiting.count - first, sizeof(parent),
                    compare_names_backwards, &flame->tree);
        for (size_t i = waiting.count; i > first; i--) {
            waiting.items[i - 1].start = parent.start;
            parent.start += flame->widths.items[waiting.items[i - 1].node];
        }
    }
}

static double pixels(const struct flame *flame, uint64_t weight)
{
    uint64_t whole = flame->widths.items[0];

    return whole ? (double)weight / (double)whole * (WIDTH - 2 * MARGIN) : 0;
}

static bool is_visible(const struct flame *flame, const struct placed_node *placed)
{
    return pixels(flame, flame->widths.items[placed->node]) >= NARROWEST_FRAME;
}

/* A name has the same shade wherever it appears. */
static void append_classes(const struct flame *flame, uint32_t node, const struct call_label *label)
{
    buffer_printf(flame->out, "%s s%u", styles[label->style].css_class,
                  (unsigned)(hash_bytes(label->text, label->length, 0) % SHADE_COUNT));
    if (!flame->mixes.count || !label_shows_waiting(label->style))
        return;

    enum label_style lead = wait_mix_lead(&flame->mixes.items[node]);

    buffer_printf(flame->out, " in-%s", label_is_wait(lead) ? styles[lead].css_class : "running");
}

static void describe_node(const struct flame *flame, uint32_t node, struct buffer *out)
{
    const struct call_node *nodes = flame->tree.nodes.items;

    if (flame->difference)
        describe_change(change_at(flame, node), out);
    else
        buffer_printf(out, "%s %s, %s", figure_count(nodes[node].total).text, flame->unit,
                      figure_share(nodes[node].total, nodes[0].total).text);
}

static void draw_frame(struct flame *flame, const struct placed_node *placed)
{
    const struct call_node *node = &flame->tree.nodes.items[placed->node];
    struct call_label label = flame->tree.labels.items[node->label];
    struct buffer *out = flame->out;
    double x = MARGIN + pixels(flame, placed->start);
    double width = pixels(flame, flame->widths.items[placed->node]);
    double room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    unsigned y = placed->depth * ROW_HEIGHT;
    SCOPED_BUFFER(figures);

    if (placed->depth == 0)
        label = (struct call_label){.text = "all", .length = 3, .name_length = 3};
    if (placed->depth <= 1)
        label.style = LABEL_THREAD;
    buffer_append_string(out, "<g class=\"");
    if (flame->difference)
        buffer_printf(out, "t%u", tone_of_change(change_at(flame, placed->node)));
    else
        append_classes(flame, placed->node, &label);
    buffer_append_string(out, "\"><title>");
    markup_append_printable(out, label.text, label.length, SIZE_MAX);
    buffer_append_string(out, " (");
    describe_node(flame, placed->node, &figures);
    markup_append(out, buffer_string(&figures));
    buffer_printf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"/>", x, y,
                  width, ROW_HEIGHT - 1);
    if (room >= 3) {
        buffer_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + TEXT_INSET, y + ROW_HEIGHT - 5);
        markup_append_printable(out, label.text, label.name_length, (size_t)room);
        buffer_append_string(out, "</text>");
    }
    buffer_append_string(out, "</g>\n");
}

/* Returns where the next one goes. */
static unsigned draw_key(struct buffer *out, unsigned x, unsigned y, const char *css_class,
                         const char *text)
{
    buffer_printf(out,
                  "<g class=\"legend %s s1\"><rect x=\"%u\" y=\"%u\" width=\"12\" height=\"12\"/>"
                  "<text x=\"%u\" y=\"%u\">%s</text></g>\n",
                  css_class, x, y + 8, x + 17, y + 18, text);
    return x + 34 + (unsigned)((double)strlen(text) * CHARACTER_WIDTH);
}

static void draw_legend(struct flame *flame, unsigned y)
{
    bool is_used[LABEL_STYLE_COUNT] = {0};
    unsigned x = MARGIN;

    if (flame->difference) {
        x = draw_key(flame->out, x, y, "t5", "share grew");
        x = draw_key(flame->out, x, y, "t1", "share shrank");
        draw_key(flame->out, x, y, "t3", "within noise");
        return;
    }
    VECTOR_EACH (label, &flame->tree.labels)
        is_used[label->style] = true;
    /* Among waits, its blue would mislead. */
    is_used[LABEL_INLINED] &= !flame->mixes.count;
    for (size_t style = LABEL_NATIVE; style < LABEL_STYLE_COUNT; style++)
        if (is_used[style])
            x = draw_key(flame->out, x, y, styles[style].css_class, styles[style].legend);
}

static void draw_line(struct buffer *out, const char *css_class, unsigned y, const char *text)
{
    buffer_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%u\">", css_class, MARGIN, y);
    markup_append_short(out, text, NOTE_LENGTH);
    buffer_append_string(out, "<title>");
    markup_append(out, text);
    buffer_append_string(out, "</title></text>\n");
}

static unsigned note_count(const struct heading *heading)
{
    return heading->notes.count < NOTE_LIMIT ? (unsigned)heading->notes.count : NOTE_LIMIT;
}

static unsigned heading_height(const struct heading *heading)
{
    return heading ? TITLE_HEIGHT + LEGEND_HEIGHT +
                         ((unsigned)heading->lines.count + note_count(heading)) * LINE_HEIGHT
                   : LEGEND_HEIGHT;
}

static void draw_heading(struct flame *flame)
{
    const struct heading *heading = flame->heading;
    struct buffer *out = flame->out;
    unsigned y = TITLE_HEIGHT;

    buffer_printf(out, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    markup_append_short(out, heading->title, TITLE_LENGTH);
    buffer_append_string(out, "</text>\n");
    for (size_t i = 0; i < heading->lines.count; i++, y += LINE_HEIGHT)
        draw_line(out, "summary", y + LINE_HEIGHT - 5, heading->lines.items[i]);
    draw_legend(flame, y);
    y += LEGEND_HEIGHT;
    for (size_t i = 0; i < note_count(heading); i++, y += LINE_HEIGHT)
        draw_line(out, "note", y + LINE_HEIGHT / 2, heading->notes.items[i]);
}

static void append_node(struct flame *flame, const struct placed_node *placed)
{
    append_spaced_number(flame->out, placed->depth);
    append_spaced_number(flame->out, flame->tree.nodes.items[placed->node].label);
    append_spaced_number(flame->out, flame->widths.items[placed->node]);
    if (!flame->difference)
        return;

    struct share_change share = change_at(flame, placed->node);

    append_spaced_number(flame->out, (uint64_t)(share.before * WHOLE_SHARE));
    append_spaced_number(flame->out, (uint64_t)(share.after * WHOLE_SHARE));
    append_spaced_number(flame->out, tone_of_change(share));
}

/* Printable text has neither tabs nor line breaks, so those can part it. */
static void append_data(struct flame *flame, unsigned graph_top)
{
    struct buffer *out = flame->out;

    buffer_printf(out,
                  "<metadata id=\"labels\" data-margin=\"%d\" data-graph-top=\"%u\" "
                  "data-controls-height=\"%d\" data-compares=\"%d\">",
                  MARGIN, graph_top, CONTROLS_HEIGHT, flame->difference != NULL);
    buffer_append_string(out, "all\tthread\t");
    for (size_t id = 1; id < flame->tree.labels.count; id++) {
        const struct call_label *label = &flame->tree.labels.items[id];

        buffer_append_byte(out, '\n');
        markup_append_printable(out, label->text, label->name_length, SIZE_MAX);
        buffer_printf(out, "\t%s\t", styles[label->style].css_class);
        if (label->object)
            markup_append_short(out, path_basename(object_path(flame->profile, label->object)),
                                NOTE_LENGTH);
    }
    buffer_append_string(out, "</metadata>\n<metadata id=\"unit\">");
    markup_append_short(out, flame->unit, NOTE_LENGTH);
    buffer_append_string(out, "</metadata>\n");
    /* XML parsers limit the size of one piece of text. */
    for (size_t i = 0; i < flame->order.count; i++) {
        if (i % NODES_PER_ELEMENT == 0)
            buffer_printf(out, "%s<metadata class=\"nodes\">", i ? "</metadata>\n" : "");
        append_node(flame, &flame->order.items[i]);
    }
    buffer_append_string(out, "</metadata>\n");
}

static void draw(struct flame *flame)
{
    struct buffer *out = flame->out;
    unsigned graph_top = heading_height(flame->heading) + CONTROLS_HEIGHT;
    unsigned rows = 0;

    VECTOR_EACH (placed, &flame->order)
        if (placed->depth >= rows && is_visible(flame, placed))
            rows = placed->depth + 1;

    unsigned height = graph_top + rows * ROW_HEIGHT + MARGIN;

    if (flame->heading)
        buffer_append_string(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" class=\"flame\" "
                  "width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n"
                  "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
                  WIDTH, height, WIDTH, height);
    if (flame->heading) {
        buffer_printf(out, "<style>\n%s</style>\n", flame_style);
        draw_heading(flame);
    } else {
        draw_legend(flame, 0);
    }
    buffer_printf(out, "<g id=\"frames\" class=\"frames\" transform=\"translate(0 %u)\">\n",
                  graph_top);
    VECTOR_EACH (placed, &flame->order)
        if (is_visible(flame, placed))
            draw_frame(flame, placed);
    buffer_append_string(out, "</g>\n");
    append_data(flame, graph_top);
    if (flame->heading)
        buffer_printf(out, "<script><![CDATA[\n%s]]></script>\n", flame_script);
    buffer_append_string(out, "</svg>\n");
}

static void draw_and_release(struct flame *flame)
{
    measure_nodes(flame);
    mix_waits(flame);
    place_nodes(flame);
    draw(flame);
    call_tree_deinit(&flame->tree);
    VECTOR_FREE(&flame->widths);
    VECTOR_FREE(&flame->mixes);
    VECTOR_FREE(&flame->order);
}

void flame_append(struct buffer *out, const struct report *report, const struct heading *heading)
{
    struct flame flame = {report->profile, heading, .unit = tally_unit(report->tally), .out = out};

    call_tree_init(&flame.tree, report->profile, report->tally);
    draw_and_release(&flame);
}

void flame_append_difference(struct buffer *out, const struct difference *difference,
                             const struct heading *heading)
{
    struct flame flame = {difference->profile, heading, difference, .unit = "", .out = out};

    call_tree_init_pair(&flame.tree, difference->profile, difference->before, difference->after);
    flame.deviations = noise_deviations(flame.tree.nodes.count);
    draw_and_release(&flame);
}
