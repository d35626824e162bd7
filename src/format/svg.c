/* A flame graph in one SVG file, with its root at the top.
 *
 * The frames that are wide enough to see are drawn here, so the picture needs no script. The whole
 * call tree follows as data, from which flame.js redraws at any zoom and width. Names reach the
 * file only as escaped character data: never in an attribute, and never in the script. */
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "format/wording.h"
#include "profile/call_tree.h"

extern const char flame_script[];
extern const char flame_style[];

/* In pixels. The script reads what it needs of these from the data. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    ROW_HEIGHT = 17,
    LINE_HEIGHT = 16,
    HEADING_HEIGHT = 84,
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

static const struct {
    const char *css_class;
    const char *legend;
} styles[LABEL_STYLE_COUNT] = {
    [LABEL_THREAD] = {"thread", "thread"},      [LABEL_NATIVE] = {"native", "function"},
    [LABEL_UNNAMED] = {"unnamed", "no symbol"}, [LABEL_INLINED] = {"inlined", "inlined"},
    [LABEL_KERNEL] = {"kernel", "kernel"},      [LABEL_GENERATED] = {"generated", "JIT"},
    [LABEL_CUT] = {"cut", "truncated"},
};

struct placed_node {
    uint32_t node;
    uint32_t depth;
    uint64_t start; /* the weight to its left */
};

struct flame {
    const struct report *report;
    struct call_tree tree;
    VECTOR(struct placed_node) order; /* callers first, and siblings by name */
    struct buffer notes;
    unsigned note_count;
    struct buffer out;
};

/* `text` must be printable already. */
static void append_escaped(struct buffer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<' || text[i] == '>' || text[i] == '&')
            buffer_append_string(out, text[i] == '<' ? "&lt;" : text[i] == '>' ? "&gt;" : "&amp;");
        else
            buffer_append_byte(out, (uint8_t)text[i]);
    }
}

/* At most `room` characters of it. */
static void append_shortened(struct buffer *out, const char *text, size_t size, size_t room)
{
    size_t characters = 0;
    size_t kept_size = 0;

    for (size_t i = 0; i < size && characters <= room; i++)
        if ((text[i] & 0xc0) != 0x80 && ++characters == room)
            kept_size = i;
    append_escaped(out, text, characters <= room ? size : kept_size);
    buffer_append_string(out, characters <= room ? "" : "\u2026");
}

static void append_text(struct buffer *out, const char *text, size_t room)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    append_shortened(out, buffer_string(&printable), printable.size, room);
}

static int compare_names_backwards(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct call_node *a = &tree->nodes.items[((const struct placed_node *)left)->node];
    const struct call_node *b = &tree->nodes.items[((const struct placed_node *)right)->node];

    return strcmp(tree->labels.items[b->label].text, tree->labels.items[a->label].text);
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
            parent.start += nodes[waiting.items[i - 1].node].total;
        }
    }
}

static double pixels(const struct flame *flame, uint64_t weight)
{
    uint64_t whole = flame->tree.nodes.items[0].total;

    return whole ? (double)weight / (double)whole * (WIDTH - 2 * MARGIN) : 0;
}

static bool is_visible(const struct flame *flame, const struct placed_node *placed)
{
    return pixels(flame, flame->tree.nodes.items[placed->node].total) >= NARROWEST_FRAME;
}

/* A name has the same shade wherever it appears. */
static void append_classes(struct buffer *out, const struct call_label *label)
{
    buffer_printf(out, "%s s%u", styles[label->style].css_class,
                  (unsigned)(hash_bytes(label->text, label->length, 0) % SHADE_COUNT));
}

static void draw_frame(struct flame *flame, const struct placed_node *placed)
{
    const struct call_node *node = &flame->tree.nodes.items[placed->node];
    struct call_label label = flame->tree.labels.items[node->label];
    struct buffer *out = &flame->out;
    double x = MARGIN + pixels(flame, placed->start);
    double width = pixels(flame, node->total);
    double room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    unsigned y = placed->depth * ROW_HEIGHT;

    if (placed->depth == 0)
        label = (struct call_label){.text = "all", .length = 3, .name_length = 3};
    if (placed->depth <= 1)
        label.style = LABEL_THREAD;
    buffer_append_string(out, "<g class=\"");
    append_classes(out, &label);
    buffer_append_string(out, "\"><title>");
    append_escaped(out, label.text, label.length);
    buffer_printf(out, " (%s ", figure_count(node->total).text);
    append_text(out, tally_unit(flame->report->tally), NOTE_LENGTH);
    buffer_append_string(out, ", ");
    append_text(out, figure_share(node->total, flame->tree.nodes.items[0].total).text, NOTE_LENGTH);
    buffer_printf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"/>", x, y,
                  width, ROW_HEIGHT - 1);
    if (room >= 3) {
        buffer_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + TEXT_INSET, y + ROW_HEIGHT - 5);
        append_shortened(out, label.text, label.name_length, (size_t)room);
        buffer_append_string(out, "</text>");
    }
    buffer_append_string(out, "</g>\n");
}

static void add_note(void *context, const char *sentence)
{
    struct flame *flame = context;

    if (flame->note_count == NOTE_LIMIT)
        return;
    buffer_printf(&flame->notes, "<text class=\"note\" x=\"%d\" y=\"%u\">", MARGIN,
                  HEADING_HEIGHT + flame->note_count++ * LINE_HEIGHT + LINE_HEIGHT / 2);
    append_text(&flame->notes, sentence, NOTE_LENGTH);
    buffer_append_string(&flame->notes, "<title>");
    append_text(&flame->notes, sentence, SIZE_MAX);
    buffer_append_string(&flame->notes, "</title></text>\n");
}

