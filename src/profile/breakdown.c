#include "profile/breakdown.h"

#include "profile/shown_location.h"

/* A stack of the profile, as a node of the tree that they form. */
struct stack_node {
    uint64_t weight; /* with that of its callees */
    uint32_t first_callee;
    uint32_t next_sibling;
};

struct frame_sums {
    uint64_t self;
    uint64_t total;    /* may count a recursive stack twice: it only ranks lines */
    uint32_t location; /* 0 for a frame that is not shown */
};

struct line_sums {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint64_t self;
    uint64_t total;
};

struct line_table {
    VECTOR(struct line_sums) rows;
    struct row_index index;
};

struct work {
    struct profile *profile;
    struct stack_node *stacks;
    struct frame_sums *frames;
    struct function_row *functions;
    uint32_t *times_on_path; /* by function */
};

static bool is_cut(const struct profile *profile, uint32_t frame)
{
    return profile->frames.items[frame].kind == FRAME_CUT;
}

/* A stack that is empty or ends in a cut has its time in frame 0, which shows as "[unknown]". */
static uint32_t running_frame(const struct profile *profile, uint32_t stack)
{
    uint32_t frame = profile->stacks.items[stack].frame;

    return is_cut(profile, frame) ? 0 : frame;
}

/* Returns the weight of the samples with no frame to their name. */
static uint64_t weigh_stacks(struct work *work, const struct tally *tally)
{
    const struct stack *rows = work->profile->stacks.items;
    uint64_t frameless = 0;

    VECTOR_EACH (entry, &tally->entries) {
        uint64_t weight = tally_weight_of(tally, entry);
        uint32_t frame = running_frame(work->profile, entry->stack);

        work->stacks[entry->stack].weight += weight;
        work->frames[frame].self += weight;
        frameless += frame != rows[entry->stack].frame || entry->stack == 0 ? weight : 0;
    }
    for (uint32_t id = (uint32_t)work->profile->stacks.count - 1; id > 0; id--) {
        struct stack_node *node = &work->stacks[id];
        struct stack_node *caller = &work->stacks[rows[id].caller];

        if (node->weight == 0)
            continue;
        caller->weight += node->weight;
        node->next_sibling = caller->first_callee;
        caller->first_callee = id;
        work->frames[rows[id].frame].total += node->weight;
    }
    return frameless;
}

static void locate_frames(struct work *work)
{
    for (uint32_t id = 0; id < work->profile->frames.count; id++)
        if ((work->frames[id].total || work->frames[id].self) && !is_cut(work->profile, id))
            work->frames[id].location = shown_location(work->profile, id);
}

static uint32_t location_of_stack(const struct work *work, uint32_t stack)
{
    return work->frames[work->profile->stacks.items[stack].frame].location;
}

static void enter(struct work *work, uint32_t stack)
{
    const struct location *rows = work->profile->locations.items;

    for (uint32_t at = location_of_stack(work, stack); at; at = rows[at].inlined_into)
        if (work->times_on_path[rows[at].function]++ == 0)
            work->functions[rows[at].function].total += work->stacks[stack].weight;
}

static void leave(struct work *work, uint32_t stack)
{
    const struct location *rows = work->profile->locations.items;

    for (uint32_t at = location_of_stack(work, stack); at; at = rows[at].inlined_into)
        work->times_on_path[rows[at].function]--;
}

/* Depth first, so that a function takes a subtree's weight only at its outermost call. */
static void sum_totals(struct work *work)
{
    uint32_t stack = work->stacks[0].first_callee;

    while (stack) {
        enter(work, stack);

        uint32_t next = work->stacks[stack].first_callee;

        for (; !next && stack; stack = work->profile->stacks.items[stack].caller) {
            leave(work, stack);
            next = work->stacks[stack].next_sibling;
        }
        stack = next;
    }
}

static bool is_hotter(const struct line_sums *a, const struct line_sums *b)
{
    return a->self != b->self ? a->self > b->self : a->total > b->total;
}

static void add_to_line(struct line_table *lines, const struct location *location, uint64_t self,
                        uint64_t total)
{
    struct line_sums key = {location->function, location->file, location->line, 0, 0};

    VECTOR_RESERVE(&lines->rows, lines->rows.count + 1);

    uint32_t id = INTERN_ROW(&lines->index, &lines->rows, 3 * sizeof(uint32_t), &key);

    /* Line 0 is code that the compiler made up. It is better only than nothing. */
    if (location->line == 0)
        return;
    lines->rows.items[id].self += self;
    lines->rows.items[id].total += total;
}

static void pick_hottest_lines(struct work *work, const struct line_table *lines)
{
    SCOPED_FREE struct line_sums *hottest =
        xcalloc(work->profile->functions.count, sizeof(*hottest));

    VECTOR_EACH (line, &lines->rows) {
        if (hottest[line->function].file && !is_hotter(line, &hottest[line->function]))
            continue;
        hottest[line->function] = *line;
        work->functions[line->function].file = line->file;
        work->functions[line->function].line = line->line;
    }
}

