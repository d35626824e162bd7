#include "profile/call_tree.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/shown_location.h"
#include "profile/wait_state.h"

/* Where a frame's labels are in `frame_labels`, innermost first. */
struct label_span {
    uint32_t start;
    uint32_t count; /* 0 until they are worked out */
};

/* The node that a stack leads to, under the thread node for which it was last looked up. */
struct known_stack {
    uint32_t thread_node;
    uint32_t node;
};

struct builder {
    struct call_tree *tree;
    struct profile *profile;
    struct buffer text;
    struct map later_children;  /* by parent and label; a first child is found without it */
    struct map function_labels; /* by function and style */
    struct label_span *spans;   /* by frame */
    VECTOR(uint32_t) frame_labels;
    struct known_stack *stacks;
    VECTOR(uint32_t) path;
};

static uint32_t add_label(struct builder *builder, const char *name, enum label_style style,
                          uint32_t object)
{
    struct call_tree *tree = builder->tree;
    struct buffer *text = &builder->text;

    text->size = 0;
    text_append_printable(text, *name ? name : "[unknown]");
    for (char *at = strchr(buffer_string(text), ';'); at; at = strchr(at, ';'))
        *at = ':';

    size_t name_length = text->size;

    buffer_append_string(text, style == LABEL_KERNEL    ? "_[k]"
                               : style == LABEL_INLINED ? "_[i]"
                                                        : "");

    uint32_t id = string_table_intern(&tree->texts, buffer_string(text));

    if (id == tree->labels.count)
        VECTOR_PUSH(&tree->labels, (struct call_label){string_table_text(&tree->texts, id),
                                                       text->size, name_length, style, object});

    struct call_label *label = &tree->labels.items[id];

    /* A thread may be named after a function. Its nodes are known by their place. */
    if (label->style == LABEL_THREAD) {
        label->style = style;
        label->object = object;
    } else if (style != LABEL_THREAD && label->object != object) {
        label->object = 0;
    }
    return id;
}

static enum label_style style_of_name(const char *name)
{
    if (name[0] != '[')
        return LABEL_NATIVE;
    if (strcmp(name, SLEEP_FRAME) == 0)
        return LABEL_SLEEP;
    if (strcmp(name, IO_WAIT_FRAME) == 0)
        return LABEL_IO_WAIT;
    return strcmp(name, CPU_WAIT_FRAME) == 0 ? LABEL_CPU_WAIT : LABEL_NATIVE;
}

enum label_style label_style_of(const struct profile *profile, enum frame_kind kind,
                                const struct location *location)
{
    if (kind == FRAME_KERNEL)
        return LABEL_KERNEL;
    if (location->inlined_into)
        return LABEL_INLINED;
    if (kind == FRAME_JIT || kind == FRAME_INTERPRETED)
        return LABEL_GENERATED;

    const struct function *function = &profile->functions.items[location->function];
    enum label_style style = style_of_name(profile_text(profile, function->name));

    return function->is_unnamed && style == LABEL_NATIVE ? LABEL_UNNAMED : style;
}

static uint32_t label_of_function(struct builder *builder, uint32_t id, enum label_style style)
{
    const struct function *function = &builder->profile->functions.items[id];
    struct map_entry *known = map_insert(&builder->function_labels, (uint64_t)id << 8 | style);

    if (!known->number)
        known->number = add_label(builder, profile_text(builder->profile, function->name), style,
                                  function->object);
    return (uint32_t)known->number;
}

static struct label_span labels_of_frame(struct builder *builder, uint32_t frame)
{
    struct profile *profile = builder->profile;
    struct label_span *span = &builder->spans[frame];
    enum frame_kind kind = profile->frames.items[frame].kind;

    if (span->count)
        return *span;
    span->start = (uint32_t)builder->frame_labels.count;
    if (kind == FRAME_CUT)
        VECTOR_PUSH(&builder->frame_labels, add_label(builder, "[truncated]", LABEL_CUT, 0));
    for (uint32_t at = kind == FRAME_CUT ? 0 : shown_location(profile, frame); at;) {
        const struct location *location = &profile->locations.items[at];

        VECTOR_PUSH(&builder->frame_labels,
                    label_of_function(builder, location->function,
                                      label_style_of(profile, kind, location)));
        at = location->inlined_into;
    }
    span->count = (uint32_t)builder->frame_labels.count - span->start;
    return *span;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t label)
{
    struct call_tree *tree = builder->tree;
    uint32_t first = tree->nodes.items[parent].first_child;
    uint32_t added = (uint32_t)tree->nodes.count;
    struct call_node node = {.parent = parent, .label = label};

    if (first && tree->nodes.items[first].label == label)
        return first;
    if (first) {
        struct map_entry *known =
            map_insert(&builder->later_children, (uint64_t)parent << 32 | label);

        if (known->number)
            return (uint32_t)known->number;
        known->number = added;
        node.next_sibling = tree->nodes.items[first].next_sibling;
        tree->nodes.items[first].next_sibling = added;
    } else {
        tree->nodes.items[parent].first_child = added;
    }
    VECTOR_PUSH(&tree->nodes, node);
    return added;
}

