#include "api/view_perflens_shapes.h"

#include "api/view_writer.h"
#include "profile/breakdown.h"
#include "profile/shown_location.h"
#include "service/pruned_tree.h"
#include "service/thread_list.h"

enum {
    DEPTH_LIMIT = 100, /* PerfLens's own, as its clients recurse */
    NODE_LIMIT = 30000,
    TOP_FUNCTION_LIMIT = 5,
};

/* The samples of one thread that ran in functions of one name. */
struct thread_function {
    uint32_t rank;
    uint32_t name;
    uint64_t samples;
};

static void open_node(struct buffer *out, const struct outline *outline,
                      const struct pruned_node *node)
{
    const struct profile *profile = outline->profile;
    struct shown_name name = outline->names.items[node->name];

    put_open(out, node->depth ? NULL : "flamegraph", '{');
    put_text(out, "name", node->depth ? outline_text(outline, node->name) : "root");
    put_count(out, "value", node->total[SIDE_NOW]);
    if (name.style == LABEL_INLINED)
        put_flag(out, "inlined", true);
    if (name.function)
        put_text(out, "module",
                 object_path(profile, profile->functions.items[name.function].object));
    if (node->lacks_children)
        put_flag(out, "truncated", true);
    put_open(out, "children", '[');
}

static void put_flamegraph(struct buffer *out, const struct viewing *viewing)
{
    const struct tally *tallies[SIDE_COUNT] = {viewing->tally};
    const struct pruning pruning = {NODE_LIMIT, .depth_limit = DEPTH_LIMIT};
    SCOPED_OUTLINE(outline);
    CLEANUP(pruned_tree_deinit) struct pruned_tree tree;

    outline_init(&outline, viewing->profile, viewing->tally, NULL);
    pruned_tree_init(&tree, &outline, tallies, &pruning);
    for (size_t i = 0; i < tree.nodes.count; i++) {
        uint32_t next_depth = i + 1 < tree.nodes.count ? tree.nodes.items[i + 1].depth : 0;

        open_node(out, &outline, &tree.nodes.items[i]);
        for (uint32_t depth = next_depth; depth <= tree.nodes.items[i].depth; depth++)
            buffer_append_string(out, "]}");
    }
}

static void put_function_entry(struct buffer *out, const struct tally *tally,
                               const struct function_row *row)
{
    const struct profile *profile = tally->profile;

    put_open(out, NULL, '{');
    put_text(out, "name", function_name(profile, row->function));
    put_text(out, "module", object_path(profile, profile->functions.items[row->function].object));
    put_count(out, "samples", row->self);
    put_percent(out, "percent", row->self, tally->samples, 2);
    put_count(out, "self_samples", row->self);
    put_percent(out, "self_percent", row->self, tally->samples, 2);
    put_count(out, "total_samples", row->total);
    put_percent(out, "total_percent", row->total, tally->samples, 2);
    put_close(out, '}');
}

void put_perflens_profile(struct buffer *out, const struct viewing *viewing)
{
    CLEANUP(breakdown_deinit) struct breakdown breakdown;

    breakdown_init(&breakdown, viewing->profile, viewing->tally);
    put_flamegraph(out, viewing);
    put_open(out, "function_summary", '{');
    put_count(out, "total_samples", viewing->tally->samples);
    put_open(out, "functions", '[');
    VECTOR_EACH (row, &breakdown.functions)
        put_function_entry(out, viewing->tally, row);
    put_close(out, ']');
    put_close(out, '}');
}

/* Each thread's heaviest functions so far, heaviest first. */
static void consider_for_top(struct thread_function *top, struct thread_function row)
{
    size_t at = TOP_FUNCTION_LIMIT;

    for (; at > 0 && row.samples > top[at - 1].samples; at--)
        if (at < TOP_FUNCTION_LIMIT)
            top[at] = top[at - 1];
    if (at < TOP_FUNCTION_LIMIT)
        top[at] = row;
}

