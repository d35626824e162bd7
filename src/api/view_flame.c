/* A flame graph cut to a size, in columns. */
#include "api/view_request.h"
#include "api/view_writer.h"
#include "service/name_pattern.h"
#include "service/pruned_tree.h"

enum {
    NODE_LIMIT = 200000
};

struct flame_reply {
    struct buffer *out;
    const struct tally *tallies[SIDE_COUNT];
    const struct difference *difference; /* NULL unless both sides have weight */
    struct outline outline;
    uint32_t root_text;
    bool *is_text_marked; /* NULL without a search */
    struct pruned_tree tree;
};

static void flame_reply_deinit(struct flame_reply *flame)
{
    outline_deinit(&flame->outline);
    free(flame->is_text_marked);
    pruned_tree_deinit(&flame->tree);
}

static void put_shape(const struct flame_reply *flame)
{
    const struct shown_name root = {flame->root_text, .style = LABEL_THREAD};
    CLEANUP(label_table_deinit) struct label_table labels = {0};
    struct buffer *out = flame->out;

    put_open(out, "parent", '[');
    VECTOR_EACH (node, &flame->tree.nodes)
        put_integer(out, NULL, node->depth ? (int64_t)node->parent : -1);
    put_close(out, ']');
    put_open(out, "label", '[');
    VECTOR_EACH (node, &flame->tree.nodes)
        put_count(
            out, NULL,
            label_table_add(&labels, node->depth ? flame->outline.names.items[node->name] : root));
    put_close(out, ']');
    put_labels(out, flame->outline.profile, &labels, flame->is_text_marked);
    put_count(out, "focus", flame->tree.focus);
    put_count(out, "omitted", flame->tree.omitted);
}

static void put_side(const struct flame_reply *flame, enum side side)
{
    bool is_now = side == SIDE_NOW;
    struct buffer *out = flame->out;

    put_open(out, is_now ? "self" : "baseline_self", '[');
    VECTOR_EACH (node, &flame->tree.nodes)
        put_count(out, NULL, node->self[side]);
    put_close(out, ']');
    put_open(out, is_now ? "total" : "baseline_total", '[');
    VECTOR_EACH (node, &flame->tree.nodes)
        put_count(out, NULL, node->total[side]);
    put_close(out, ']');
    if (flame->is_text_marked)
        put_count(out, is_now ? "matched" : "baseline_matched", flame->tree.marked[side]);
}

static void put_baseline(const struct flame_reply *flame)
{
    /* As many tests as the whole tree has nodes, so that no zoom changes a tone. */
    double deviations = noise_deviations(flame->outline.rows.count);
    struct buffer *out = flame->out;

    put_count(out, "baseline_weight", tally_weight(flame->tallies[SIDE_BASELINE]));
    put_side(flame, SIDE_BASELINE);
    put_open(out, "tone", '[');
    VECTOR_EACH (node, &flame->tree.nodes) {
        struct share_change share = {0};

        if (flame->difference)
            share = difference_judge(flame->difference, node->total[SIDE_BASELINE],
                                     node->total[SIDE_NOW], deviations);
        put_count(out, NULL, tone_of_change(share));
    }
    put_close(out, ']');
}

static struct error *prune(struct flame_reply *flame, struct profile *profile,
                           const struct request *request)
{
    json_t *focus = json_object_get(request->arguments, "focus");
    SCOPED_VECTOR(const char *) path = {0};

    for (size_t i = 0; i < json_array_size(focus); i++)
        VECTOR_PUSH(&path, json_string_value(json_array_get(focus, i)));
    flame->root_text = profile_string(profile, "all");
    outline_init(&flame->outline, profile, flame->tallies[SIDE_NOW], flame->tallies[SIDE_BASELINE]);
    if (request_word(request, "q"))
        TRY(mark_matching_names(profile, request_word(request, "q"), &flame->is_text_marked));

    struct pruning pruning = {
        .node_limit = (size_t)request_integer(request, "nodes"),
        .is_inverted = request_flag(request, "inverted"),
        .by_thread = request_flag(request, "by_thread"),
        .focus = path.items,
        .focus_length = path.count,
        .is_text_marked = flame->is_text_marked,
    };

    pruned_tree_init(&flame->tree, &flame->outline, flame->tallies, &pruning);
    return NULL;
}

static struct error *run_flame(const struct request *request, struct reply *reply)
{
    bool has_baseline = request_has_baseline(request);
    SCOPED_VIEWING(viewing);
    CLEANUP(flame_reply_deinit) struct flame_reply flame = {.out = &reply->body};
    struct matching *matching = &viewing.comparison.matching;

    TRY(viewing_prepare(&viewing, request, request_subject(request)));
    viewing.filter.merges_threads = !request_flag(request, "by_thread");
    TRY(viewing_open(&viewing, reply));
    if (has_baseline)
        TRY(viewing_compare(&viewing, request, true));
    flame.tallies[SIDE_NOW] = has_baseline ? &matching->after : viewing.tally;
    flame.tallies[SIDE_BASELINE] = has_baseline ? &matching->before : NULL;
    if (viewing.comparison.report.difference.profile)
        flame.difference = &viewing.comparison.report.difference;
    TRY(prune(&flame, has_baseline ? &matching->profile : viewing.profile, request));
    put_open(flame.out, NULL, '{');
    put_weight(flame.out, viewing.tally);
    put_shape(&flame);
    put_side(&flame, SIDE_NOW);
    if (has_baseline)
        put_baseline(&flame);
    put_close(flame.out, '}');
    return NULL;
}

static const struct parameter flame_parameters[] = {
    {"nodes", PARAMETER_INTEGER, "How many of the heaviest nodes to give, from the focus down",
     .fallback = "8000", .minimum = 1, .maximum = NODE_LIMIT},
    {"inverted", PARAMETER_BOOLEAN, "Start from the running functions, and go up to their callers",
     .fallback = "false"},
    {"by_thread", PARAMETER_BOOLEAN, "Make the thread's name a stack's outermost frame",
     .fallback = "true"},
    {"focus", PARAMETER_STRINGS,
     .help = "The names on the path from the root to the node to zoom into"},
    {"q", PARAMETER_STRING, .help = "A regular expression to find in names, in any case"},
    {0},
};

const struct operation flame_operation = {
    .name = "get_flame",
    .method = "GET",
    .path = "/api/flame",
    .summary = "The heaviest part of the call tree, for a flame graph",
    .parameters = {VIEW_PARAMETERS, baseline_parameters, flame_parameters},
    .reply_schema = "Flame",
    .run = run_flame,
};