static uint32_t descend(struct builder *builder, uint32_t node, uint32_t frame)
{
    struct label_span span = labels_of_frame(builder, frame);
    const uint32_t *labels = builder->frame_labels.items;

    while (labels && span.count-- > 0)
        node = child_of(builder, node, labels[span.start + span.count]);
    return node;
}

static uint32_t node_of_stack(struct builder *builder, uint32_t thread, uint32_t thread_node,
                              uint32_t stack)
{
    const struct stack *rows = builder->profile->stacks.items;

    /* A folded line may have only its first name, and is written again as it was. */
    if (!stack)
        return builder->profile->threads.items[thread].tid ? descend(builder, thread_node, 0)
                                                           : thread_node;
    for (; stack && builder->stacks[stack].thread_node != thread_node; stack = rows[stack].caller)
        VECTOR_PUSH(&builder->path, stack);

    uint32_t node = stack ? builder->stacks[stack].node : thread_node;

    while (builder->path.count > 0) {
        stack = builder->path.items[--builder->path.count];
        node = descend(builder, node, rows[stack].frame);
        builder->stacks[stack] = (struct known_stack){thread_node, node};
    }
    return node;
}

static void add_entries(struct builder *builder, const struct tally *tally)
{
    const struct profile *profile = builder->profile;
    SCOPED_FREE uint32_t *thread_nodes = xcalloc(profile->threads.count, sizeof(*thread_nodes));

    VECTOR_EACH (entry, &tally->entries) {
        const char *name = profile_text(profile, profile->threads.items[entry->thread].name);
        uint32_t *thread_node = &thread_nodes[entry->thread];
        uint64_t weight = tally_weight_of(tally, entry);

        if (weight == 0)
            continue;
        if (!*thread_node)
            *thread_node = child_of(builder, 0, add_label(builder, name, LABEL_THREAD, 0));

        uint32_t node = node_of_stack(builder, entry->thread, *thread_node, entry->stack);

        builder->tree->nodes.items[node].self += weight;
        builder->tree->nodes.items[node].total += weight;
    }
}

static void add_tally(struct builder *builder, const struct tally *tally)
{
    struct call_tree *tree = builder->tree;

    add_entries(builder, tally);
    for (size_t id = tree->nodes.count - 1; id > 0; id--)
        tree->nodes.items[tree->nodes.items[id].parent].total += tree->nodes.items[id].total;
}

static void set_weights_aside(struct call_tree *tree)
{
    VECTOR_EACH (node, &tree->nodes) {
        VECTOR_PUSH(&tree->earlier, (struct node_weight){node->self, node->total});
        node->self = node->total = 0;
    }
}

/* `before` may be NULL. */
static void build(struct call_tree *tree, struct profile *profile, const struct tally *before,
                  const struct tally *tally)
{
    SCOPED_FREE struct label_span *spans = xcalloc(profile->frames.count, sizeof(*spans));
    SCOPED_FREE struct known_stack *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
    struct builder builder = {.tree = tree, .profile = profile, .spans = spans, .stacks = stacks};

    *tree = (struct call_tree){0};
    VECTOR_RESERVE(&tree->nodes, profile->stacks.count);
    VECTOR_RESIZE(&tree->nodes, 1);
    VECTOR_PUSH(&tree->labels, (struct call_label){.text = ""});
    if (before) {
        add_tally(&builder, before);
        set_weights_aside(tree);
    }
    add_tally(&builder, tally);

    buffer_deinit(&builder.text);
    map_deinit(&builder.later_children);
    map_deinit(&builder.function_labels);
    VECTOR_FREE(&builder.frame_labels);
    VECTOR_FREE(&builder.path);
}

void call_tree_init(struct call_tree *tree, struct profile *profile, const struct tally *tally)
{
    build(tree, profile, NULL, tally);
}

void call_tree_init_pair(struct call_tree *tree, struct profile *profile,
                         const struct tally *before, const struct tally *after)
{
    build(tree, profile, before, after);
    VECTOR_RESIZE(&tree->earlier, tree->nodes.count);
}

void call_tree_deinit(struct call_tree *tree)
{
    VECTOR_FREE(&tree->earlier);
    VECTOR_FREE(&tree->nodes);
    VECTOR_FREE(&tree->labels);
    string_table_deinit(&tree->texts);
}
