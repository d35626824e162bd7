/* The report for people: what was recorded, where the time went, and what is missing. */
#include "base/file.h"
#include "format/counters.h"
#include "format/naming_gaps.h"
#include "format/page.h"
#include "format/wait_places.h"
#include "format/wording.h"
#include "profile/breakdown.h"

enum {
    HOT_PERCENT = 5,
    MINOR_TABLE_DIVISOR = 4, /* objects and threads get this fraction of the functions' rows */
    MINOR_TABLE_LEAST = 5,
};

static const char TRY_LEAD[] = "    try: ";

struct text_report {
    struct page page;
    const struct profile *profile;
    const struct tally *tally;
    struct breakdown breakdown;
};

static void print_heading(const struct text_report *text)
{
    const char *target = property_value(text->profile, "target");
    SCOPED_FREE char *title = xasprintf("Profile of %s", target ? target : "an unknown target");
    SCOPED_BUFFER(run);
    SCOPED_BUFFER(selection);

    describe_run(text->profile, &run);
    describe_selection(text->tally, &selection);
    page_line(&text->page, INK_STRONG, title);
    page_paragraph(&text->page, INK_PLAIN, "", "%s", buffer_string(&run));
    page_paragraph(&text->page, INK_PLAIN, "", "%s, %s lost, %s truncated",
                   buffer_string(&selection), figure_count(tally_event(text->tally).lost).text,
                   figure_count(text->breakdown.truncated).text);
    if (tally_sums_periods(text->tally) && !tally_times_waits(text->tally)) {
        SCOPED_BUFFER(weighting);

        describe_weighting(text->tally, &weighting);
        page_paragraph(&text->page, INK_PLAIN, "", "Shares are %s", buffer_string(&weighting));
    }
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void add_share(const struct text_report *text, struct table *table, enum ink ink,
                      uint64_t weight)
{
    table_add(table, ink, figure_share(weight, tally_weight(text->tally)).text);
}

/* Prints the table, and what the `hidden` rows that are not in it amount to. */
static void print_table(const struct text_report *text, const struct table *table, const char *noun,
                        size_t hidden, uint64_t shown_weight)
{
    uint64_t whole = tally_weight(text->tally);

    page_blank_line(&text->page);
    page_table(&text->page, table);
    if (hidden)
        page_paragraph(&text->page, INK_FAINT, "  ",
                       "and %s more %s%s with %s between them (--top N shows more)",
                       figure_count(hidden).text, noun, plural(hidden),
                       figure_share(whole - shown_weight, whole).text);
}

static void add_function(const struct text_report *text, struct table *table,
                         const struct function_row *row)
{
    const struct profile *profile = text->profile;
    const struct function *function = &profile->functions.items[row->function];
    bool is_hot = (double)row->self * 100 >= (double)tally_weight(text->tally) * HOT_PERCENT;
    SCOPED_BUFFER(line);

    describe_line(profile, row->file, row->line, &line);
    add_share(text, table, is_hot ? INK_HOT : INK_PLAIN, row->self);
    add_share(text, table, INK_PLAIN, row->total);
    table_add(table, row->is_kernel ? INK_KERNEL : INK_PLAIN,
              profile_text(profile, function->name));
    table_add(table, INK_FAINT, path_basename(object_path(profile, function->object)));
    table_add(table, INK_FAINT, buffer_string(&line));
}

static void print_functions(const struct text_report *text)
{
    SCOPED_TABLE(table, {"Self", .is_figure = true}, {"Total", .is_figure = true},
                 {"Function", .share = 7}, {"Object", .share = 3},
                 {"Hottest line", .keeps_end = true, .share = 4});
    size_t shown = smaller(text->breakdown.functions.count, text->page.presentation.top);
    uint64_t weight = 0;

    for (size_t i = 0; i < shown; i++) {
        add_function(text, &table, &text->breakdown.functions.items[i]);
        weight += text->breakdown.functions.items[i].self;
    }
    print_table(text, &table, "function", text->breakdown.functions.count - shown, weight);
}

static size_t minor_rows(const struct text_report *text, size_t count)
{
    size_t limit = text->page.presentation.top / MINOR_TABLE_DIVISOR;

    return smaller(count, limit > MINOR_TABLE_LEAST ? limit : MINOR_TABLE_LEAST);
}

static void print_objects(const struct text_report *text)
{
    SCOPED_TABLE(table, {"Self", .is_figure = true}, {"Unnamed", .is_figure = true},
                 {"Object", .keeps_end = true, .share = 1});
    size_t count = 0;
    uint64_t weight = 0;

    VECTOR_EACH (row, &text->breakdown.objects)
        count += row->self > 0;

    /* Where nothing ran, all self time is the scheduler's. */
    if (count == 1 && tally_times_waits(text->tally))
        return;

    size_t shown = minor_rows(text, count);

    for (size_t i = 0; i < shown; i++) {
        const struct object_row *row = &text->breakdown.objects.items[i];

        add_share(text, &table, INK_PLAIN, row->self);
        if (row->unnamed)
            add_share(text, &table, INK_PLAIN, row->unnamed);
        else
            table_add(&table, INK_PLAIN, "");
        table_add(&table, row->is_kernel ? INK_KERNEL : INK_PLAIN,
                  object_path(text->profile, row->object));
        weight += row->self;
    }
    print_table(text, &table, "object", count - shown, weight);
}

static void print_threads(const struct text_report *text)
{
    SCOPED_TABLE(table, {"Share", .is_figure = true}, {"Time", .is_figure = true},
                 {"PID", .is_figure = true}, {"TID", .is_figure = true}, {"Thread", .share = 1});
    size_t shown = minor_rows(text, text->breakdown.threads.count);
    uint64_t weight = 0;

    for (size_t i = 0; i < shown; i++) {
        const struct thread_row *row = &text->breakdown.threads.items[i];
        const struct thread *thread = &text->profile->threads.items[row->thread];
        SCOPED_FREE char *pid = xasprintf("%d", (int)thread->pid);
        SCOPED_FREE char *tid = xasprintf("%d", (int)thread->tid);

        add_share(text, &table, INK_PLAIN, row->weight);
        table_add(&table, INK_PLAIN,
                  tally_times_waits(text->tally) ? figure_time(row->weight).text : "");
        table_add(&table, INK_PLAIN, pid);
        table_add(&table, INK_PLAIN, tid);
        table_add(&table, INK_PLAIN, profile_text(text->profile, thread->name));
        weight += row->weight;
    }
    print_table(text, &table, "thread", text->breakdown.threads.count - shown, weight);
}

static void print_cuts(const struct text_report *text)
{
    uint64_t truncated = text->breakdown.truncated;

    if (truncated == 0)
        return;
    page_blank_line(&text->page);
    page_paragraph(
        &text->page, INK_WARNING, "",
        "%s truncated stack%s (%s) did not reach the root:", figure_count(truncated).text,
        plural(truncated), figure_share(truncated, text->tally->samples).text);
    for (unsigned reason = 0; reason < CUT_REASON_COUNT; reason++) {
        const struct cut_description *cut = cut_reason_describe(reason);
        uint64_t samples = text->breakdown.truncated_by_reason[reason];

        if (samples)
            page_paragraph(&text->page, INK_PLAIN, "  ", "%s because %s (%s)",
                           figure_count(samples).text, cut->cause, cut->name);
        if (samples && cut->fix)
            page_paragraph(&text->page, INK_PLAIN, TRY_LEAD, "%s", cut->fix);
    }
}

/* Objects in a row that have the same fix share it. */
static void print_naming_gap(const struct text_report *text, const struct naming_gap *gap,
                             const struct naming_gap *next)
{
    const char *build_id = object_build_id(text->profile, gap->object);
    SCOPED_FREE char *heading =
        xasprintf("  %s in %s", figure_share(gap->weight, tally_weight(text->tally)).text,
                  object_path(text->profile, gap->object));

    page_line(&text->page, INK_PLAIN, heading);
    page_paragraph(&text->page, INK_PLAIN, "    ", "which %s", gap->cause);
    if (*build_id)
        page_paragraph(&text->page, INK_FAINT, "    ", "build id %s", build_id);
    if (!gap->fix || (next && next->fix && strcmp(next->fix, gap->fix) == 0))
        return;
    page_paragraph(&text->page, INK_PLAIN, TRY_LEAD, "%s", gap->fix);
    if (gap->command)
        page_paragraph(&text->page, INK_PLAIN, "   then: ", "%s", gap->command);
}

static void print_naming_gaps(const struct text_report *text)
{
    SCOPED_NAMING_GAPS(found, text->tally);

    if (found.count == 0)
        return;
    page_blank_line(&text->page);
    page_paragraph(&text->page, INK_WARNING, "", "%s of the profile is in functions with no name:",
                   figure_share(found.weight, tally_weight(text->tally)).text);
    for (size_t i = 0; i < found.count; i++)
        print_naming_gap(text, &found.gaps[i], i + 1 < found.count ? &found.gaps[i + 1] : NULL);
}

static void write_text(const struct report *report, FILE *out)
{
    struct text_report text = {
        .page = {out, report->presentation}, .profile = report->profile, .tally = report->tally};

    breakdown_init(&text.breakdown, report->profile, report->tally);
    print_heading(&text);
    describe_other_events(report, page_note, &text.page);
    describe_caveats(report, page_note, &text.page);
    if (text.breakdown.functions.count > 0) {
        page_wait_places(&text.page, report->profile, report->tally);
        print_functions(&text);
        print_objects(&text);
        print_threads(&text);
    }
    page_counters(&text.page, text.profile);
    print_cuts(&text);
    print_naming_gaps(&text);
    breakdown_deinit(&text.breakdown);
}

const struct format format_text = {.holds_caveats = true, .write = write_text};