static void sum_selves_and_lines(struct work *work)
{
    const struct location *rows = work->profile->locations.items;
    struct line_table lines = {0};

    for (size_t frame = 0; frame < work->profile->frames.count; frame++) {
        const struct frame_sums *sums = &work->frames[frame];

        for (uint32_t at = sums->location; at; at = rows[at].inlined_into) {
            struct function_row *function = &work->functions[rows[at].function];
            uint64_t self = at == sums->location ? sums->self : 0;

            function->self += self;
            function->is_kernel = work->profile->frames.items[frame].kind == FRAME_KERNEL;
            if (rows[at].file)
                add_to_line(&lines, &rows[at], self, sums->total);
        }
    }
    pick_hottest_lines(work, &lines);
    VECTOR_FREE(&lines.rows);
    row_index_deinit(&lines.index);
}

static int compare_functions(const void *left, const void *right, void *context)
{
    const struct profile *profile = context;
    const struct function_row *a = left;
    const struct function_row *b = right;

    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    if (a->total != b->total)
        return COMPARE(b->total, a->total);

    int order = strcmp(profile_text(profile, profile->functions.items[a->function].name),
                       profile_text(profile, profile->functions.items[b->function].name));

    return order ? order : COMPARE(a->function, b->function);
}

static void list_functions(struct breakdown *breakdown, struct profile *profile,
                           const struct tally *tally)
{
    SCOPED_FREE struct stack_node *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
    SCOPED_FREE struct frame_sums *frames = xcalloc(profile->frames.count, sizeof(*frames));
    struct work work = {profile, stacks, frames, NULL, NULL};
    uint64_t frameless = weigh_stacks(&work, tally);

    locate_frames(&work);

    SCOPED_FREE struct function_row *functions =
        xcalloc(profile->functions.count, sizeof(*functions));
    SCOPED_FREE uint32_t *times_on_path = xcalloc(profile->functions.count, sizeof(uint32_t));

    work.functions = functions;
    work.times_on_path = times_on_path;
    sum_totals(&work);
    sum_selves_and_lines(&work);
    functions[profile->locations.items[frames[0].location].function].total += frameless;
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        functions[id].function = id;
        if (functions[id].total)
            VECTOR_PUSH(&breakdown->functions, functions[id]);
    }
    if (breakdown->functions.count > 1)
        qsort_r(breakdown->functions.items, breakdown->functions.count, sizeof(*functions),
                compare_functions, profile);
}

static int compare_objects(const void *left, const void *right)
{
    const struct object_row *a = left;
    const struct object_row *b = right;

    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->object, b->object);
}

static void list_objects(struct breakdown *breakdown, const struct profile *profile)
{
    SCOPED_FREE struct object_row *objects = xcalloc(profile->objects.count, sizeof(*objects));
    SCOPED_FREE bool *is_present = xcalloc(profile->objects.count, sizeof(bool));

    VECTOR_EACH (row, &breakdown->functions) {
        const struct function *function = &profile->functions.items[row->function];
        struct object_row *object = &objects[function->object];

        is_present[function->object] = true;
        object->object = function->object;
        object->is_kernel = row->is_kernel;
        object->self += row->self;
        object->unnamed += function->is_unnamed ? row->self : 0;
    }
    for (size_t id = 0; id < profile->objects.count; id++)
        if (is_present[id])
            VECTOR_PUSH(&breakdown->objects, objects[id]);
    VECTOR_SORT(&breakdown->objects, compare_objects);
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_row *a = left;
    const struct thread_row *b = right;

    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->thread, b->thread);
}

static void list_threads(struct breakdown *breakdown, const struct tally *tally)
{
    SCOPED_FREE uint64_t *weights = xcalloc(tally->profile->threads.count, sizeof(*weights));

    VECTOR_EACH (entry, &tally->entries)
        weights[entry->thread] += tally_weight_of(tally, entry);
    for (uint32_t id = 0; id < tally->profile->threads.count; id++)
        if (weights[id])
            VECTOR_PUSH(&breakdown->threads, (struct thread_row){id, weights[id]});
    VECTOR_SORT(&breakdown->threads, compare_threads);
}

uint64_t count_truncated(const struct tally *tally, uint64_t by_reason[CUT_REASON_COUNT])
{
    uint64_t truncated = 0;
    const struct profile *profile = tally->profile;
    /* By stack: its outermost cut's reason plus one, or 0 for a whole stack. */
    SCOPED_FREE uint8_t *cuts = xcalloc(profile->stacks.count, 1);

    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[id].frame];

        cuts[id] = cuts[profile->stacks.items[id].caller];
        if (!cuts[id] && frame->kind == FRAME_CUT)
            cuts[id] = (uint8_t)(frame->address < CUT_REASON_COUNT ? frame->address : CUT_NONE) + 1;
    }
    VECTOR_EACH (entry, &tally->entries) {
        if (!cuts[entry->stack])
            continue;
        truncated += entry->samples;
        by_reason[cuts[entry->stack] - 1] += entry->samples;
    }
    return truncated;
}

void breakdown_init(struct breakdown *breakdown, struct profile *profile, const struct tally *tally)
{
    *breakdown = (struct breakdown){0};
    list_functions(breakdown, profile, tally);
    list_objects(breakdown, profile);
    list_threads(breakdown, tally);
    breakdown->truncated = count_truncated(tally, breakdown->truncated_by_reason);
}

void breakdown_deinit(struct breakdown *breakdown)
{
    VECTOR_FREE(&breakdown->functions);
    VECTOR_FREE(&breakdown->objects);
    VECTOR_FREE(&breakdown->threads);
}