/* TOP_FUNCTION_LIMIT for each thread, for the caller to free. */
static struct thread_function *find_top_functions(const struct viewing *viewing,
                                                  const struct thread_list *threads)
{
    struct profile *profile = viewing->profile;
    struct thread_function *tops =
        xcalloc(threads->ranking.ranks.count * TOP_FUNCTION_LIMIT, sizeof(*tops));
    SCOPED_VECTOR(struct thread_function) rows = {0};
    CLEANUP(row_index_deinit) struct row_index index = {0};

    VECTOR_EACH (entry, &viewing->tally->entries) {
        uint32_t frame = profile->stacks.items[entry->stack].frame;
        uint32_t location =
            shown_location(profile, profile->frames.items[frame].kind == FRAME_CUT ? 0 : frame);
        uint32_t function = profile->locations.items[location].function;
        struct thread_function key = {threads->rank_of_row[entry->thread],
                                      .name = profile->functions.items[function].name};

        VECTOR_RESERVE(&rows, rows.count + 1);

        uint32_t id = INTERN_ROW(&index, &rows, offsetof(struct thread_function, samples), &key);

        rows.items[id].samples += entry->samples;
    }
    VECTOR_EACH (row, &rows)
        consider_for_top(tops + (size_t)row->rank * TOP_FUNCTION_LIMIT, *row);
    return tops;
}

static void open_thread(struct buffer *out, const struct profile *profile, uint32_t row)
{
    put_open(out, NULL, '{');
    put_integer(out, "tid", (int32_t)profile->threads.items[row].tid);
    put_text(out, "comm", thread_name(profile, &profile->threads.items[row]));
}

static void put_thread_entry(struct buffer *out, const struct tally *tally, struct rank thread,
                             const struct thread_function *top)
{
    open_thread(out, tally->profile, thread.id);
    put_count(out, "samples", thread.weight);
    put_percent(out, "percent", thread.weight, tally->samples, 1);
    put_text(out, "top_function", profile_text(tally->profile, top->name));
    put_count(out, "top_function_samples", top->samples);
    put_open(out, "top_functions", '[');
    for (size_t i = 0; i < TOP_FUNCTION_LIMIT && top[i].samples; i++) {
        put_open(out, NULL, '{');
        put_text(out, "name", profile_text(tally->profile, top[i].name));
        put_count(out, "samples", top[i].samples);
        put_percent(out, "percent", top[i].samples, thread.weight, 1);
        put_close(out, '}');
    }
    put_close(out, ']');
    put_close(out, '}');
}

void put_perflens_threads(struct buffer *out, const struct viewing *viewing)
{
    SCOPED_THREAD_LIST(threads, &viewing->view);
    SCOPED_FREE struct thread_function *tops = find_top_functions(viewing, &threads);

    put_count(out, "total_samples", viewing->tally->samples);
    put_open(out, "threads", '[');
    for (size_t i = 0; i < threads.ranking.ranks.count; i++)
        put_thread_entry(out, viewing->tally, threads.ranking.ranks.items[i],
                         tops + i * TOP_FUNCTION_LIMIT);
    put_close(out, ']');
}

static void put_thread_refs(struct buffer *out, const struct viewing *viewing)
{
    SCOPED_THREAD_LIST(threads, &viewing->view);

    /* Lowest id first. */
    VECTOR_EACH (thread, &threads.ranking.ranks)
        thread->weight = UINT32_MAX - viewing->profile->threads.items[thread->id].tid;
    ranking_sort(&threads.ranking);
    put_open(out, "threads", '[');
    VECTOR_EACH (thread, &threads.ranking.ranks) {
        open_thread(out, viewing->profile, thread->id);
        put_close(out, '}');
    }
    put_close(out, ']');
}

void put_perflens_entry(struct buffer *out, const char *key, const struct viewing *viewing,
                        struct hub *hub, bool has_text)
{
    struct source_tree *sources = hub_get_sources(hub);

    put_open(out, key, '{');
    put_perflens_profile(out, viewing);
    put_perflens_files(out, viewing, sources, has_text);
    put_thread_refs(out, viewing);
    put_close(out, '}');
    source_tree_release(sources);
}

struct error *put_perflens_events(struct reply *reply, struct viewing *viewing, struct hub *hub,
                                  bool has_text)
{
    viewing->filter.event = NULL;
    TRY(viewing_open(viewing, reply));
    put_open(&reply->body, "per_event", '{');
    for (size_t event = 0; event < viewing->profile->events.count; event++) {
        if (!tally_samples_of_event(viewing->tally, event))
            continue;
        /* The text is the dataset's, so it outlives the view. */
        viewing->filter.event =
            profile_text(viewing->profile, viewing->profile->events.items[event].name);
        if (event != viewing->tally->selection.event)
            TRY(viewing_open(viewing, reply));
        put_key(&reply->body, viewing->filter.event);
        put_perflens_entry(&reply->body, NULL, viewing, hub, has_text);
    }
    put_close(&reply->body, '}');
    return NULL;
}