static void draw_legend(struct flame *flame)
{
    bool is_used[LABEL_STYLE_COUNT] = {0};
    unsigned x = MARGIN;

    VECTOR_EACH (label, &flame->tree.labels)
        is_used[label->style] = true;
    for (size_t style = LABEL_NATIVE; style < LABEL_STYLE_COUNT; style++) {
        if (!is_used[style])
            continue;
        buffer_printf(
            &flame->out,
            "<g class=\"legend %s s1\"><rect x=\"%u\" y=\"60\" width=\"12\" height=\"12\"/>"
            "<text x=\"%u\" y=\"70\">%s</text></g>\n",
            styles[style].css_class, x, x + 17, styles[style].legend);
        x += 34 + (unsigned)((double)strlen(styles[style].legend) * CHARACTER_WIDTH);
    }
}

static void draw_heading(struct flame *flame)
{
    const char *target = property_value(flame->report->profile, "target");
    struct buffer *out = &flame->out;
    SCOPED_BUFFER(summary);

    describe_selection(flame->report->tally, &summary);
    if (tally_sums_periods(flame->report->tally)) {
        buffer_append_string(&summary, ", ");
        describe_weighting(flame->report->tally, &summary);
    }
    buffer_append_string(&summary, "; ");
    describe_run(flame->report->profile, &summary);
    buffer_printf(out, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    append_text(out, target ? target : "Flame graph", TITLE_LENGTH);
    buffer_printf(out, "</text>\n<text id=\"summary\" x=\"%d\" y=\"47\">", MARGIN);
    append_text(out, buffer_string(&summary), NOTE_LENGTH);
    buffer_append_string(out, "</text>\n");
    draw_legend(flame);
    buffer_append(out, flame->notes.data, flame->notes.size);
}

/* Printable text has neither tabs nor line breaks, so those can part it. */
static void append_data(struct flame *flame, unsigned graph_top)
{
    struct buffer *out = &flame->out;

    buffer_printf(out,
                  "<metadata id=\"labels\" data-margin=\"%d\" data-row-height=\"%d\" "
                  "data-graph-top=\"%u\" data-controls-height=\"%d\">",
                  MARGIN, ROW_HEIGHT, graph_top, CONTROLS_HEIGHT);
    buffer_append_string(out, "all\tthread s0\t");
    for (size_t id = 1; id < flame->tree.labels.count; id++) {
        const struct call_label *label = &flame->tree.labels.items[id];

        buffer_append_byte(out, '\n');
        append_escaped(out, label->text, label->name_length);
        buffer_append_byte(out, '\t');
        append_classes(out, label);
        buffer_append_byte(out, '\t');
        if (label->object)
            append_text(out, path_basename(object_path(flame->report->profile, label->object)),
                        NOTE_LENGTH);
    }
    buffer_append_string(out, "</metadata>\n<metadata id=\"unit\">");
    append_text(out, tally_unit(flame->report->tally), NOTE_LENGTH);
    buffer_append_string(out, "</metadata>\n");
    /* XML parsers limit the size of one piece of text. */
    for (size_t i = 0; i < flame->order.count; i++) {
        const struct call_node *node = &flame->tree.nodes.items[flame->order.items[i].node];

        if (i % NODES_PER_ELEMENT == 0)
            buffer_printf(out, "%s<metadata class=\"nodes\">", i ? "</metadata>\n" : "");
        append_spaced_number(out, flame->order.items[i].depth);
        append_spaced_number(out, node->label);
        append_spaced_number(out, node->total);
    }
    buffer_append_string(out, "</metadata>\n");
}

static void draw(struct flame *flame)
{
    struct buffer *out = &flame->out;
    unsigned graph_top = HEADING_HEIGHT + flame->note_count * LINE_HEIGHT + CONTROLS_HEIGHT;
    unsigned rows = 0;

    VECTOR_EACH (placed, &flame->order)
        if (placed->depth >= rows && is_visible(flame, placed))
            rows = placed->depth + 1;

    unsigned height = graph_top + rows * ROW_HEIGHT + MARGIN;

    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" width=\"%d\" "
                  "height=\"%u\" viewBox=\"0 0 %d %u\">\n"
                  "<style>\n%s</style>\n"
                  "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
                  WIDTH, height, WIDTH, height, flame_style);
    draw_heading(flame);
    buffer_printf(out, "<g id=\"frames\" transform=\"translate(0 %u)\">\n", graph_top);
    VECTOR_EACH (placed, &flame->order)
        if (is_visible(flame, placed))
            draw_frame(flame, placed);
    buffer_append_string(out, "</g>\n");
    append_data(flame, graph_top);
    buffer_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

static void write_svg(const struct report *report, FILE *out)
{
    struct flame flame = {.report = report};

    call_tree_init(&flame.tree, report->profile, report->tally);
    place_nodes(&flame);
    describe_other_events(report, add_note, &flame);
    describe_caveats(report, add_note, &flame);
    draw(&flame);
    fwrite(flame.out.data, 1, flame.out.size, out);

    call_tree_deinit(&flame.tree);
    VECTOR_FREE(&flame.order);
    buffer_deinit(&flame.notes);
    buffer_deinit(&flame.out);
}

const struct format format_svg = {.write = write_svg};
