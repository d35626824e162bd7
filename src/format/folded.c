/* Folded stacks: "THREAD;outermost;...;innermost WEIGHT", with the lines in byte order. A
 * difference has two weights on each. */
#include "format/diff.h"
#include "profile/call_tree.h"

#include <math.h>

static const size_t WRITE_SIZE = 64 * KIB;

/* A node gives a line of its own, "LABEL WEIGHT", and those of its children, which all start with
 * "LABEL;". Sorting these two kinds among siblings sorts the lines without ever holding them. */
struct step {
    uint32_t node;
    bool is_own_line;
    size_t prefix_size;
};

struct folder {
    struct call_tree tree;
    VECTOR(struct step) steps; /* the next is last */
    struct buffer keys[2];
    uint32_t decimals;
    double earlier_scale; /* makes a difference's two columns add up to the same */
};

static const struct call_label *label_of(const struct call_tree *tree, const struct step *step)
{
    return &tree->labels.items[tree->nodes.items[step->node].label];
}

static uint64_t earlier_weight(const struct folder *folder, uint32_t node)
{
    return folder->tree.earlier.count ? folder->tree.earlier.items[node].self : 0;
}

static void append_weights(struct buffer *out, const struct folder *folder, uint32_t node)
{
    if (folder->tree.earlier.count) {
        buffer_printf(out, "%.3f", (double)earlier_weight(folder, node) * folder->earlier_scale);
        while (out->data[out->size - 1] == '0')
            out->size--;
        out->size -= out->data[out->size - 1] == '.';
        buffer_append_byte(out, ' ');
    }
    append_decimal(out, folder->tree.nodes.items[node].self, folder->decimals);
}

static void append_step(struct buffer *out, const struct folder *folder, const struct step *step)
{
    const struct call_tree *tree = &folder->tree;

    buffer_append(out, label_of(tree, step)->text, label_of(tree, step)->length);
    buffer_append_byte(out, step->is_own_line ? ' ' : ';');
    if (step->is_own_line)
        append_weights(out, folder, step->node);
}

static int compare_steps_backwards(const void *left, const void *right, void *context)
{
    struct folder *folder = context;
    const struct call_label *a = label_of(&folder->tree, left);
    const struct call_label *b = label_of(&folder->tree, right);
    int order = memcmp(b->text, a->text, a->length < b->length ? a->length : b->length);

    if (order)
        return order;
    folder->keys[0].size = folder->keys[1].size = 0;
    append_step(&folder->keys[0], folder, left);
    append_step(&folder->keys[1], folder, right);
    return strcmp(buffer_string(&folder->keys[1]), buffer_string(&folder->keys[0]));
}

static void plan_children(struct folder *folder, uint32_t parent, size_t prefix_size)
{
    const struct call_node *nodes = folder->tree.nodes.items;
    size_t first = folder->steps.count;

    for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling) {
        if (nodes[child].self || earlier_weight(folder, child))
            VECTOR_PUSH(&folder->steps, (struct step){child, true, prefix_size});
        if (nodes[child].first_child)
            VECTOR_PUSH(&folder->steps, (struct step){child, false, prefix_size});
    }
    if (folder->steps.count - first > 1)
        qsort_r(folder->steps.items + first, folder->steps.count - first, sizeof(struct step),
                compare_steps_backwards, folder);
}

static void write_and_release(struct folder *folder, FILE *out)
{
    SCOPED_BUFFER(line);
    SCOPED_BUFFER(pending);

    plan_children(folder, 0, 0);
    while (folder->steps.count > 0) {
        struct step step = folder->steps.items[--folder->steps.count];

        line.size = step.prefix_size;
        append_step(&line, folder, &step);
        if (!step.is_own_line) {
            plan_children(folder, step.node, line.size);
            continue;
        }
        buffer_append(&pending, line.data, line.size);
        buffer_append_byte(&pending, '\n');
        if (pending.size < WRITE_SIZE && folder->steps.count > 0)
            continue;
        if (fwrite(pending.data, 1, pending.size, out) != pending.size)
            break;
        pending.size = 0;
    }
    call_tree_deinit(&folder->tree);
    VECTOR_FREE(&folder->steps);
    buffer_deinit(&folder->keys[0]);
    buffer_deinit(&folder->keys[1]);
}

static uint32_t decimals_of(const struct tally *tally)
{
    return tally_sums_periods(tally) ? tally_event(tally).decimals : 0;
}

static void write_folded(const struct report *report, FILE *out)
{
    struct folder folder = {.decimals = decimals_of(report->tally)};

    call_tree_init(&folder.tree, report->profile, report->tally);
    write_and_release(&folder, out);
}

static void write_folded_pair(const struct diff_report *report, FILE *out)
{
    const struct difference *pair = &report->difference;
    struct folder folder = {.decimals = decimals_of(report->after.report.tally)};

    folder.earlier_scale = (double)tally_weight(pair->after) / (double)tally_weight(pair->before) /
                           pow(10, folder.decimals);
    call_tree_init_pair(&folder.tree, pair->profile, pair->before, pair->after);
    write_and_release(&folder, out);
}

const struct format format_folded = {.write = write_folded};
const struct diff_format diff_format_folded = {.write = write_folded_pair};
