#include "service/outline.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/shown_location.h"

static uint32_t add_lone_name(struct outline *outline, uint32_t text, enum label_style style)
{
    VECTOR_PUSH(&outline->names, (struct shown_name){text, 0, style, true, true});
    return (uint32_t)outline->names.count - 1;
}

static struct name_span name_frame(struct outline *outline, uint32_t frame)
{
    struct profile *profile = outline->profile;
    enum frame_kind kind = profile->frames.items[frame].kind;
    uint32_t first = (uint32_t)outline->names.count;

    if (kind == FRAME_CUT)
        add_lone_name(outline, profile_string(profile, "[truncated]"), LABEL_CUT);
    for (uint32_t at = kind == FRAME_CUT ? 0 : shown_location(profile, frame); at;) {
        const struct location *location = &profile->locations.items[at];
        uint32_t text = profile->functions.items[location->function].name;

        VECTOR_PUSH(&outline->names,
                    (struct shown_name){text, location->function,
                                        label_style_of(profile, kind, location),
                                        outline->names.count == first, !location->inlined_into});
        at = location->inlined_into;
    }
    return (struct name_span){first, (uint32_t)outline->names.count - 1};
}

static void name_threads(struct outline *outline)
{
    struct profile *profile = outline->profile;
    SCOPED_MAP(known);

    for (size_t id = 0; id < profile->threads.count; id++) {
        uint32_t text = profile->threads.items[id].name;
        struct map_entry *name = map_insert(&known, text);

        if (!name->number)
            name->number = add_lone_name(outline, text, LABEL_THREAD);
        outline->thread_names[id] = (uint32_t)name->number;
    }
}

/* Returns whether any stack is empty. */
static bool mark_stacks(const struct tally *tally, uint32_t *sizes)
{
    bool has_empty = false;

    VECTOR_EACH (entry, &tally->entries) {
        sizes[entry->stack] = 1;
        has_empty |= entry->stack == 0;
    }
    return has_empty;
}

/* From marks to how many rows each stack takes, with those that it leads to. */
static void measure_stacks(const struct profile *profile, uint32_t *sizes)
{
    sizes[0] = 1;
    for (size_t id = profile->stacks.count - 1; id > 0; id--) {
        uint32_t *caller = &sizes[profile->stacks.items[id].caller];

        if (sizes[id])
            *caller += sizes[id] + (*caller == 0);
    }
}

/* Each stack's size gives way to its row. A row's `end` moves on as its callees take their places.
 */
static void place_stacks(struct outline *outline, uint32_t *sizes, bool *is_frame_used)
{
    const struct profile *profile = outline->profile;
    struct outline_row *rows = outline->rows.items;

    rows[0] = (struct outline_row){.end = 1};
    sizes[0] = 0;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        if (!sizes[id])
            continue;

        struct stack stack = profile->stacks.items[id];
        uint32_t parent = sizes[stack.caller];
        uint32_t row = rows[parent].end;

        rows[parent].end += sizes[id];
        rows[row] = (struct outline_row){stack.frame, parent, row + 1};
        sizes[id] = row;
        is_frame_used[stack.frame] = true;
    }
}

void outline_init(struct outline *outline, struct profile *profile, const struct tally *tally,
                  const struct tally *other)
{
    uint32_t *sizes = xcalloc(profile->stacks.count, sizeof(*sizes));
    SCOPED_FREE bool *is_frame_used = xcalloc(profile->frames.count, sizeof(bool));
    bool has_empty = mark_stacks(tally, sizes);

    *outline = (struct outline){
        .profile = profile,
        .spans = xcalloc(profile->frames.count, sizeof(*outline->spans)),
        .thread_names = xcalloc(profile->threads.count, sizeof(*outline->thread_names)),
        .rows_by_stack = sizes,
    };
    has_empty |= other && mark_stacks(other, sizes);
    measure_stacks(profile, sizes);
    VECTOR_RESERVE(&outline->rows, (size_t)sizes[0] + 1);
    outline->rows.count = sizes[0];
    place_stacks(outline, sizes, is_frame_used);
    if (has_empty) {
        sizes[0] = outline->rows.items[0].end++;
        VECTOR_PUSH(&outline->rows, (struct outline_row){.end = sizes[0] + 1});
        is_frame_used[0] = true;
    }
    add_lone_name(outline, 0, LABEL_THREAD);
    name_threads(outline);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        if (is_frame_used[frame])
            outline->spans[frame] = name_frame(outline, frame);
}

void outline_deinit(struct outline *outline)
{
    VECTOR_FREE(&outline->rows);
    VECTOR_FREE(&outline->names);
    free(outline->spans);
    free(outline->thread_names);
    free(outline->rows_by_stack);
}

bool *outline_find_marked(const struct outline *outline, const bool *is_marked)
{
    size_t frame_count = outline->profile->frames.count;
    SCOPED_FREE bool *in_frames = xcalloc(frame_count, sizeof(bool));
    bool *in_rows = xcalloc(outline->rows.count, sizeof(bool));

    for (size_t frame = 0; frame < frame_count; frame++)
        for (uint32_t name = outline->spans[frame].innermost;
             name && name <= outline->spans[frame].outermost; name++)
            in_frames[frame] |= is_marked[outline->names.items[name].text];
    for (size_t id = 1; id < outline->rows.count; id++) {
        const struct outline_row *row = &outline->rows.items[id];

        in_rows[id] = in_rows[row->parent] || in_frames[row->frame];
    }
    return in_rows;
}

void name_path_deinit(struct name_path *path)
{
    VECTOR_FREE(&path->names);
}

void outline_path(const struct outline *outline, uint32_t row, struct name_path *path)
{
    size_t count = 0;

    for (uint32_t at = row; at; at = outline->rows.items[at].parent)
        count +=
            outline_names_of(outline, at).outermost - outline_names_of(outline, at).innermost + 1;
    VECTOR_RESIZE(&path->names, count);
    for (uint32_t at = row; at; at = outline->rows.items[at].parent) {
        struct name_span span = outline_names_of(outline, at);

        for (uint32_t name = span.innermost; name <= span.outermost; name++)
            path->names.items[--count] = name;
    }
}
