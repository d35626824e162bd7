#include "format/wait_places.h"

#include "base/file.h"
#include "base/text.h"
#include "format/wording.h"
#include "profile/shown_location.h"

enum {
    SHOWN_CALLERS = 3
};

static const struct location *location_of(struct profile *profile, uint32_t stack)
{
    uint32_t id = shown_location(profile, profile->stacks.items[stack].frame);

    return &profile->locations.items[id];
}

/* In the C library, the function that was called says more than what was inlined into it. */
static uint32_t function_of(struct profile *profile, uint32_t stack, bool is_library)
{
    const struct location *location = location_of(profile, stack);

    while (is_library && location->inlined_into)
        location = &profile->locations.items[location->inlined_into];
    return location->function;
}

static bool is_c_library(const struct profile *profile, uint32_t object)
{
    const char *file = path_basename(object_path(profile, object));

    return text_starts_with(file, "libc.") || text_starts_with(file, "libc-") ||
           text_starts_with(file, "libpthread") || text_starts_with(file, "ld-musl") ||
           strcmp(file, "[vdso]") == 0;
}

static struct frame frame_of(const struct profile *profile, uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame];
}

static bool has_script(const struct profile *profile, uint32_t stack)
{
    while (stack && frame_of(profile, stack).kind != FRAME_INTERPRETED &&
           frame_of(profile, stack).kind != FRAME_JIT)
        stack = profile->stacks.items[stack].caller;
    return stack != 0;
}

/* "read < receive < main": the call into the C library, and the functions that led to it. Where
 * some are a script's, they say more than those of its runtime. */
static void describe_path(struct profile *profile, uint32_t stack, struct buffer *out)
{
    bool skips_native = has_script(profile, stack);

    for (size_t callers = 0; stack && callers < SHOWN_CALLERS;
         stack = profile->stacks.items[stack].caller) {
        struct frame frame = frame_of(profile, stack);
        bool is_library = is_c_library(profile, frame.object);

        if (frame.kind == FRAME_KERNEL || frame.kind == FRAME_CUT ||
            (skips_native && frame.kind == FRAME_NATIVE && !is_library))
            continue;
        if (!is_library)
            callers++;
        else if (callers)
            break;
        else
            out->size = 0;
        buffer_printf(out, "%s%s", out->size ? " < " : "",
                      function_name(profile, function_of(profile, stack, is_library)));
    }
}

static void add_entry(struct wait_places *places, struct profile *profile,
                      const struct tally_entry *entry)
{
    struct location leaf = *location_of(profile, entry->stack);
    enum label_style style = label_style_of(profile, FRAME_UNKNOWN, &leaf);
    SCOPED_BUFFER(path);

    if (!label_is_wait(style))
        return;
    describe_path(profile, profile->stacks.items[entry->stack].caller, &path);
    if (!path.size)
        buffer_printf(&path, "thread %s",
                      thread_name(profile, &profile->threads.items[entry->thread]));

    struct wait_place key = {leaf.function,
                             string_table_intern(&places->paths, buffer_string(&path)), 0, style};
    uint32_t id =
        INTERN_ROW(&places->index, &places->rows, offsetof(struct wait_place, weight), &key);

    places->rows.items[id].weight += entry->period;
}

static int compare_heaviest_first(const void *a, const void *b)
{
    const struct wait_place *first = a;
    const struct wait_place *second = b;

    return first->weight != second->weight ? COMPARE(second->weight, first->weight)
                                           : COMPARE(first->path, second->path);
}

void wait_places_init(struct wait_places *places, struct profile *profile,
                      const struct tally *tally)
{
    *places = (struct wait_places){0};
    if (!tally->samples || !event_has_waits(profile, tally_event(tally)))
        return;
    VECTOR_EACH (entry, &tally->entries)
        add_entry(places, profile, entry);
    VECTOR_SORT(&places->rows, compare_heaviest_first);
}

void wait_places_deinit(struct wait_places *places)
{
    VECTOR_FREE(&places->rows);
    row_index_deinit(&places->index);
    string_table_deinit(&places->paths);
}

static void print_places(const struct page *page, const struct profile *profile,
                         const struct wait_places *places, uint64_t whole)
{
    SCOPED_TABLE(table, {"Share", .is_figure = true}, {"Time", .is_figure = true},
                 {"State", .share = 3}, {"Waits in < called from", .share = 9});
    size_t hidden = 0;
    uint64_t hidden_weight = 0;

    VECTOR_EACH (place, &places->rows) {
        if ((size_t)(place - places->rows.items) >= page->presentation.top) {
            hidden++;
            hidden_weight += place->weight;
            continue;
        }
        table_add(&table, INK_PLAIN, figure_share(place->weight, whole).text);
        table_add(&table, INK_PLAIN, figure_time(place->weight).text);
        table_add(&table, INK_FAINT, function_name(profile, place->state));
        table_add(&table, INK_PLAIN, string_table_text(&places->paths, place->path));
    }
    page_blank_line(page);
    page_table(page, &table);
    if (hidden)
        page_paragraph(page, INK_FAINT, "  ",
                       "and %s more place%s with %s between them (--top N shows more)",
                       figure_count(hidden).text, plural(hidden), figure_time(hidden_weight).text);
}

void page_wait_places(const struct page *page, struct profile *profile, const struct tally *tally)
{
    CLEANUP(wait_places_deinit) struct wait_places places;

    wait_places_init(&places, profile, tally);
    if (places.rows.count)
        print_places(page, profile, &places, tally->period);
}
